/* A deep stack of sigmoids fails in two ways: small weights shrink the gradient at each layer, and large ones push the
 * sigmoids onto their flat ends. */
#include "apps/lab/lab.h"

enum { ACCURACY_CHART, GRADIENT_CHART, SATURATION_CHART };
enum { PLAIN_SMALL, BATCH_SMALL, PLAIN_LARGE, BATCH_LARGE };

static void note_layer(laboratory *lab, int line, int position, const baton_layer *sigmoid) {
    float inputs[PAPER_BATCH * WIDTH] = {0}, gradients[PAPER_BATCH * WIDTH] = {0};
    baton_tensor *x = baton_watched_input(lab->tape, sigmoid);
    if (!check(lab, !baton_tensor_read(x, inputs) && !baton_tensor_read(baton_grad(x), gradients))) return;
    double saturated = 0, squares = 0;
    int64_t size = baton_tensor_size(x);
    for (int64_t i = 0; i < size; i++) {
        saturated += fabsf(inputs[i]) > 3; /* the slope there is under a fifth of the slope at 0 */
        squares += (double)gradients[i] * gradients[i];
    }
    note(lab->found, SATURATION_CHART, line, position, saturated / (double)size);
    note(lab->found, GRADIENT_CHART, line, position, sqrt(squares));
}

static void observe(laboratory *lab, const trial *run, baton_layer *net, const baton_record *record) {
    note_accuracy(lab, run, net, record);
    baton_layer *sigmoids[MAX_HIDDEN];
    int count = find_layers(net, "Sigmoid", sigmoids);
    foothold here;
    if (take_foothold(lab, &here, net, (uint64_t)record->step)) /* which leaves its pass on the tape */
        for (int i = 0; i < count; i++) note_layer(lab, run->line, i + 1, sigmoids[i]);
    leave_foothold(&here);
}

static void measure(laboratory *lab) {
    for (int line = PLAIN_SMALL; line <= BATCH_LARGE; line++)
        trained_accuracy(lab, (trial){line % 2 ? NORM_BATCH : NORM_NONE, .line = line, .depth = MAX_HIDDEN,
                                      .init_std = line < PLAIN_LARGE ? 0.1 : 1, .observe = observe});
}

static void judge(results *found) {
    figure plain = figure_at(found, GRADIENT_CHART, PLAIN_SMALL, 1);
    figure batch = figure_at(found, GRADIENT_CHART, BATCH_SMALL, 1);
    conclude(
        found, above(batch, scaled(plain, 10), 0), "batch norm keeps the gradient from vanishing",
        "from small weights, its norm at the first of %d layers is %s with it and %s without, and late in training, "
        "accuracy is %s and %s",
        MAX_HIDDEN, number(batch).text, number(plain).text,
        percent(figure_near_end(found, ACCURACY_CHART, BATCH_SMALL)).text,
        percent(figure_near_end(found, ACCURACY_CHART, PLAIN_SMALL)).text);
    plain = figure_of_line(found, SATURATION_CHART, PLAIN_LARGE);
    batch = figure_of_line(found, SATURATION_CHART, BATCH_LARGE);
    conclude(found, above(plain, batch, 0.05), "batch norm keeps sigmoids from saturating",
             "from large weights, %s of their inputs lie beyond ±3 with it and %s without, and late in training, "
             "accuracy is %s and %s",
             percent(batch).text, percent(plain).text,
             percent(figure_near_end(found, ACCURACY_CHART, BATCH_LARGE)).text,
             percent(figure_near_end(found, ACCURACY_CHART, PLAIN_LARGE)).text);
}

#define LAYER_AXIS "Hidden layer, counted from the input", .whole = true
static const line_style lines[MAX_LINES] = {{"no normalization, small weights", BT_RED},
                                            {"batch norm, small weights", BT_BLUE},
                                            {"no normalization, large weights", BT_ORANGE, true},
                                            {"batch norm, large weights", BT_SKY, true}};

const experiment depth_experiment = {
    "depth",
    "In a deep network, how saturated is each layer, and what gradient reaches it?",
    "Ten hidden layers of sigmoids start from small weights (deviation 0.1) or large ones (deviation 1). Saturation "
    "and gradients are averaged over training.",
    2000,
    measure,
    judge,
    {{"depth-accuracy", "Training ten layers of sigmoids", NULL, .x = {STEP_AXIS}, .y = {FULL_ACCURACY_AXIS},
      .lines = lines},
     {"depth-gradient", "How much gradient reaches each layer",
      "The loss's gradient at each sigmoid's input. Backprop runs from right to left.", .x = {LAYER_AXIS},
      .y = {"Norm of the gradient", .log = true}, .lines = lines},
     {"depth-saturation", "How saturated each layer is",
      "Beyond ±3, a sigmoid has under a fifth of its slope at 0. Lines at 0% cover each other.", .x = {LAYER_AXIS},
      .y = {"Inputs beyond ±3", .percent = true, .high = 1}, .lines = lines}}};
