/* The exercise's checker, with a student who makes each of the usual slips. */
#include "support/workspace.h"

#include "checker/checker.h"

#include <stdlib.h>
#include <string.h>

enum {
    NO_MEAN_PATH = 1 << 0,
    NO_VARIANCE_PATH = 1 << 1,
    TWO_LOST = 1 << 2,
    HALF_LOST = 1 << 3,
    M_MINUS_ONE = 1 << 4,
    NO_GAMMA = 1 << 5,
    MEAN_SIGN = 1 << 6,
    VARIANCE_SIGN = 1 << 7,
    SQUARE_FOR_CUBE = 1 << 8,
    WRONG_INDEX = 1 << 9,
    FIXED_M = 1 << 10,
    X_FOR_XHAT = 1 << 11,
    SWAPPED_MOMENTUM = 1 << 12,
    BIASED_VARIANCE = 1 << 13,
    INFINITE = 1 << 14,
    UNANSWERED = 1 << 15,
    NO_EPS = 1 << 16,
    VARIANCE_FOR_S = 1 << 17,
    UNCENTRED = 1 << 18
};
static int slips, compact_slips;

static void backward_with(int made, const forward_pass *f, const double *dy, gradients *g) {
    double m = made & M_MINUS_ONE ? f->m - 1 : f->m, s = f->s;
    if (made & FIXED_M) m = 5;
    double cube = pow(made & NO_EPS ? sqrt(f->variance) : s, made & SQUARE_FOR_CUBE ? 2 : 3);
    double centre = made & UNCENTRED ? 0 : f->mean;
    for (int i = 0; i < f->m; i++) {
        g->dxhat[i] = made & UNANSWERED ? BLANK : dy[i] * (made & NO_GAMMA ? 1 : f->gamma);
        g->dvariance -= g->dxhat[i] * (f->x[i] - f->mean) / cube;
        g->dmean += g->dxhat[i] / (made & MEAN_SIGN ? s : -s);
        g->dgamma += dy[i] * (made & X_FOR_XHAT ? f->x[i] : f->xhat[i]);
        g->dbeta += dy[i];
    }
    if (!(made & HALF_LOST)) g->dvariance /= 2;
    if (made & VARIANCE_SIGN) g->dvariance *= -1;
    for (int i = 0; i < f->m; i++) {
        g->dx[i] = made & INFINITE ? INFINITY : g->dxhat[made & WRONG_INDEX ? f->m - 1 - i : i] / s;
        if (made & VARIANCE_FOR_S) g->dx[i] = g->dxhat[i] / f->variance;
        if (!(made & NO_MEAN_PATH)) g->dx[i] += g->dmean / m;
        if (!(made & NO_VARIANCE_PATH)) g->dx[i] += g->dvariance * (made & TWO_LOST ? 1 : 2) * (f->x[i] - centre) / m;
    }
}

void backward(const forward_pass *f, const double *dy, gradients *g) { backward_with(slips, f, dy, g); }

void compact_backward(const forward_pass *f, const double *dy, double *dx) {
    gradients g = {0};
    backward_with(compact_slips, f, dy, &g);
    memcpy(dx, g.dx, (size_t)f->m * sizeof *dx);
}

void update_running(const forward_pass *f, double momentum, running_statistics *running) {
    double share = slips & SWAPPED_MOMENTUM ? 1 - momentum : momentum;
    running->mean += share * (f->mean - running->mean);
    running->variance +=
        share * (f->variance * (slips & BIASED_VARIANCE ? 1 : f->m / (f->m - 1.0)) - running->variance);
}

/* What the checker says to this student; lent until the next call of text_in. */
static const char *verdict_on(int in_steps, int in_compact) {
    slips = in_steps;
    compact_slips = in_compact;
    FILE *out = MADE(fopen("verdict", "w"));
    bool right = check_answers(out);
    fclose(out);
    assert_int_equal(right, !in_steps && !in_compact);
    return text_in("verdict");
}

static int count_in(const char *text, const char *part) {
    int count = 0;
    for (const char *at = strstr(text, part); at; at = strstr(at + 1, part)) count++;
    return count;
}

static void each_slip_is_named_and_no_other(void **state) {
    (void)state;
    static const struct {
        int slip;
        const char *first_wrong, *words;
    } cases[] = {{NO_MEAN_PATH, "Answer 4, dL/dx,", "the path through μ is missing"},
                 {NO_VARIANCE_PATH, "Answer 4, dL/dx,", "the path through σ² is missing"},
                 {TWO_LOST, "Answer 4, dL/dx,", "In the path through σ², the factor 2 is lost"},
                 {HALF_LOST, "Answer 2, dL/dσ²,", "In the path through σ², the factor ½ is lost"},
                 {M_MINUS_ONE, "Answer 4, dL/dx,", "through μ and the path through σ², m − 1 stands for m"},
                 {NO_GAMMA, "Answer 1, dL/dx̂,", "In all three paths, γ is forgotten"},
                 {MEAN_SIGN, "Answer 3, dL/dμ,", "In the path through μ, the sign is wrong"},
                 {VARIANCE_SIGN, "Answer 2, dL/dσ²,", "In the path through σ², the sign is wrong"},
                 {NO_EPS, "Answer 2, dL/dσ²,", "In the path through σ², ε is forgotten"},
                 {VARIANCE_FOR_S, "Answer 4, dL/dx,", "In the direct path, σ² stands for s"},
                 {UNCENTRED, "Answer 4, dL/dx,", "has x for x − μ"},
                 {SQUARE_FOR_CUBE, "Answer 2, dL/dσ²,", "In the path through σ², a division by s is missing"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_holds(verdict_on(cases[i].slip, 0), cases[i].first_wrong, cases[i].words, "yours", "right  7.");
        const char *text = verdict_on(0, cases[i].slip);
        assert_holds(text, "right  4.", "Answer 7, compact dL/dx, is wrong", cases[i].words);
        assert_int_equal(count_in(text, "\n  - "), 1);
    }
}

static void slips_that_come_together_are_told_apart(void **state) {
    (void)state;
    const char *text = verdict_on(0, NO_GAMMA | TWO_LOST | MEAN_SIGN | M_MINUS_ONE);
    assert_holds(text, "all three paths, γ is forgotten", "σ², the factor 2 is lost", "μ, the sign", "m − 1 stands");
    assert_int_equal(count_in(text, "\n  - "), 4);
    assert_holds(verdict_on(NO_MEAN_PATH | TWO_LOST, 0), "1·direct + 0·via_mean + 0.5·via_variance");
}

static void other_answers_get_their_numbers(void **state) {
    (void)state;
    assert_int_equal(count_in(verdict_on(0, 0), "  right  "), 9);
    assert_holds(verdict_on(UNANSWERED, 0), "blank  1.", "right  6.", "Answer 1, dL/dx̂, still holds a BLANK");
    assert_holds(verdict_on(WRONG_INDEX, 0), "no mix of the three paths");
    assert_holds(verdict_on(INFINITE, 0), "WRONG  4.", "dL/dx is not finite");
    assert_holds(verdict_on(FIXED_M, 0), "Answer 4", "m = 4");
    assert_holds(verdict_on(X_FOR_XHAT, 0), "Answer 5, dL/dγ", "yours           40", "Hint."); /* 1 − 2 + 2 + 18 + 21 */
    assert_null(strstr(verdict_on(NO_GAMMA, 0), "Hint."));
    assert_holds(verdict_on(SWAPPED_MOMENTUM, 0), "Answer 8", "4.34", "2.26", "swapped");
    assert_holds(verdict_on(BIASED_VARIANCE, 0), "Answer 9", "3.604", "3.83", "biased");
}

/* The loss and the two accuracies in a row of the training table. */
static void read_row(const char *text, const char *name, double *row) {
    char *at = (char *)MADE(strstr(text, name)) + strlen(name);
    for (int i = 0; i < 3; i++) row[i] = strtod(at + (*at == '%'), &at);
}

static void the_solution_passes_and_trains_as_baton_does(void **state) {
    (void)state;
    assert_exits(0, "baton-exercise-solved '%s/data/sample'", SOURCE_FOLDER);
    const char *text = text_in("stdout");
    double baton[3], steps[3], compact[3], plain[3];
    read_row(text, "Baton's batch norm", baton);
    read_row(text, "yours, step by step", steps);
    read_row(text, "yours, compact", compact);
    read_row(text, "no norm", plain);
    for (int i = 0; i < 3; i++) {
        assert_near(steps[i], baton[i], i ? 0.5 : 0.005);
        assert_near(compact[i], baton[i], i ? 0.5 : 0.005);
    }
    assert_true(baton[2] > plain[2] + 5);
    assert_complains(1, "baton-exercise-solved missing", "missing");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_slip_is_named_and_no_other),
                                       cmocka_unit_test(slips_that_come_together_are_told_apart),
                                       cmocka_unit_test(other_answers_get_their_numbers),
                                       cmocka_unit_test(the_solution_passes_and_trains_as_baton_does)};
    return cmocka_run_group_tests(tests, enter_workspace, leave_workspace);
}
