/* One set's normalization from primitive ops, whose backward the tape finds by itself. */
#include "apps/backprop/lesson.h"

static const char *const step_names[STEP_COUNT] = {"x",         "gamma",  "beta",    "dy",       "mean",
                                                   "centred",   "spread", "squares", "variance", "padded",
                                                   "deviation", "xhat",   "scaled",  "y",        "loss"};

/* x − μ is taken twice, once for x̂ and once for σ², so that x has one arrow for each path. */
static void forward(baton_tape *tape, baton_tensor **t, double eps) {
    t[MEAN] = baton_mean(tape, t[X], BATON_ALL_AXES, false);
    t[CENTRED] = baton_sub(tape, t[X], t[MEAN]);
    t[SPREAD] = baton_sub(tape, t[X], t[MEAN]);
    t[SQUARES] = baton_pow(tape, t[SPREAD], 2);
    t[VARIANCE] = baton_mean(tape, t[SQUARES], BATON_ALL_AXES, false);
    t[PADDED] = baton_add_scalar(tape, t[VARIANCE], eps);
    t[DEVIATION] = baton_sqrt(tape, t[PADDED]);
    t[XHAT] = baton_div(tape, t[CENTRED], t[DEVIATION]);
    t[SCALED] = baton_mul(tape, t[XHAT], t[GAMMA]);
    t[Y] = baton_add(tape, t[SCALED], t[BETA]);
    t[LOSS] = baton_sum(tape, baton_mul(tape, t[Y], t[DY]), BATON_ALL_AXES, false); /* so dL/dy is dy */
}

int run_primitives(primitive_pass *pass, const bt_paper_set *set, bool one_gamma) {
    static const size_t fields[] = {[X] = VALUE(x), [GAMMA] = VALUE(gamma), [BETA] = VALUE(beta), [DY] = VALUE(dy)};
    free_primitives(pass);
    for (step input = X; input <= DY; input++) {
        float values[MAX_VALUES];
        for (int64_t i = 0; i < set->m; i++) values[i] = (float)field_of(&set->values[i], fields[input]);
        bool single = one_gamma && (input == GAMMA || input == BETA);
        pass->steps[input] = baton_tensor_new(BATON_SHAPE(single ? 1 : set->m), values);
        if (input != DY) baton_require_grad(pass->steps[input]);
    }
    pass->tape = baton_tape_new();
    baton_tape_set_options(pass->tape, &(baton_tape_options){.keep_all = true});
    baton_tape_begin(pass->tape, BATON_PROBE);
    forward(pass->tape, pass->steps, set->options.eps);
    for (step i = X; i < STEP_COUNT; i++) pass->names[i] = (baton_tensor_name){pass->steps[i], step_names[i]};
    return baton_backward(pass->tape, pass->steps[LOSS]);
}

void free_primitives(primitive_pass *pass) {
    baton_tape_free(pass->tape);
    for (step input = X; input <= DY; input++) baton_tensor_free(pass->steps[input]);
    *pass = (primitive_pass){0};
}

int print_primitives(const primitive_pass *pass, FILE *stream, bool dot) {
    baton_print_options options = {.dot = dot, .names = pass->names, .name_count = STEP_COUNT};
    return baton_tape_print(pass->tape, stream, &options);
}
