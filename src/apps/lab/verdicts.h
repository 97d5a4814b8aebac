/* Comparing figures, and saying in short sentences what follows from them. */
#ifndef LAB_VERDICTS_H
#define LAB_VERDICTS_H

#include "apps/lab/results.h"

typedef enum { FAILS, UNSETTLED, HOLDS } verdict;

/* Whether a > b + margin on average. It is unsettled if that is so but the seeds' ranges overlap, or for a NaN. */
verdict above(figure a, figure b, double margin);
/* For accuracies: the margin is one point, and a run that diverged counts as 0. */
verdict ahead(figure a, figure b);
/* How far an accuracy falls, for `above`. Here too, a run that diverged counts as 0. */
figure fall(figure from, figure to);
/* Networks that only guess show nothing, so the outcome stands only if `accuracy` is ten points above guessing. */
verdict if_learned(const results *found, figure accuracy, verdict outcome);
/* Whether `repaired` wins back nine tenths of the fall from `before` to `after`. Unsettled if there is no fall. */
verdict wins_back(figure before, figure after, figure repaired);
verdict both(verdict a, verdict b);
verdict opposite(verdict a);

/* Starts a line with "The claim that “CLAIM” holds.", or that it does not. */
void conclude(results *found, verdict outcome, const char *claim, ...) BT_PRINTF(3, 4);
/* Adds sentences to that line. One that explains a result belongs under an `if` that checks the result. */
void explain(results *found, const char *sentences, ...) BT_PRINTF(2, 3);

/* The lines of a chart of accuracies over a range of settings, such as learning rates. */
enum { RANGE_PLAIN, RANGE_RECALIBRATED, RANGE_RUNNING };

/* Concludes whether more of the `settings` train with batch norm than without. */
void conclude_on_range(results *found, int chart, const char *claim, const char *settings);

#endif
