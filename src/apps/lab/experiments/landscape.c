/* Santurkar et al. (2018) argue that batch norm helps by smoothing the loss, and not by removing covariate shift. */
#include "apps/lab/lab.h"
#include "base/random.h"

enum { NOISE_CHART, LOSS_CHART, GRADIENT_CHART, FEATURE_CHART };
enum { PLAIN, BATCH, NOISY, ON_INPUT = NOISY };
enum { AS_GIVEN, BADLY_SCALED, EXAMPLES = 10000 };

/* Tries steps of several lengths down one batch's gradient g, and compares the loss and gradient there. */
static void observe(laboratory *lab, const trial *run, baton_layer *net, const baton_record *record) {
    static const double rates[] = {0.03, 0.1, 0.3, 1, 3};
    note_accuracy(lab, run, net, record);
    foothold here;
    bool standing = take_foothold(lab, &here, net, (uint64_t)record->step);
    for (int i = 0; standing && i < BT_COUNT(rates) && check(lab, !step_from(&here, rates[i])); i++) {
        double loss = loss_and_gradient(lab, &here, here.scratch), change = 0, length = 0;
        for (int64_t k = 0; k < here.size; k++) {
            double g = here.gradient[k], difference = here.scratch[k] - g;
            change += difference * difference;
            length += g * g;
        }
        note(lab->found, LOSS_CHART, run->line, rates[i], loss - here.loss);
        note(lab->found, GRADIENT_CHART, run->line, rates[i], isnan(loss) ? NAN : sqrt(change / length));
    }
    leave_foothold(&here);
}

/* Brings the shift back: at each training step, every unit gets a new random scale and offset. */
static baton_tensor *add_noise(baton_tape *tape, const baton_layer *self, baton_tensor *x) {
    (void)self;
    if (baton_tape_mode(tape) != BATON_TRAIN) return x;
    baton_tensor *scale = baton_tensor_normal(BATON_SHAPE(WIDTH), 1, 0.25);
    baton_tensor *offset = baton_tensor_normal(BATON_SHAPE(WIDTH), 0, 0.25);
    baton_tensor *y = baton_add(tape, baton_mul(tape, x, scale), offset);
    baton_tensor_free(scale);
    baton_tensor_free(offset);
    return y;
}

static baton_layer *noise_layer(void) { return baton_layer_new(&(baton_layer_type){"Noise", add_noise}, NULL); }

/* Gives each feature a unit of its own, from 1 to 10^decades times the given one. */
static double rescale(double value, int64_t feature, double decades) {
    return decades == 0 ? value : value * pow(10, decades * bt_random_uniform(bt_random_at(0, (uint64_t)feature)));
}

static void train_on_features(laboratory *lab, int kind) {
    static const char *const names[][3] = {{"as given, no normalization", "as given, batch norm", "as given, on input"},
                                           {"scaled, no normalization", "scaled, batch norm", "scaled, on input"}};
    double decades = kind == BADLY_SCALED ? 4 : 0;
    data_pair data = {.train = altered(lab->data.train, EXAMPLES, rescale, decades),
                      .test = altered(lab->data.test, EXAMPLES, rescale, decades)};
    for (int line = PLAIN; line <= ON_INPUT && check(lab, data.train && data.test); line++) {
        trial run = {line == PLAIN ? NORM_NONE : NORM_BATCH, names[kind][line], .norm_on_input = line == ON_INPUT,
                     .data = &data};
        note(lab->found, FEATURE_CHART, line, kind, trained_accuracy(lab, run));
    }
    free_pair(&data);
}

static void measure(laboratory *lab) {
    trained_accuracy(lab, (trial){NORM_NONE, .line = PLAIN, .observe = observe});
    trained_accuracy(lab, (trial){NORM_BATCH, .line = BATCH, .observe = observe});
    trained_accuracy(
        lab, (trial){NORM_BATCH, "batch norm, then noise", NOISY, .after_norm = noise_layer, .observe = note_accuracy});
    train_on_features(lab, AS_GIVEN);
    train_on_features(lab, BADLY_SCALED);
}

static void judge_step(results *found, double rate, const char *claim) {
    figure plain = figure_at(found, GRADIENT_CHART, PLAIN, rate), batch = figure_at(found, GRADIENT_CHART, BATCH, rate);
    conclude(
        found, above(plain, scaled(batch, 1.1), 0), claim,
        "one at rate %g changes the gradient by %s of its length with it and %s without, and the loss by %s and %s",
        rate, percent(batch).text, percent(plain).text, number(figure_at(found, LOSS_CHART, BATCH, rate)).text,
        number(figure_at(found, LOSS_CHART, PLAIN, rate)).text);
}

/* Batch norm is ahead on the given features too, so what counts is how much the scaling costs each network. */
static void judge_features(results *found) {
    figure given[3], bad[3];
    for (int line = PLAIN; line <= ON_INPUT; line++) {
        given[line] = figure_at(found, FEATURE_CHART, line, AS_GIVEN);
        bad[line] = figure_at(found, FEATURE_CHART, line, BADLY_SCALED);
    }
    verdict costs_less = above(fall(given[PLAIN], bad[PLAIN]), fall(given[BATCH], bad[BATCH]), 0.01);
    conclude(
        found, if_learned(found, given[PLAIN], both(costs_less, ahead(bad[BATCH], bad[PLAIN]))),
        "batch norm loses less to badly scaled features",
        "they take accuracy from %s to %s with it, from %s to %s without, and from %s to %s with one on the input too",
        percent(given[BATCH]).text, percent(bad[BATCH]).text, percent(given[PLAIN]).text, percent(bad[PLAIN]).text,
        percent(given[ON_INPUT]).text, percent(bad[ON_INPUT]).text);
}

static void judge(results *found) {
    judge_step(found, 0.1, "batch norm steadies the gradient along a training step");
    judge_step(found, 3, "it steadies the gradient along a long step");
    judge_features(found);

    figure plain = figure_near_end(found, NOISE_CHART, PLAIN), batch = figure_near_end(found, NOISE_CHART, BATCH);
    figure noisy = figure_near_end(found, NOISE_CHART, NOISY);
    bool gains = if_learned(found, batch, ahead(batch, plain)) == HOLDS;
    conclude(found, gains ? above(noisy, exactly((plain.mean + batch.mean) / 2), 0) : UNSETTLED,
             "most of batch norm's gain survives when noise brings the shift back",
             "late in training, accuracy is %s with batch norm, %s with noise after it, and %s with neither",
             percent(batch).text, percent(noisy).text, percent(plain).text);
}

static const char *const feature_names[] = {"as given", "each scaled by 1 to 10,000"};
#define RATE_AXIS "Length of the step, as a learning rate", .log = true

static const line_style noise_lines[MAX_LINES] = {
    {"no normalization", BT_RED}, {"batch norm", BT_BLUE}, {"batch norm, then noise", BT_GREEN, true}};
static const line_style features_lines[MAX_LINES] = {
    {"no normalization", BT_RED}, {"batch norm", BT_BLUE}, {"batch norm on the input too", BT_SKY}};

const experiment landscape_experiment = {
    "landscape",
    "Does batch norm help by removing the shift, or by smoothing the loss?",
    "At even intervals in training, steps of five lengths are tried down one batch's gradient. A third network gets "
    "noise after each batch norm. Further runs take up to 10,000 examples, as given and with their features rescaled.",
    2000,
    measure,
    judge,
    {{"landscape-noise", "Bringing the shift back with noise",
      "At each step, every unit is scaled by a draw from N(1, 0.25²) and moved by one from N(0, 0.25²).",
      .x = {STEP_AXIS}, .y = {FULL_ACCURACY_AXIS}, .lines = noise_lines},
     {"landscape-loss", "How the loss changes along a step",
      "Averaged over training. Above 0, the step has overshot the valley.", .x = {RATE_AXIS},
      .y = {"Change in the batch's loss"}, .lines = plain_and_batch},
     {"landscape-gradient", "How the gradient changes along a step",
      "|g′ − g| / |g|, averaged over training. The lower it is, the further the gradient can be trusted.",
      .x = {RATE_AXIS}, .y = {"Change, relative to its length", .log = true, .percent = true},
      .lines = plain_and_batch},
     {"landscape-features", "Badly scaled features",
      "A batch norm after the first layer sees only sums of features. One on the input rescales each of them.",
      .x = {"Features", .categories = feature_names, .tick_count = 2}, .y = {FULL_ACCURACY_AXIS},
      .lines = features_lines}}};
