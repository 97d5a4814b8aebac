/* Batch norm gives the same output for weights W and a·W, so their initial scale should matter less. */
#include "apps/lab/lab.h"

static void measure(laboratory *lab) {
    static const double deviations[] = {0.001, 0.01, 0.1, 1, 10};
    for (int i = 0; i < BT_COUNT(deviations); i++)
        note_range_point(lab, deviations[i], (trial){.init_std = deviations[i], .lr = 0.5});
}

static void judge(results *found) {
    conclude_on_range(found, 0, "batch norm makes the initial weights matter less", "initial deviations");
}

const experiment init_experiment = {
    .name = "init",
    .question = "Which initial weights train, with and without batch norm?",
    .method = "The network trains at rate 0.5, once from each deviation of its initial weights from 0.001 to 10.",
    .steps = 2000,
    .measure = measure,
    .judge = judge,
    .charts = {{.file = "init",
                .title = "Accuracy from each scale of initial weights",
                .caption = "A gap in a line is a run that diverged.",
                .x = {.label = "Deviation of the initial weights", .log = true},
                .y = {FULL_ACCURACY_AXIS},
                .lines = range_lines}},
};
