/* Internal covariate shift: an update to the earlier layers changes the distribution that a later one receives. */
#include "apps/lab/lab.h"

enum { MEAN_CHART, SPREAD_CHART };
enum { PLAIN, BEFORE_NORM, AFTER_NORM };
enum { LAYERS = 3, EXAMPLES = 500 };

typedef struct {
    float mean[LAYERS][WIDTH], variance[LAYERS][WIDTH];
} moments;

/* What each unit of the layers of this type receives over the batch. */
static bool read_moments(laboratory *lab, const baton_layer *net, const char *type, baton_batch batch, moments *out) {
    baton_layer *layers[MAX_HIDDEN];
    bool read = find_layers(net, type, layers) == LAYERS && watched_pass(lab, net, batch);
    for (int i = 0; read && i < LAYERS; i++) {
        baton_tensor *x = baton_watched_input(lab->tape, layers[i]);
        read = !baton_tensor_read(baton_mean(lab->tape, x, BATON_AXES(0), false), out->mean[i]) &&
               !baton_tensor_read(baton_var(lab->tape, x, BATON_AXES(0), false, 0), out->variance[i]);
    }
    return check(lab, read);
}

/* The same examples pass before and after the update, so all change comes from the weights. */
static void note_drift(laboratory *lab, foothold *here, double rate, baton_batch batch, int line) {
    const char *type = line == BEFORE_NORM ? "BatchNorm1d" : "Sigmoid";
    moments before = {0}, after = {0};
    if (!check(lab, !step_from(here, 0)) || !read_moments(lab, here->net, type, batch, &before)) return;
    if (!check(lab, !step_from(here, rate)) || !read_moments(lab, here->net, type, batch, &after)) return;
    for (int i = 0; i < LAYERS; i++) {
        for (int unit = 0; unit < WIDTH; unit++) {
            double deviation = sqrtf(before.variance[i][unit]);
            note(lab->found, MEAN_CHART, line, i, fabsf(after.mean[i][unit] - before.mean[i][unit]) / deviation);
            note(lab->found, SPREAD_CHART, line, i, fabs(sqrtf(after.variance[i][unit]) - deviation) / deviation);
        }
    }
}

static void observe(laboratory *lab, const trial *run, baton_layer *net, const baton_record *record) {
    foothold here;
    baton_batch batch;
    baton_loader *loader = draw_batch(lab->data.test, EXAMPLES, 0, &batch);
    if (take_foothold(lab, &here, net, (uint64_t)record->step) && check(lab, loader)) {
        note_drift(lab, &here, run->lr, batch, run->norm == NORM_NONE ? PLAIN : BEFORE_NORM);
        if (run->norm == NORM_BATCH) note_drift(lab, &here, run->lr, batch, AFTER_NORM);
    }
    leave_foothold(&here);
    baton_loader_free(loader);
}

static void measure(laboratory *lab) {
    trained_accuracy(lab, (trial){NORM_NONE, .observe = observe});
    trained_accuracy(lab, (trial){NORM_BATCH, .observe = observe});
}

static void judge(results *found) {
    figure mean = figure_of_line(found, MEAN_CHART, AFTER_NORM), plain_mean = figure_of_line(found, MEAN_CHART, PLAIN);
    figure spread = figure_of_line(found, SPREAD_CHART, AFTER_NORM);
    figure plain_spread = figure_of_line(found, SPREAD_CHART, PLAIN);
    conclude(found, both(above(plain_mean, scaled(mean, 2), 0), above(plain_spread, scaled(spread, 2), 0)),
             "batch norm at least halves the drift of each sigmoid's input",
             "one update moves the mean by %s deviations with it and %s without, and the spread by %s and %s",
             number(mean).text, number(plain_mean).text, number(spread).text, number(plain_spread).text);
    mean = figure_of_line(found, MEAN_CHART, BEFORE_NORM);
    spread = figure_of_line(found, SPREAD_CHART, BEFORE_NORM);
    conclude(found, both(above(plain_mean, scaled(mean, 2), 0), above(plain_spread, scaled(spread, 2), 0)),
             "it also halves the drift of its own input", "there the mean moves by %s deviations, and the spread by %s",
             number(mean).text, number(spread).text);
}

static const char *const layer_names[] = {"first", "second", "third"};
#define LAYER_AXIS "Hidden layer", .categories = layer_names, .tick_count = LAYERS
static const line_style lines[MAX_LINES] = {
    {"no normalization", BT_RED}, {"into batch norm", BT_SKY}, {"out of batch norm", BT_BLUE}};

const experiment drift_experiment = {
    "drift",
    "How far does one update move each layer's input?",
    "At even intervals in training, the same 500 test examples pass before and after one update, under their own "
    "statistics. Each unit's change is measured in its own deviations, and averaged over units and over training.",
    2000,
    measure,
    judge,
    {{"drift-mean", "How far one update moves the mean of a unit's input",
      "Out of batch norm, only beta can move the mean. What goes into it still drifts.", .x = {LAYER_AXIS},
      .y = {"Change, in deviations", .log = true}, .lines = lines},
     {"drift-spread", "How far one update moves the spread of a unit's input",
      "Out of batch norm, only gamma can move the spread.", .x = {LAYER_AXIS},
      .y = {"Change, in deviations", .log = true}, .lines = lines}}};
