/* What the experiments measure, against what must be so by the mathematics. */
#include "apps/lab/lab.h"
#include "support/check.h"

extern const experiment drift_experiment, depth_experiment, cut_paths_experiment, eval_mode_experiment,
    shift_experiment;

enum { EXAMPLES = 24, FEATURES = 3 };
static results found;
static laboratory lab;

/* The classes differ in brightness, so a fade confuses them. */
static int open_lab(void **state) {
    (void)state;
    float inputs[EXAMPLES * FEATURES];
    int32_t labels[EXAMPLES];
    for (int i = 0; i < EXAMPLES; i++) {
        labels[i] = i % FEATURES;
        for (int k = i * FEATURES; k < (i + 1) * FEATURES; k++) inputs[k] = (float)(0.1 * sin(k * k) + 0.3 * labels[i]);
    }
    baton_dataset *data = baton_dataset_from_floats(EXAMPLES, BATON_SHAPE(FEATURES), inputs, &(baton_targets){labels});
    found = (results){.repeats = 1, .steps = 2, .classes = FEATURES};
    lab = (laboratory){&drift_experiment, &found, {.train = data, .test = data}, 1, baton_tape_new()};
    return !data || !lab.tape || baton_set_threads(1);
}

static int close_lab(void **state) {
    (void)state;
    baton_dataset_free(lab.data.train);
    baton_tape_free(lab.tape);
    free_runs(&lab);
    return lab.status;
}

static void measure(const experiment *chosen, int64_t steps) {
    found.steps = steps;
    lab.current = chosen;
    chosen->measure(&lab);
    assert_ok(lab.status);
}

static double at(int chart, int line, double x) { return figure_at(&found, chart, line, x).mean; }
static double final_loss(int64_t run) { return bt_final_score(&lab.runs[run].history).loss; }

static void a_short_step_lowers_the_loss_by_the_gradients_square(void **state) {
    (void)state;
    baton_layer *net = MADE(trained_network(&lab, (trial){NORM_BATCH}));
    foothold here;
    assert_true(take_foothold(&lab, &here, net, 0));
    double square = 0, rate = 1e-3;
    for (int64_t i = 0; i < here.size; i++) square += (double)here.gradient[i] * here.gradient[i];
    assert_ok(step_from(&here, -rate));
    double uphill = loss_and_gradient(&lab, &here, NULL);
    assert_ok(step_from(&here, rate));
    assert_near((uphill - loss_and_gradient(&lab, &here, NULL)) / (2 * rate * square), 1, 0.01);
    leave_foothold(&here);
    baton_layer_free(net);
}

static void measuring_drift_leaves_training_alone(void **state) {
    (void)state;
    measure(&drift_experiment, 3);
    trained_accuracy(&lab, (trial){NORM_NONE});
    trained_accuracy(&lab, (trial){NORM_BATCH});
    for (int run = 0; run < 2; run++) assert_near(final_loss(run), final_loss(run + 2), 0);
    /* Out of batch norm only beta moves the mean; before it, every weight does. */
    for (int layer = 0; layer < 3; layer++) assert_true(at(0, 2, layer) > 0 && at(0, 2, layer) < at(0, 1, layer));
}

static void a_run_that_diverges_is_a_result(void **state) {
    (void)state;
    found.steps = 20;
    assert_near(trained_accuracy(&lab, (trial){NORM_NONE, .lr = 1e38}), NAN, 0);
    assert_int_equal(lab.runs[0].history.ending, BATON_FIT_DIVERGED);
    assert_true(isfinite(trained_accuracy(&lab, (trial){NORM_BATCH})));
    assert_int_equal(lab.runs[1].history.steps, 20);
}

static void gradients_vanish_and_sigmoids_saturate_without_batch_norm(void **state) {
    (void)state;
    measure(&depth_experiment, 1);
    assert_true(at(1, 0, 1) < 1e-4 * at(1, 0, 10));
    assert_true(at(1, 1, 1) > 0.1 * at(1, 1, 10));
    assert_true(at(2, 2, 5) > 0.5);
    assert_true(at(2, 3, 5) < 0.01);
}

static void the_bias_grows_evenly_while_the_loss_stands_still(void **state) {
    (void)state;
    measure(&cut_paths_experiment, 1);
    assert_near(at(2, 0, 100), 0, 1e-4);
    assert_true(at(2, 1, 100) > 3);
    assert_near(at(2, 1, 100), 2 * at(2, 1, 50), 1e-3);
    assert_near(at(2, 3, 100), at(2, 3, 0), 1e-4);
    for (int run = 1; run < 4; run++) assert_true(final_loss(run) != final_loss(0));
}

static void only_batch_statistics_heed_the_batch_mates(void **state) {
    (void)state;
    measure(&eval_mode_experiment, 10);
    assert_true(at(1, 0, 4) > 0.01);
    for (int line = 0; line < 3; line++) assert_near(at(1, line, 64), 0, 1e-6); /* one batch holds all examples */
    for (int line = 1; line < 3; line++) assert_near(at(1, line, 4), 0, 1e-6);
}

/* A fade is affine, so new statistics undo it. */
static void recalibration_undoes_a_fade_and_is_then_undone(void **state) {
    (void)state;
    measure(&shift_experiment, 40);
    assert_near(at(0, 0, 0), bt_final_score(&lab.runs[1].history).accuracy, 0);
    assert_true(at(0, 0, 0.8) < at(0, 0, 0) - 0.1);
    assert_near(at(0, 1, 0.8), at(0, 1, 0), 0);
    assert_near(at(1, 1, EXAMPLES), at(0, 1, 0.6), 0);
    assert_true(isfinite(at(1, 2, 1)));
}

#define IN_LAB(test) cmocka_unit_test_setup_teardown(test, open_lab, close_lab)

int main(void) {
    const struct CMUnitTest tests[] = {IN_LAB(a_short_step_lowers_the_loss_by_the_gradients_square),
                                       IN_LAB(measuring_drift_leaves_training_alone),
                                       IN_LAB(a_run_that_diverges_is_a_result),
                                       IN_LAB(gradients_vanish_and_sigmoids_saturate_without_batch_norm),
                                       IN_LAB(the_bias_grows_evenly_while_the_loss_stands_still),
                                       IN_LAB(only_batch_statistics_heed_the_batch_mates),
                                       IN_LAB(recalibration_undoes_a_fade_and_is_then_undone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
