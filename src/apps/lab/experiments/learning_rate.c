/* Batch norm is said to allow much higher learning rates. */
#include "apps/lab/lab.h"

static void measure(laboratory *lab) {
    static const double rates[] = {0.01, 0.1, 1, 3, 10, 30};
    for (int i = 0; i < BT_COUNT(rates); i++)
        for (norm_kind norm = NORM_NONE; norm <= NORM_BATCH; norm++)
            note(lab->found, 0, norm, rates[i], trained_accuracy(lab, (trial){norm, .lr = rates[i]}));
}

static void judge(results *found) {
    conclude_on_range(found, 0, "batch norm trains over a wider range of learning rates", "rates");
}

const experiment learning_rate_experiment = {
    "learning-rate",
    "Which learning rates train, with and without batch norm?",
    "The network trains once at each rate from 0.01 to 30.",
    2000,
    measure,
    judge,
    {{"learning-rate", "Accuracy at each learning rate", "A gap in a line is a run that diverged.",
      .x = {"Learning rate", .log = true}, .y = {FULL_ACCURACY_AXIS}, .lines = plain_and_batch}}};
