#include "apps/lab/results.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

void clear_results(results *found) {
    for (int i = 0; i < found->picture_count; i++) bt_text_free(&found->pictures[i].svg);
    bt_text_free(&found->conclusion);
    memset(found, 0, sizeof *found);
}

/* The index of the first point at x or beyond it. */
static int place_of(const measured_line *line, double x) {
    int place = 0;
    while (place < line->count && line->points[place].x < x) place++;
    return place;
}

const measured_point *point_at(const measured_line *line, double x) {
    int place = place_of(line, x);
    return place < line->count && line->points[place].x == x ? &line->points[place] : NULL;
}

void note(results *found, int chart, int line, double x, double value) {
    measured_line *noted = &found->lines[chart][line];
    int place = place_of(noted, x);
    measured_point *point = &noted->points[place];
    if (!point_at(noted, x)) {
        if (noted->count == MAX_POINTS) {
            found->conclusion.status = baton_fail(BATON_ERROR_STATE, "a line has room for %d points", MAX_POINTS);
            return;
        }
        memmove(point + 1, point, (size_t)(noted->count - place) * sizeof *point);
        *point = (measured_point){.x = x};
        noted->count++;
    }
    point->sums[found->repeat] += value;
    point->counts[found->repeat]++;
}

void note_picture(results *found, const char *file, const bt_plot *plot, const char *caption) {
    if (found->repeat > 0) return;
    if (found->picture_count == MAX_PICTURES) {
        found->conclusion.status = baton_fail(BATON_ERROR_STATE, "a page has room for %d pictures", MAX_PICTURES);
        return;
    }
    picture *drawn = &found->pictures[found->picture_count++];
    snprintf(drawn->file, sizeof drawn->file, "%s", file);
    drawn->caption = caption;
    bt_plot_svg(&drawn->svg, plot);
}

double value_of_seed(const measured_point *point, int seed) {
    return point->counts[seed] > 0 ? point->sums[seed] / point->counts[seed] : NAN;
}

figure figure_of_seeds(const double *values, int repeats) {
    figure all = {.low = INFINITY, .high = -INFINITY};
    for (int seed = 0; seed < repeats; seed++) {
        if (!isfinite(values[seed])) return exactly(NAN);
        all.mean += values[seed] / repeats;
        all.low = fmin(all.low, values[seed]);
        all.high = fmax(all.high, values[seed]);
    }
    return all;
}

/* Each seed's mean over `count` neighbouring points. */
static figure figure_of_points(const measured_point *first, int64_t count, int repeats) {
    if (!first || count == 0) return exactly(NAN);
    double means[MAX_REPEATS] = {0};
    for (int seed = 0; seed < repeats; seed++)
        for (int64_t i = 0; i < count; i++) means[seed] += value_of_seed(&first[i], seed) / (double)count;
    return figure_of_seeds(means, repeats);
}

figure figure_at(const results *found, int chart, int line, double x) {
    return figure_of_points(point_at(&found->lines[chart][line], x), 1, found->repeats);
}

figure figure_of_line(const results *found, int chart, int line) {
    const measured_line *noted = &found->lines[chart][line];
    return figure_of_points(noted->points, noted->count, found->repeats);
}

figure figure_near_end(const results *found, int chart, int line) {
    const measured_line *noted = &found->lines[chart][line];
    const measured_point *last = point_at(noted, (double)found->steps);
    if (!last) return exactly(NAN);
    const measured_point *first = noted->points;
    while (!is_near_end(first->x, found->steps)) first++;
    return figure_of_points(first, last - first + 1, found->repeats);
}

figure exactly(double value) { return (figure){.mean = value, .low = value, .high = value}; }

figure scaled(figure value, double factor) {
    return (figure){.mean = factor * value.mean, .low = factor * value.low, .high = factor * value.high};
}

static phrase in_words(figure value, bool in_hundredths, const char *unit) {
    if (isnan(value.mean)) return (phrase){"diverged"};
    enum { MEAN, LOW, HIGH, PARTS };
    const double values[PARTS] = {value.mean, value.low, value.high};
    char parts[PARTS][20];
    for (int i = 0; i < PARTS; i++) {
        if (in_hundredths) snprintf(parts[i], sizeof parts[i], "%.1f", 100 * values[i]);
        else snprintf(parts[i], sizeof parts[i], "%.3g", values[i]);
    }
    phrase words;
    if (!strcmp(parts[LOW], parts[HIGH])) snprintf(words.text, sizeof words.text, "%s%s", parts[MEAN], unit);
    else snprintf(words.text, sizeof words.text, "%s%s (%s to %s)", parts[MEAN], unit, parts[LOW], parts[HIGH]);
    return words;
}

phrase percent(figure value) { return in_words(value, true, "%"); }
phrase percent_points(figure value) { return in_words(value, true, " points"); }
phrase number(figure value) { return in_words(value, false, ""); }
