/* Histograms at several moments of training, drawn one above the other. */
#ifndef LAB_HISTOGRAMS_H
#define LAB_HISTOGRAMS_H

#include "apps/lab/results.h"

enum { BINS = 40, MAX_MOMENTS = 6 };
enum { FIRST_LAYER, LAST_LAYER, SHOWN_LAYERS };

typedef struct {
    bt_plot_axis axis; /* the bins divide its range evenly. Values outside it count in the bin at that end */
    int moments;
    int64_t steps[MAX_MOMENTS];
    double counts[MAX_MOMENTS][SHOWN_LAYERS][BINS];
} histograms;

/* Counts the values' magnitudes in that step's histogram. Steps come in order, and those past MAX_MOMENTS are left
 * out. */
void count_values(histograms *shown, int64_t step, int layer, const float *values, int64_t count);

/* As note_picture. Each histogram is scaled so that its tallest bin fills its row. */
void note_histograms(results *found, const histograms *shown, const char *file, const char *title, const char *caption);

#endif
