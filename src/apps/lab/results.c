#include "apps/lab/results.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

int point_at(const curve *line, double x) {
    int point = 0;
    while (point < line->count && line->x[point] != x) point++;
    return point;
}

void note(results *found, int chart, int line, double x, double value) {
    curve *noted = &found->curves[chart][line];
    int point = point_at(noted, x);
    if (point == MAX_POINTS) {
        found->conclusion.status = baton_fail(BATON_ERROR_STATE, "a line has room for %d points", MAX_POINTS);
        return;
    }
    if (point == noted->count) noted->x[noted->count++] = x;
    noted->sums[point][found->repeat] += value;
    noted->notes[point][found->repeat]++;
}

static figure over_seeds(const curve *line, int first, int count, int repeats) {
    if (!count || first + count > line->count) return exactly(NAN);
    figure all = {0, INFINITY, -INFINITY};
    for (int seed = 0; seed < repeats; seed++) {
        double value = 0;
        for (int i = first; i < first + count; i++)
            value += line->notes[i][seed] > 0 ? line->sums[i][seed] / line->notes[i][seed] / count : NAN;
        if (!isfinite(value)) return exactly(NAN);
        all = (figure){all.mean + value / repeats, fmin(all.low, value), fmax(all.high, value)};
    }
    return all;
}

figure figure_at(const results *found, int chart, int line, double x) {
    const curve *noted = &found->curves[chart][line];
    return over_seeds(noted, point_at(noted, x), 1, found->repeats);
}

figure figure_of_line(const results *found, int chart, int line) {
    const curve *noted = &found->curves[chart][line];
    return over_seeds(noted, 0, noted->count, found->repeats);
}

figure figure_near_end(const results *found, int chart, int line) {
    const curve *noted = &found->curves[chart][line];
    int first = 0, last = point_at(noted, (double)found->steps);
    while (first < last && noted->x[first] <= 0.75 * (double)found->steps) first++;
    return over_seeds(noted, first, last + 1 - first, found->repeats);
}

figure exactly(double value) { return (figure){value, value, value}; }
figure scaled(figure value, double factor) {
    return (figure){factor * value.mean, factor * value.low, factor * value.high};
}

/* With a unit, the value is in hundredths. */
static phrase in_words(figure value, const char *unit) {
    if (isnan(value.mean)) return (phrase){"diverged"};
    char parts[3][20];
    const double values[] = {value.mean, value.low, value.high};
    for (int i = 0; i < 3; i++)
        snprintf(parts[i], sizeof parts[i], *unit ? "%.1f" : "%.3g", (*unit ? 100 : 1) * values[i]);
    phrase words;
    int length = snprintf(words.text, sizeof words.text, "%s%s", parts[0], unit);
    if (strcmp(parts[1], parts[2]))
        snprintf(words.text + length, sizeof words.text - (size_t)length, " (%s to %s)", parts[1], parts[2]);
    return words;
}

phrase percent(figure value) { return in_words(value, "%"); }
phrase percent_points(figure value) { return in_words(value, " points"); }
phrase number(figure value) { return in_words(value, ""); }

verdict above(figure a, figure b, double margin) {
    if (isnan(a.mean) || isnan(b.mean)) return UNSETTLED;
    if (a.mean <= b.mean + margin) return FAILS;
    return a.low > b.high ? HOLDS : UNSETTLED;
}

static figure or_zero(figure accuracy) { return isnan(accuracy.mean) ? exactly(0) : accuracy; }
verdict ahead(figure a, figure b) { return above(or_zero(a), or_zero(b), 0.01); }

figure fall(figure from, figure to) {
    from = or_zero(from);
    to = or_zero(to);
    return (figure){from.mean - to.mean, from.low - to.high, from.high - to.low};
}

static double guessing(const results *found) { return 1 / (double)found->classes; }
static double least_learned(const results *found) { return guessing(found) + 0.1; }

verdict if_learned(const results *found, figure accuracy, verdict outcome) {
    return accuracy.mean >= least_learned(found) ? outcome : UNSETTLED;
}

verdict both(verdict a, verdict b) { return a < b ? a : b; }
verdict opposite(verdict a) { return (verdict)(HOLDS - a); }

void conclude(results *found, verdict outcome, const char *claim, const char *evidence, ...) {
    static const char *const wordings[] = {"does not hold here", "is not settled by these runs", "holds"};
    bt_text_printf(&found->conclusion, "The claim that %s %s: ", claim, wordings[outcome]);
    va_list arguments;
    va_start(arguments, evidence);
    bt_text_vprintf(&found->conclusion, evidence, arguments);
    va_end(arguments);
    bt_text_add(&found->conclusion, ".\n");
}

static bool reaches(const curve *line, int point, int seed, double bar) {
    return line->notes[point][seed] > 0 && line->sums[point][seed] / line->notes[point][seed] >= bar;
}

/* At how many settings a seed reaches `bar`. */
static figure count_trained(const curve *tried, int repeats, double bar) {
    curve counts = {1};
    for (int seed = 0; seed < repeats; seed++) {
        counts.notes[0][seed] = 1;
        for (int i = 0; i < tried->count; i++) counts.sums[0][seed] += reaches(tried, i, seed, bar);
    }
    return over_seeds(&counts, 0, 1, repeats);
}

/* Lists the settings at which a seed reaches `bar`, such as "0.1, 1 and 3 (2 of 5 seeds)". */
static void list_trained(const curve *tried, int repeats, double bar, bt_text *list) {
    int seeds[MAX_POINTS] = {0}, count = 0;
    for (int i = 0; i < tried->count; i++) {
        for (int seed = 0; seed < repeats; seed++) seeds[i] += reaches(tried, i, seed, bar);
        count += seeds[i] > 0;
    }
    for (int i = 0, listed = 0; i < tried->count; i++) {
        if (!seeds[i]) continue;
        listed++;
        bt_text_printf(list, "%s%g", listed == 1 ? "" : listed < count ? ", " : " and ", tried->x[i]);
        if (seeds[i] < repeats) bt_text_printf(list, " (%d of %d seeds)", seeds[i], repeats);
    }
    if (!count) bt_text_add(list, "none");
}

/* A setting trains if it gets halfway from guessing to the best result, and has learned at all. */
void conclude_on_range(results *found, int chart, const char *claim, const char *settings) {
    const curve *lines = found->curves[chart];
    double best[2] = {NAN, NAN};
    for (int line = 0; line < 2; line++)
        for (int i = 0; i < lines[line].count; i++)
            best[line] = fmax(best[line], figure_at(found, chart, line, lines[line].x[i]).mean);
    double top = fmax(best[0], best[1]), bar = fmax(least_learned(found), (guessing(found) + top) / 2);
    verdict wider =
        above(count_trained(&lines[1], found->repeats, bar), count_trained(&lines[0], found->repeats, bar), 0);
    bt_text plain = {0}, batch = {0};
    list_trained(&lines[0], found->repeats, bar, &plain);
    list_trained(&lines[1], found->repeats, bar, &batch);
    if (plain.status || batch.status) found->conclusion.status = BATON_ERROR_MEMORY;
    else
        conclude(found, if_learned(found, exactly(top), wider), claim,
                 "the %s that reach %.0f%% test accuracy are %s with it (best %s), and %s without (best %s)", settings,
                 100 * bar, batch.bytes, percent(exactly(best[1])).text, plain.bytes, percent(exactly(best[0])).text);
    bt_text_free(&plain);
    bt_text_free(&batch);
}
