/* What an experiment has measured with each seed, and what follows from it. */
#ifndef LAB_RESULTS_H
#define LAB_RESULTS_H

#include "report/plot.h"

enum { MAX_CHARTS = 5, MAX_LINES = 4, MAX_POINTS = 24, MAX_REPEATS = 20 };

/* One line of a chart. For each point and seed, it has the sum and the number of the values noted. */
typedef struct {
    int count;
    double x[MAX_POINTS], sums[MAX_POINTS][MAX_REPEATS], notes[MAX_POINTS][MAX_REPEATS];
} curve;

typedef struct {
    curve curves[MAX_CHARTS][MAX_LINES];
    int repeat, repeats; /* the seed being measured, from 0, and how many there are */
    int64_t steps, classes;
    bt_text conclusion; /* a line for each claim */
} results;

/* The index of the point at x; the line's count if it has none there. */
int point_at(const curve *line, double x);

/* Adds a measurement at x. Several with one seed are averaged. NaN stands for a run that diverged. */
void note(results *found, int chart, int line, double x, double value);

/* The mean over the seeds, and their range. All are NaN if a seed has no finite value. */
typedef struct {
    double mean, low, high;
} figure;

figure figure_at(const results *found, int chart, int line, double x);
figure figure_of_line(const results *found, int chart, int line); /* each seed's mean over all points */
/* The same over the last quarter of training, which is steadier than the last step; NaN if that step was not reached.
 */
figure figure_near_end(const results *found, int chart, int line);
figure exactly(double value);
figure scaled(figure value, double factor);

/* "91.2%", "91.2 points" and "0.0314", with the range if the seeds differ; or "diverged". */
typedef struct {
    char text[80];
} phrase;

phrase percent(figure value);
phrase percent_points(figure value);
phrase number(figure value);

typedef enum { FAILS, UNSETTLED, HOLDS } verdict;

/* Whether a > b + margin on average. It is unsettled if that is so but the seeds' ranges overlap, or for a NaN. */
verdict above(figure a, figure b, double margin);
/* For accuracies: the margin is one point, and a run that diverged counts as 0. */
verdict ahead(figure a, figure b);
/* How far an accuracy falls, for `above`. Here too, a run that diverged counts as 0. */
figure fall(figure from, figure to);
/* Networks that only guess show nothing, so the outcome stands only if `accuracy` is ten points above guessing. */
verdict if_learned(const results *found, figure accuracy, verdict outcome);
verdict both(verdict a, verdict b);
verdict opposite(verdict a);

/* Adds "The claim that CLAIM holds: EVIDENCE.", or that it does not. */
void conclude(results *found, verdict outcome, const char *claim, const char *evidence, ...) BT_PRINTF(4, 5);

/* For a chart of accuracies over `settings`, without and with batch norm: whether more of them train with it. */
void conclude_on_range(results *found, int chart, const char *claim, const char *settings);

#endif
