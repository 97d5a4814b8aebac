/* Normalizing alone pins each sigmoid's input to mean 0 and deviation 1. Gamma and beta let it choose others. */
#include "apps/lab/lab.h"

#include <stdlib.h>

enum { ACCURACY_CHART, LOSS_CHART, GAMMA_CHART, BETA_CHART };
enum { FIXED, LEARNED };

static int compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void note_percentiles(laboratory *lab, int chart, int line, const baton_tensor *parameter) {
    float values[WIDTH];
    if (!check(lab, !baton_tensor_read(parameter, values))) return;
    qsort(values, WIDTH, sizeof *values, compare_floats);
    for (int percentile = 0; percentile <= 100; percentile += 5)
        note(lab->found, chart, line, percentile, values[percentile * (WIDTH - 1) / 100]);
}

static void measure(laboratory *lab) {
    trained_accuracy(lab, (trial){NORM_BATCH, "without gamma and beta", FIXED, .norm_options.no_affine = true,
                                  .observe = note_accuracy_and_loss});
    baton_layer *net =
        trained_network(lab, (trial){NORM_BATCH, "with gamma and beta", LEARNED, .observe = note_accuracy_and_loss});
    baton_layer *norms[MAX_HIDDEN];
    int count = net ? find_layers(net, "BatchNorm1d", norms) : 0;
    for (int i = 0; i < count; i++) {
        note_percentiles(lab, GAMMA_CHART, i, baton_layer_tensor(norms[i], "weight"));
        note_percentiles(lab, BETA_CHART, i, baton_layer_tensor(norms[i], "bias"));
    }
    baton_layer_free(net);
}

static void judge(results *found) {
    figure learned = figure_near_end(found, LOSS_CHART, LEARNED), fixed = figure_near_end(found, LOSS_CHART, FIXED);
    conclude(found, above(fixed, scaled(learned, 1.1), 0), "gamma and beta let the network fit its data better",
             "late in training the loss is %s with them and %s without, and the third layer's mean gamma has gone "
             "from 1 to %s, and its beta from 0 to %s",
             number(learned).text, number(fixed).text, number(figure_of_line(found, GAMMA_CHART, 2)).text,
             number(figure_of_line(found, BETA_CHART, 2)).text);
    learned = figure_near_end(found, ACCURACY_CHART, LEARNED);
    fixed = figure_near_end(found, ACCURACY_CHART, FIXED);
    conclude(found, if_learned(found, learned, ahead(learned, fixed)), "they add more than a point of test accuracy",
             "late in training it is %s with them and %s without", percent(learned).text, percent(fixed).text);
}

static const line_style layer_lines[MAX_LINES] = {
    {"first layer", BT_SKY}, {"second layer", BT_BLUE}, {"third layer", BT_BLACK}};
static const line_style network_lines[MAX_LINES] = {{"without gamma and beta", BT_ORANGE, true},
                                                    {"with gamma and beta", BT_BLUE}};

const experiment affine_experiment = {
    "affine",
    "What is lost without gamma and beta, and what do they learn?",
    "Two networks with batch norm train side by side. One keeps gamma at 1 and beta at 0.",
    5000,
    measure,
    judge,
    {{"affine-accuracy", "Test accuracy with and without gamma and beta", NULL, .x = {STEP_AXIS},
      .y = {FULL_ACCURACY_AXIS}, .lines = network_lines},
     {"affine-loss", "Training loss with and without gamma and beta",
      "Without them, a sigmoid's input stays near 0, where the curve is almost a straight line.", .x = {STEP_AXIS},
      .y = {"Training loss"}, .lines = network_lines},
     {"affine-gamma", "The gammas after training", "Each layer's 100 values, sorted. All started at 1.",
      .x = {"Percentile of the layer's units"}, .y = {"Gamma"}, .lines = layer_lines},
     {"affine-beta", "The betas after training", "Each layer's 100 values, sorted. All started at 0.",
      .x = {"Percentile of the layer's units"}, .y = {"Beta"}, .lines = layer_lines}}};
