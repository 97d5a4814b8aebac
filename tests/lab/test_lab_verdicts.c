/* The sentences follow from the numbers. These tests make the numbers up. */
#include "apps/lab/lab.h"
#include "support/workspace.h"

#include <string.h>

extern const experiment learning_rate_experiment, batch_size_experiment, regularization_experiment, shift_experiment,
    landscape_experiment;

static results found;

static void start(int repeats) {
    bt_text_free(&found.conclusion);
    found = (results){.repeats = repeats, .steps = 100, .classes = 10};
}

static void note_line(int chart, int line, int count, const double *x, const double *values) {
    for (int i = 0; i < count; i++) note(&found, chart, line, x[i], values[i]);
}

static const char *sentence_of(const experiment *judged) {
    judged->judge(&found);
    return MADE(found.conclusion.bytes);
}

static void figures_give_the_mean_and_range_over_seeds(void **state) {
    (void)state;
    start(2);
    note_line(0, 0, 4, (double[]){50, 80, 100, 100}, (double[]){0.1, 0.5, 0.6, 0.8});
    found.repeat = 1;
    note_line(0, 0, 3, (double[]){50, 80, 100}, (double[]){0.1, 0.7, 0.9});
    assert_string_equal(percent(figure_at(&found, 0, 0, 100)).text, "80.0% (70.0 to 90.0)");
    assert_string_equal(number(figure_near_end(&found, 0, 0)).text, "0.7 (0.6 to 0.8)");
    assert_near(figure_of_line(&found, 0, 0).mean, 0.5, 1e-12);

    note(&found, 0, 1, 100, 0.9); /* only the second seed got this far */
    assert_string_equal(percent(figure_at(&found, 0, 1, 100)).text, "diverged");
    found.steps = 105;
    assert_string_equal(percent(figure_near_end(&found, 0, 0)).text, "diverged");
}

static void a_lead_counts_only_beyond_the_seeds_spread(void **state) {
    (void)state;
    figure high = {0.9, 0.85, 0.95};
    assert_int_equal(ahead(high, (figure){0.8, 0.78, 0.84}), HOLDS);
    assert_int_equal(ahead(high, (figure){0.8, 0.7, 0.86}), UNSETTLED);
    assert_int_equal(ahead(high, exactly(0.895)), FAILS);
    assert_int_equal(ahead(high, exactly(NAN)), HOLDS);
    assert_int_equal(ahead(exactly(NAN), high), FAILS);
}

static void the_rates_that_train_are_named(void **state) {
    (void)state;
    const double rates[] = {0.1, 1, 10}, narrow[] = {0.2, 0.8, NAN}, wide[] = {0.7, 0.9, 0.6};
    start(1);
    note_line(0, NORM_NONE, 3, rates, narrow);
    note_line(0, NORM_BATCH, 3, rates, wide);
    assert_holds(sentence_of(&learning_rate_experiment), " holds: ", "reach 50%",
                 "0.1, 1 and 10 with it (best 90.0%), and 1 without (best 80.0%)");
    start(1);
    note_line(0, NORM_NONE, 3, rates, wide);
    note_line(0, NORM_BATCH, 3, rates, narrow);
    assert_holds(sentence_of(&learning_rate_experiment), "does not hold", "are 1 with it");
}

static void one_unlucky_seed_does_not_settle_the_range(void **state) {
    (void)state;
    start(2);
    for (; found.repeat < 2; found.repeat++) {
        note_line(0, NORM_NONE, 2, (double[]){1, 10}, (double[]){0.9, found.repeat ? NAN : 0.9});
        note_line(0, NORM_BATCH, 2, (double[]){1, 10}, (double[]){0.9, 0.9});
    }
    assert_holds(sentence_of(&learning_rate_experiment), "is not settled", "1 and 10 (1 of 2 seeds) without");
}

static void batch_norm_can_be_hurt_most_and_stay_ahead(void **state) {
    (void)state;
    start(1);
    for (int line = 0; line < 3; line++)
        note_line(0, line, 2, (double[]){2, 64}, (double[]){line ? 0.5 : 0.6, line ? 0.5 : 0.9});
    assert_holds(sentence_of(&batch_size_experiment), " holds: ");
}

static void a_lead_on_any_features_is_no_help_with_scaled_ones(void **state) {
    (void)state;
    for (int plain_falls = 0; plain_falls < 2; plain_falls++) {
        start(1);
        note_line(3, 0, 2, (double[]){0, 1}, (double[]){0.6, plain_falls ? 0.3 : 0.6});
        note_line(3, 1, 2, (double[]){0, 1}, (double[]){0.8, 0.8});
        assert_holds(sentence_of(&landscape_experiment), plain_falls ? "features holds" : "features does not hold");
    }
}

static void networks_that_only_guess_settle_nothing(void **state) {
    (void)state;
    const experiment *judged[] = {&learning_rate_experiment, &batch_size_experiment, &regularization_experiment,
                                  &shift_experiment};
    const double x[] = {0, 0.6, 2, 64, 100};
    for (int i = 0; i < BT_COUNT(judged); i++) {
        start(1);
        for (int chart = 0; chart < 2; chart++)
            for (int line = 0; line < 3; line++)
                note_line(chart, line, 5, x, (double[]){0.1, 0.1, 0.09 + 0.02 * line, 0.12, 0.1});
        assert_holds(sentence_of(judged[i]), "is not settled");
    }
}

static void small_batches_must_hurt_batch_norm_most(void **state) {
    (void)state;
    for (int others_fall = 0; others_fall < 2; others_fall++) {
        start(1);
        for (int line = 0; line < 3; line++)
            note_line(0, line, 2, (double[]){2, 64}, (double[]){!line || others_fall ? 0.6 : 0.9, 0.9});
        assert_holds(sentence_of(&batch_size_experiment),
                     others_fall ? "does not hold" : " holds: ", "batch norm goes from 90.0% to 60.0%");
    }
}

static void learning_less_is_no_regularization(void **state) {
    (void)state;
    for (int behind = 0; behind < 2; behind++) {
        start(1);
        note(&found, 0, NORM_NONE, 100, 0.8);
        note(&found, 0, NORM_BATCH, 100, behind ? 0.5 : 0.85);
        note(&found, 1, NORM_NONE, 100, 0.2);
        note(&found, 1, NORM_BATCH, 100, 0.1);
        assert_holds(sentence_of(&regularization_experiment), behind ? "does not hold" : " holds: ");
    }
}

static void recalibration_must_win_back_most_of_the_loss(void **state) {
    (void)state;
    for (int half = 0; half < 2; half++) {
        start(1);
        note_line(0, 0, 2, (double[]){0, 0.6}, (double[]){0.9, 0.3});
        note(&found, 0, 1, 0.6, half ? 0.6 : 0.88);
        note_line(1, 1, 3, (double[]){2, 10, 100}, (double[]){0.5, half ? 0.6 : 0.85, half ? 0.6 : 0.88});
        assert_holds(sentence_of(&shift_experiment), half ? "does not hold" : " holds: ", "from 90.0% to 30.0%");
        assert_int_equal(!strstr(found.conclusion.bytes, " 10 examples are the fewest"), half);
    }
}

static void no_claim_holds_when_every_run_diverged(void **state) {
    (void)state;
    for (int i = 0; i < EXPERIMENT_COUNT; i++) {
        start(1);
        assert_holds(sentence_of(experiments[i]), "diverged");
        assert_null(strstr(found.conclusion.bytes, " holds: "));
    }
    bt_text_free(&found.conclusion);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(figures_give_the_mean_and_range_over_seeds),
                                       cmocka_unit_test(a_lead_counts_only_beyond_the_seeds_spread),
                                       cmocka_unit_test(the_rates_that_train_are_named),
                                       cmocka_unit_test(one_unlucky_seed_does_not_settle_the_range),
                                       cmocka_unit_test(batch_norm_can_be_hurt_most_and_stay_ahead),
                                       cmocka_unit_test(a_lead_on_any_features_is_no_help_with_scaled_ones),
                                       cmocka_unit_test(networks_that_only_guess_settle_nothing),
                                       cmocka_unit_test(small_batches_must_hurt_batch_norm_most),
                                       cmocka_unit_test(learning_less_is_no_regularization),
                                       cmocka_unit_test(recalibration_must_win_back_most_of_the_loss),
                                       cmocka_unit_test(no_claim_holds_when_every_run_diverged)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
