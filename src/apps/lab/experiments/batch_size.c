/* A small batch gives poor estimates of μ and σ². Layer norm and group norm never look at the batch. */
#include "apps/lab/lab.h"

enum { SMALLEST = 2, LARGEST = 64 };
enum { BATCH, LAYER, GROUP };

static void measure(laboratory *lab) {
    int64_t examples = PAPER_BATCH * lab->found->steps;
    for (int size = SMALLEST; size <= LARGEST; size *= 2) {
        for (int line = BATCH; line <= GROUP; line++) {
            trial run = {NORM_BATCH + line, .lr = 0.1 * size / 32, .batch_size = size,
                         .steps = bt_divide_up(examples, size)};
            note(lab->found, 0, line, size, trained_accuracy(lab, run));
        }
    }
}

/* With the smallest batch, batch norm must fall behind itself, and by more than the others do. */
static void judge(results *found) {
    figure small[3], large[3];
    for (int line = BATCH; line <= GROUP; line++) {
        small[line] = figure_at(found, 0, line, SMALLEST);
        large[line] = figure_at(found, 0, line, LARGEST);
    }
    verdict outcome = ahead(large[BATCH], small[BATCH]);
    for (int line = LAYER; line <= GROUP; line++)
        outcome = both(outcome, above(fall(large[BATCH], small[BATCH]), fall(large[line], small[line]), 0.01));
    conclude(found, if_learned(found, large[BATCH], outcome),
             "small batches hurt batch norm more than layer norm and group norm",
             "from batches of %d to batches of %d, batch norm goes from %s to %s, layer norm from %s to %s, and group "
             "norm from %s to %s",
             LARGEST, SMALLEST, percent(large[BATCH]).text, percent(small[BATCH]).text, percent(large[LAYER]).text,
             percent(small[LAYER]).text, percent(large[GROUP]).text, percent(small[GROUP]).text);
}

static const line_style norm_lines[MAX_LINES] = {
    {"batch norm", BT_BLUE}, {"layer norm", BT_GREEN}, {"group norm", BT_PURPLE}};

const experiment batch_size_experiment = {
    "batch-size",
    "What do small batches do to batch, layer and group norm?",
    "Every run sees the same number of examples, at a rate of 0.1 × batch size / 32. Group norm has 4 groups.",
    500,
    measure,
    judge,
    {{"batch-size", "Accuracy at each batch size", "Smaller batches take more steps, each at a lower rate.",
      .x = {"Batch size", .log = true}, .y = {ACCURACY_AXIS}, .lines = norm_lines}}};
