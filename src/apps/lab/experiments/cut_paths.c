/* μ and σ² depend on the input, so backprop has a path through each. Here it treats them as constants instead.
 *
 * Without the path through μ, the gradient asks for a shift of each unit's mean. The forward pass takes that shift out
 * again, so the request is never met, and the means keep moving. The running means cannot keep up with them. */
#include "apps/lab/lab.h"

enum { RECALIBRATED_CHART, LOSS_CHART, RUNNING_CHART, LAG_CHART, BIAS_CHART };
enum { FULL, NO_MEAN, NO_VARIANCE, NEITHER };
enum { BIAS = 0, LOSS = 2 }; /* plus FULL or NO_MEAN, for a line of the last chart */
enum { BIAS_STEPS = 100, FOLLOWED_STEPS = 100, TRACED_LAYER = 1 };
static const double rate = 0.5;

static const line_style path_lines[MAX_LINES] = {
    [FULL] = {.name = "full backprop", .colour = BT_BLUE},
    [NO_MEAN] = {.name = "μ ignored", .colour = BT_RED},
    [NO_VARIANCE] = {.name = "σ² ignored", .colour = BT_GREEN, .dashed = true},
    [NEITHER] = {.name = "both ignored", .colour = BT_PURPLE, .dashed = true}};
static const line_style bias_lines[MAX_LINES] = {
    [BIAS + FULL] = {.name = "bias, with full backprop", .colour = BT_BLUE},
    [BIAS + NO_MEAN] = {.name = "bias, with μ ignored", .colour = BT_RED},
    [LOSS + FULL] = {.name = "loss, with full backprop", .colour = BT_SKY},
    [LOSS + NO_MEAN] = {.name = "loss, with μ ignored", .colour = BT_BLACK, .dashed = true}};

static baton_norm_options options_of(int line) {
    return (baton_norm_options){.cut_mean_path = line == NO_MEAN || line == NEITHER,
                                .cut_variance_path = line == NO_VARIANCE || line == NEITHER};
}

static void observe(laboratory *lab, const trial *run, baton_layer *net, const baton_record *record) {
    note_accuracy_and_loss(lab, run, net, record);
    note(lab->found, RUNNING_CHART, run->line, (double)record->step, record->test.accuracy);
}

/* One unit, step by step. */
typedef struct {
    int64_t count;
    double step[FOLLOWED_STEPS], batch_mean[FOLLOWED_STEPS], running_mean[FOLLOWED_STEPS];
    double low[FOLLOWED_STEPS], high[FOLLOWED_STEPS]; /* the batch's mean ± its deviation */
} unit_trace;

static void draw_unit(results *found, int line, const unit_trace *unit) {
    bt_series series[] = {{.name = "the batch's mean, ± one deviation",
                           .x = unit->step,
                           .y = unit->batch_mean,
                           .count = unit->count,
                           .low = unit->low,
                           .high = unit->high,
                           .colour = path_lines[line].colour},
                          {.name = "the running mean",
                           .x = unit->step,
                           .y = unit->running_mean,
                           .count = unit->count,
                           .colour = BT_BLACK,
                           .dashed = true}};
    bt_plot plot = {.title = line == FULL ? "One unit's mean, with full backprop" : "One unit's mean, with μ ignored",
                    .x = {STEP_AXIS},
                    .y = {.label = "Input to the batch norm"},
                    .series = series,
                    .count = BT_COUNT(series)};
    note_picture(found, line == FULL ? "cut-paths-unit-full" : "cut-paths-unit", &plot,
                 "The first unit of the second hidden layer, as training goes on. Training subtracts the batch's mean, "
                 "and evaluation the running one.");
}

static void trace_first_unit(unit_trace *trace, int64_t step, const unit_moments *batch, const float *running_mean) {
    int64_t i = trace->count++;
    trace->step[i] = (double)step;
    trace->batch_mean[i] = batch->mean[0];
    trace->running_mean[i] = running_mean[0];
    trace->low[i] = batch->mean[0] - sqrtf(batch->variance[0]);
    trace->high[i] = batch->mean[0] + sqrtf(batch->variance[0]);
}

/* Trains on for a while, and compares each batch's means with the running ones. */
static void follow_the_means(laboratory *lab, baton_layer *net, int line) {
    baton_layer *norms[MAX_HIDDEN];
    int layers = find_layers(net, "BatchNorm1d", norms);
    unit_trace trace = {0};
    for (int i = 1; i <= FOLLOWED_STEPS && train_one_step(lab, net, lab->data.train, rate, (uint64_t)i); i++) {
        for (int layer = 0; layer < layers; layer++) {
            unit_moments batch = {0};
            float running_mean[WIDTH] = {0};
            if (!read_input_moments(lab, norms[layer], &batch)) return;
            if (!check(lab, !baton_tensor_read(baton_layer_tensor(norms[layer], "running_mean"), running_mean))) return;
            for (int unit = 0; unit < WIDTH; unit++) {
                double deviation = sqrt(batch.variance[unit] + 1e-5); /* with ε, as batch norm has it */
                note(lab->found, LAG_CHART, line, layer, fabsf(batch.mean[unit] - running_mean[unit]) / deviation);
            }
            if (layer == TRACED_LAYER) trace_first_unit(&trace, lab->found->steps + i, &batch, running_mean);
        }
    }
    if (line == FULL || line == NO_MEAN) draw_unit(lab->found, line, &trace);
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
    for (int line = FULL; line <= NEITHER; line++) {
        baton_layer *net = trained_network(lab, (trial){.norm = NORM_BATCH,
                                                        .name = path_lines[line].name,
                                                        .norm_options = options_of(line),
                                                        .lr = rate,
                                                        .observe = observe,
                                                        .line = line});
        if (net) follow_the_means(lab, net, line);
        baton_layer_free(net);
    }
    train_a_bias(lab, FULL);
    train_a_bias(lab, NO_MEAN);
}

static const char *const cut_names[] = {[NO_MEAN] = "the mean", [NO_VARIANCE] = "the variance", [NEITHER] = "both"};

static void judge_weights(results *found, int line) {
    figure full = figure_near_end(found, RECALIBRATED_CHART, FULL);
    figure cut = figure_near_end(found, RECALIBRATED_CHART, line);
    conclude(found, if_learned(found, full, ahead(full, cut)), "ignoring %s gives less accurate weights",
             cut_names[line]);
    explain(found, "Recalibrated, they score %s late in training, against %s with full backprop.", percent(cut).text,
            percent(full).text);
    explain(found, "Under running statistics they score %s, against %s.",
            percent(figure_near_end(found, RUNNING_CHART, line)).text,
            percent(figure_near_end(found, RUNNING_CHART, FULL)).text);
}

static int stalest_layer(const results *found, int line) {
    int stalest = 0;
    for (int layer = 1; layer < PAPER_DEPTH; layer++)
        if (figure_at(found, LAG_CHART, line, layer).mean > figure_at(found, LAG_CHART, line, stalest).mean)
            stalest = layer;
    return stalest;
}

static void judge_statistics(results *found) {
    int layer = stalest_layer(found, NO_MEAN);
    figure full_lag = figure_at(found, LAG_CHART, FULL, layer), lag = figure_at(found, LAG_CHART, NO_MEAN, layer);
    figure running = figure_near_end(found, RUNNING_CHART, NO_MEAN);
    figure recalibrated = figure_near_end(found, RECALIBRATED_CHART, NO_MEAN);
    verdict lags = above(lag, scaled(full_lag, 2), 0);
    verdict stale = if_learned(found, recalibrated, both(lags, ahead(recalibrated, running)));
    conclude(found, stale, "ignoring the mean leaves the running statistics stale");
    explain(found, "Late in training, accuracy is %s under them. Recalibrated, the same weights score %s.",
            percent(running).text, percent(recalibrated).text);
    explain(found, "In the %s layer, the running means lie %s deviations from the batch's means.",
            paper_layer_names[layer], number(lag).text);
    explain(found, "With full backprop, that distance is %s.", number(full_lag).text);
    if (stale == HOLDS)
        explain(found, "The wrong gradient keeps moving each unit's mean. Training subtracts that mean, and never "
                       "notices. Evaluation subtracts the running mean, which cannot keep up.");
}

static void judge_fit(results *found) {
    figure loss[NEITHER + 1];
    verdict slower = HOLDS;
    for (int line = FULL; line <= NEITHER; line++) loss[line] = figure_near_end(found, LOSS_CHART, line);
    for (int line = NO_MEAN; line <= NEITHER; line++)
        slower = both(slower, above(loss[line], scaled(loss[FULL], 1.1), 0));
    conclude(found, slower, "every cut slows the fit to the training data");
    explain(found, "Late in training, the loss is %s with full backprop.", number(loss[FULL]).text);
    explain(found, "It is %s with μ ignored, %s with σ² ignored, and %s with both.", number(loss[NO_MEAN]).text,
            number(loss[NO_VARIANCE]).text, number(loss[NEITHER]).text);
}

static void judge_bias(results *found) {
    figure bias = figure_at(found, BIAS_CHART, BIAS + NO_MEAN, BIAS_STEPS);
    figure halfway = figure_at(found, BIAS_CHART, BIAS + NO_MEAN, BIAS_STEPS / 2.0);
    figure first_loss = figure_at(found, BIAS_CHART, LOSS + NO_MEAN, 0);
    figure last_loss = figure_at(found, BIAS_CHART, LOSS + NO_MEAN, BIAS_STEPS);
    verdict loss_stands_still = fabs(last_loss.mean - first_loss.mean) < 1e-3 ? HOLDS : FAILS;
    conclude(found, both(above(bias, scaled(halfway, 1.5), 1), loss_stands_still),
             "ignoring the mean lets a bias grow while the loss stands still");
    explain(found, "In %d steps, the bias goes from 0 to %s. The loss goes from %s to %s.", BIAS_STEPS,
            number(bias).text, number(first_loss).text, number(last_loss).text);
}

static void judge(results *found) {
    judge_statistics(found);
    for (int line = NO_MEAN; line <= NEITHER; line++) judge_weights(found, line);
    judge_fit(found);
    judge_bias(found);
}

const experiment cut_paths_experiment = {
    .name = "cut-paths",
    .question = "What happens when backprop ignores the mean, the variance or both?",
    .method = "Four networks with batch norm train at rate 0.5. Their forward pass is the same; only the gradient "
              "differs. Their means are then followed for 100 more steps.",
    .steps = 2000,
    .measure = measure,
    .judge = judge,
    .charts = {{.file = "cut-paths-recalibrated",
                .title = "Test accuracy after recalibrating",
                .caption = "This is what the weights are worth. A line that ends early is a run that diverged.",
                .x = {STEP_AXIS},
                .y = {FULL_ACCURACY_AXIS},
                .lines = path_lines},
               {.file = "cut-paths-loss",
                .title = "Training loss with paths of the gradient cut",
                .caption = "The loss is under each batch's own statistics, so the running ones play no part in it.",
                .x = {STEP_AXIS},
                .y = {.label = "Training loss"},
                .lines = path_lines},
               {.file = "cut-paths",
                .title = "Test accuracy under running statistics",
                .caption = "The same weights as in the first plot, with the statistics that training left.",
                .x = {STEP_AXIS},
                .y = {FULL_ACCURACY_AXIS},
                .lines = path_lines},
               {.file = "cut-paths-lag",
                .title = "How far the running mean lies from a batch's mean",
                .caption =
                    "Averaged over units and over 100 steps. Some distance is chance, since each batch is a sample.",
                .x = {PAPER_LAYER_AXIS},
                .y = {.label = "Distance, in deviations"},
                .lines = path_lines},
               {.file = "cut-paths-bias",
                .title = "One bias before a batch norm",
                .caption = "The example in section 2 of Ioffe and Szegedy (2015), on one unit and one batch of random "
                           "numbers.",
                .x = {STEP_AXIS},
                .y = {.label = "Bias, and loss"},
                .lines = bias_lines}},
};
