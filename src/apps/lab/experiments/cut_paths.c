/* μ and σ² depend on the input, so backprop has a path through each. Here it treats them as constants instead. */
#include "apps/lab/lab.h"

enum { ACCURACY_CHART, LOSS_CHART, BIAS_CHART };
enum { FULL, NO_MEAN, NO_VARIANCE, NEITHER };
enum { BIAS = 0, LOSS = 2 }; /* plus FULL or NO_MEAN, for a line of the last chart */
enum { BIAS_STEPS = 100 };

static const line_style path_lines[MAX_LINES] = {{"full backprop", BT_BLUE},
                                                 {"μ ignored", BT_RED},
                                                 {"σ² ignored", BT_GREEN, true},
                                                 {"both ignored", BT_PURPLE, true}};
static const line_style bias_lines[MAX_LINES] = {{"bias, with full backprop", BT_BLUE},
                                                 {"bias, with μ ignored", BT_RED},
                                                 {"loss, with full backprop", BT_SKY},
                                                 {"loss, with μ ignored", BT_BLACK, true}};

static baton_norm_options options_of(int line) {
    return (baton_norm_options){.cut_mean_path = line & NO_MEAN, .cut_variance_path = line & NO_VARIANCE};
}

/* Section 2 of Ioffe and Szegedy: x = u + b is normalized, and the loss wants the result higher. Subtracting the mean
 * undoes any change in b, but a gradient that ignores μ does not know it, and keeps pushing. */
static void train_a_bias(laboratory *lab, int line) {
    baton_seed(lab->seed);
    baton_norm_options options = options_of(line);
    baton_tensor *u = baton_tensor_normal(BATON_SHAPE(PAPER_BATCH, 1), 0, 1);
    baton_tensor *b = baton_require_grad(baton_tensor_zeros(BATON_SHAPE(1)));
    baton_tape *tape = lab->tape;
    bool going = check(lab, u && b);
    for (int step = 0; going && step <= BIAS_STEPS; step++) {
        baton_tape_begin(tape, BATON_PROBE);
        baton_tensor *y = baton_batchnorm(tape, baton_add(tape, u, b), NULL, NULL, NULL, NULL, 0, &options);
        baton_tensor *loss = baton_mse(tape, y, baton_add_scalar(tape, u, 1));
        if (!check(lab, !baton_backward(tape, loss))) break;
        if (step % 5 == 0) {
            note(lab->found, BIAS_CHART, BIAS + line, step, baton_item(b));
            note(lab->found, BIAS_CHART, LOSS + line, step, baton_item(loss));
        }
        float next = (float)(baton_item(b) - 0.03 * baton_item(baton_grad(b)));
        going = check(lab, !baton_tensor_write(b, &next) && !baton_clear_grad(b));
    }
    baton_tensor_free(u);
    baton_tensor_free(b);
}

static void measure(laboratory *lab) {
    for (int line = FULL; line <= NEITHER; line++)
        trained_accuracy(lab, (trial){NORM_BATCH, path_lines[line].name, line, options_of(line), .lr = 0.5,
                                      .observe = note_accuracy_and_loss});
    train_a_bias(lab, FULL);
    train_a_bias(lab, NO_MEAN);
}

static void judge_cut(results *found, int line, const char *claim) {
    figure full = figure_near_end(found, ACCURACY_CHART, FULL), cut = figure_near_end(found, ACCURACY_CHART, line);
    conclude(found, if_learned(found, full, ahead(full, cut)), claim,
             "late in training, it goes from %s to %s, and the training loss from %s to %s", percent(full).text,
             percent(cut).text, number(figure_near_end(found, LOSS_CHART, FULL)).text,
             number(figure_near_end(found, LOSS_CHART, line)).text);
}

static void judge(results *found) {
    judge_cut(found, NO_MEAN, "ignoring the mean costs test accuracy");
    judge_cut(found, NO_VARIANCE, "ignoring the variance costs test accuracy");
    judge_cut(found, NEITHER, "ignoring both costs test accuracy");

    figure bias = figure_at(found, BIAS_CHART, BIAS + NO_MEAN, BIAS_STEPS);
    figure first_loss = figure_at(found, BIAS_CHART, LOSS + NO_MEAN, 0);
    figure last_loss = figure_at(found, BIAS_CHART, LOSS + NO_MEAN, BIAS_STEPS);
    verdict still_growing = above(bias, scaled(figure_at(found, BIAS_CHART, BIAS + NO_MEAN, BIAS_STEPS / 2.0), 1.5), 1);
    conclude(found, both(still_growing, fabs(last_loss.mean - first_loss.mean) < 1e-3 ? HOLDS : FAILS),
             "without the path through the mean a bias keeps growing while the loss stands still",
             "in %d steps the bias goes from 0 to %s, and the loss from %s to %s", BIAS_STEPS, number(bias).text,
             number(first_loss).text, number(last_loss).text);
}

const experiment cut_paths_experiment = {
    "cut-paths",
    "What happens when backprop ignores the mean, the variance or both?",
    "Four networks with batch norm train at rate 0.5. Their forward pass is the same; only the gradient differs.",
    2000,
    measure,
    judge,
    {{"cut-paths", "Test accuracy with paths of the gradient cut", "A line that ends early is a run that diverged.",
      .x = {STEP_AXIS}, .y = {FULL_ACCURACY_AXIS}, .lines = path_lines},
     {"cut-paths-loss", "Training loss with paths of the gradient cut",
      "The loss is under each batch's own statistics, and the test accuracy under the running ones.", .x = {STEP_AXIS},
      .y = {"Training loss"}, .lines = path_lines},
     {"cut-paths-bias", "One bias before a batch norm",
      "The example in section 2 of Ioffe and Szegedy (2015), on one unit and one batch of random numbers.",
      .x = {STEP_AXIS}, .y = {"Bias, and loss"}, .lines = bias_lines}}};
