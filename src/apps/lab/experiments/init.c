/* Batch norm gives the same output for weights W and a·W, so their initial scale should matter less. */
#include "apps/lab/lab.h"

static void measure(laboratory *lab) {
    static const double deviations[] = {0.001, 0.01, 0.1, 1, 10};
    for (int i = 0; i < BT_COUNT(deviations); i++)
        for (norm_kind norm = NORM_NONE; norm <= NORM_BATCH; norm++)
            note(lab->found, 0, norm, deviations[i],
                 trained_accuracy(lab, (trial){norm, .init_std = deviations[i], .lr = 0.5}));
}

static void judge(results *found) {
    conclude_on_range(found, 0, "batch norm makes the initial weights matter less", "initial deviations");
}

const experiment init_experiment = {
    "init",
    "Which initial weights train, with and without batch norm?",
    "The network trains at rate 0.5, once from each deviation of its initial weights from 0.001 to 10.",
    2000,
    measure,
    judge,
    {{"init", "Accuracy from each scale of initial weights", "A gap in a line is a run that diverged.",
      .x = {"Deviation of the initial weights", .log = true}, .y = {FULL_ACCURACY_AXIS}, .lines = plain_and_batch}}};
