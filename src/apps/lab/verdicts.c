#include "apps/lab/verdicts.h"

#include <math.h>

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
    return (figure){.mean = from.mean - to.mean, .low = from.low - to.high, .high = from.high - to.low};
}

static double guessing(const results *found) { return 1 / (double)found->classes; }
static double least_learned(const results *found) { return guessing(found) + 0.1; }

verdict if_learned(const results *found, figure accuracy, verdict outcome) {
    return accuracy.mean >= least_learned(found) ? outcome : UNSETTLED;
}

verdict wins_back(figure before, figure after, figure repaired) {
    if (above(before, after, 0.01) != HOLDS) return UNSETTLED;
    return above(repaired, exactly(before.mean - 0.1 * (before.mean - after.mean)), 0);
}

verdict both(verdict a, verdict b) { return a < b ? a : b; }
verdict opposite(verdict a) { return (verdict)(HOLDS - a); }

void conclude(results *found, verdict outcome, const char *claim, ...) {
    static const char *const wordings[] = {
        [FAILS] = "does not hold here", [UNSETTLED] = "is not settled by these runs", [HOLDS] = "holds"};
    if (found->conclusion.size > 0) bt_text_add(&found->conclusion, "\n");
    bt_text_add(&found->conclusion, "The claim that “");
    va_list arguments;
    va_start(arguments, claim);
    bt_text_vprintf(&found->conclusion, claim, arguments);
    va_end(arguments);
    bt_text_printf(&found->conclusion, "” %s.", wordings[outcome]);
}

void explain(results *found, const char *sentences, ...) {
    bt_text_add(&found->conclusion, " ");
    va_list arguments;
    va_start(arguments, sentences);
    bt_text_vprintf(&found->conclusion, sentences, arguments);
    va_end(arguments);
}

/* ---- A range of settings ---- */

static double best_accuracy(const results *found, int chart, int line) {
    const measured_line *tried = &found->lines[chart][line];
    double best = NAN;
    for (int i = 0; i < tried->count; i++) best = fmax(best, figure_at(found, chart, line, tried->points[i].x).mean);
    return best;
}

/* At how many settings a seed reaches `bar`. */
static figure count_trained(const results *found, int chart, int line, double bar) {
    const measured_line *tried = &found->lines[chart][line];
    double counts[MAX_REPEATS] = {0};
    for (int seed = 0; seed < found->repeats; seed++)
        for (int i = 0; i < tried->count; i++) counts[seed] += value_of_seed(&tried->points[i], seed) >= bar;
    return figure_of_seeds(counts, found->repeats);
}

/* Ends a sentence with the settings at which a seed reaches `bar`, such as "0.1, 1 and 3 (2 of 5 seeds)". */
static void list_trained(results *found, int chart, int line, double bar) {
    const measured_line *tried = &found->lines[chart][line];
    bt_text *list = &found->conclusion;
    int seeds[MAX_POINTS] = {0}, count = 0;
    for (int i = 0; i < tried->count; i++) {
        for (int seed = 0; seed < found->repeats; seed++) seeds[i] += value_of_seed(&tried->points[i], seed) >= bar;
        count += seeds[i] > 0;
    }
    for (int i = 0, listed = 0; i < tried->count; i++) {
        if (!seeds[i]) continue;
        listed++;
        if (listed > 1) bt_text_add(list, listed < count ? "," : " and");
        bt_text_printf(list, " %g", tried->points[i].x);
        if (seeds[i] < found->repeats) bt_text_printf(list, " (%d of %d seeds)", seeds[i], found->repeats);
    }
    bt_text_add(list, count ? "." : " none.");
}

/* A setting trains if it gets halfway from guessing to the best result, and has learned at all. */
void conclude_on_range(results *found, int chart, const char *claim, const char *settings) {
    double best_plain = best_accuracy(found, chart, RANGE_PLAIN);
    double best_batch = best_accuracy(found, chart, RANGE_RECALIBRATED);
    double best = fmax(best_plain, best_batch);
    double bar = fmax(least_learned(found), (guessing(found) + best) / 2);
    figure plain = count_trained(found, chart, RANGE_PLAIN, bar);
    figure batch = count_trained(found, chart, RANGE_RECALIBRATED, bar);

    conclude(found, if_learned(found, exactly(best), above(batch, plain, 0)), "%s", claim);
    explain(found, "With batch norm, these %s reach %.0f%% test accuracy:", settings, 100 * bar);
    list_trained(found, chart, RANGE_RECALIBRATED, bar);
    if (count_trained(found, chart, RANGE_RUNNING, bar).mean != batch.mean) {
        explain(found, "Under its running statistics, these do:");
        list_trained(found, chart, RANGE_RUNNING, bar);
    }
    explain(found, "Without batch norm, these do:");
    list_trained(found, chart, RANGE_PLAIN, bar);
    explain(found, "The best accuracy is %s with it and %s without.", percent(exactly(best_batch)).text,
            percent(exactly(best_plain)).text);
}
