/* Judging what baton_diagnose has measured. drift.c judges the statistics, and findings.c the rest. */
#ifndef BT_FINDINGS_H
#define BT_FINDINGS_H

#include "io/text.h"
#include "statistics/trial.h"

typedef struct {
    baton_diagnosis *diagnosis;
    int64_t finding_capacity;
    int64_t batch_size; /* in training; 0 if it is unknown */
    bool after_weights; /* the last layer that bt_measure_drift met was a Linear or a convolution */
    bt_population population;
    bt_trial trial;
} bt_examination;

/* Adds a finding, whose evidence is formatted as by printf. It copies the path and the remedy. */
int bt_add_finding(bt_examination *exam, baton_finding_kind kind, const char *path, double value, double limit,
                   const char *remedy, const char *format, ...) BT_PRINTF(7, 8);

/* What was measured of the batch norm that this layer is or runs; NULL if nothing. */
const bt_measured_norm *bt_measured_in(const bt_examination *exam, const baton_layer *layer);

/* Visitors, whose context is the examination. The first fills in the diagnosis's norms, which the second needs. */
baton_layer_visitor bt_measure_drift, bt_judge_layer;

int bt_judge_statistics(bt_examination *exam, const char *path, const bt_measured_norm *measured);

#endif
