/* What a training run measured, and a report of it. */
#ifndef BATON_HISTORY_H
#define BATON_HISTORY_H

#include <baton/base.h>

BATON_BEGIN_DECLARATIONS

/* A network's result on a data set. What was not measured is NaN. */
typedef struct baton_score {
    double loss;     /* the mean over all examples */
    double accuracy; /* from 0 to 1; NaN for regression */
    int64_t examples;
} baton_score;

/* The state of training after `step` steps. */
typedef struct baton_record {
    int64_t step;
    double epoch;      /* 1.5 is half-way through the second */
    double rate;       /* of the last step */
    double train_loss; /* the mean over the examples since the record before */
    baton_score test;
    double seconds; /* so far, evaluation included */
} baton_record;

typedef enum baton_ending {
    BATON_FIT_FAILED,      /* an error, or no run yet */
    BATON_FIT_COMPLETED,   /* all steps were taken */
    BATON_FIT_STOPPED,     /* by the callback, or for lack of improvement */
    BATON_FIT_INTERRUPTED, /* by the stop flag */
    BATON_FIT_DIVERGED     /* a value was no longer finite */
} baton_ending;

typedef struct baton_history {
    baton_record *records;
    int64_t count;
    int64_t best; /* the record with the highest test accuracy, then the lowest test loss; −1 if none has a test */
    int64_t steps, batch_size;
    double rate; /* the schedule's peak */
    double seconds;
    baton_ending ending;
} baton_history;

/* Frees the records and empties the history. */
BATON_API void baton_history_free(baton_history *history);

/* Makes the folder and writes report.html, loss.svg, accuracy.svg (for classes), metrics.csv and summary.json. */
BATON_API int baton_write_report(const baton_history *history, const char *title, const char *folder);

/* The same files for `count` runs side by side, each under its name. The first is the baseline: the report tells how
 * many steps each run took to reach its best accuracy. */
BATON_API int baton_write_comparison(const baton_history *histories, const char *const *names, int64_t count,
                                     const char *title, const char *folder);

BATON_END_DECLARATIONS
#endif
