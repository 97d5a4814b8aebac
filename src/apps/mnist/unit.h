/* Figure 1 of Ioffe and Szegedy: how the input of one unit in the last hidden layer is spread, as training goes on. */
#ifndef MNIST_UNIT_H
#define MNIST_UNIT_H

#include "apps/common/training.h"

enum { MAX_RECORDS = 100 };

typedef struct {
    const baton_layer *net;
    const baton_dataset *test;
    int64_t count;
    double step[MAX_RECORDS], low[MAX_RECORDS], median[MAX_RECORDS], high[MAX_RECORDS]; /* percentiles 15, 50, 85 */
} unit_history;

/* A callback for baton_fit, with a unit_history as its context. */
int watch_unit(const baton_record *record, void *context);

/* A plot for each run, all on one scale. */
void add_unit_plots(bt_page *page, const comparison *compared, const unit_history *units);

#endif
