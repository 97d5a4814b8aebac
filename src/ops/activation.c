/* The activations. Their formulas and derivatives are in kernels/simd/activations.h. */
#include "autograd/op.h"
#include "ops/fused.h"

#include <baton/activation.h>
#include <math.h>

typedef struct {
    baton_tensor *x;
    const float *x_values;
    bt_activation f;
} activation_state;

static bt_backward activation_backward;

baton_tensor *bt_activation_op(baton_tape *tape, baton_tensor *x, bt_activation f) {
    static const char *const names[] = {
        [BT_IDENTITY] = "identity", [BT_RELU] = "relu", [BT_LEAKY_RELU] = "leaky_relu", [BT_ELU] = "elu",
        [BT_GELU] = "gelu",         [BT_SILU] = "silu", [BT_SIGMOID] = "sigmoid",       [BT_TANH] = "tanh"};
    if (!bt_op_begin(tape, names[f.function], BT_INPUTS(x))) return NULL;
    if (!isfinite(f.parameter))
        return bt_op_fail(tape, BATON_ERROR_ARGUMENT, "expected a finite slope or alpha, got %g", f.parameter);
    if (f.function == BT_IDENTITY) return x;
    baton_tensor *y = bt_output(tape, x->shape, x->layout);
    if (!y) return NULL;
    bt_activate(f, bt_floats(x), bt_floats(y), x->size);
    activation_state *state = bt_record(tape, y, activation_backward, sizeof *state, BT_INPUTS(x));
    /* ReLU's result tells as much as its input, and the next op keeps that anyway. */
    if (state) *state = (activation_state){x, bt_keep(tape, f.function == BT_RELU ? y : x), f};
    return bt_op_end(tape, y);
}

static int activation_backward(const void *state, baton_tensor *dy) {
    const activation_state *s = state;
    bool add = false, in_place = !s->x->grad && bt_grad_is_spare(dy);
    float *dx = in_place ? bt_floats(dy) : bt_grad_target(s->x, &add);
    if (!dx) return BATON_ERROR_MEMORY;
    bt_activate_backward(s->f, s->x_values, bt_floats(dy), dx, add, dy->size);
    return in_place ? bt_grad_pass(s->x, dy) : 0;
}

static baton_tensor *activate(baton_tape *tape, baton_tensor *x, bt_activation_function function, double parameter) {
    return bt_activation_op(tape, x, (bt_activation){function, (float)parameter});
}

baton_tensor *baton_relu(baton_tape *tape, baton_tensor *x) { return activate(tape, x, BT_RELU, 0); }
baton_tensor *baton_gelu(baton_tape *tape, baton_tensor *x) { return activate(tape, x, BT_GELU, 0); }
baton_tensor *baton_silu(baton_tape *tape, baton_tensor *x) { return activate(tape, x, BT_SILU, 0); }
baton_tensor *baton_sigmoid(baton_tape *tape, baton_tensor *x) { return activate(tape, x, BT_SIGMOID, 0); }
baton_tensor *baton_tanh(baton_tape *tape, baton_tensor *x) { return activate(tape, x, BT_TANH, 0); }
baton_tensor *baton_elu(baton_tape *tape, baton_tensor *x, double alpha) { return activate(tape, x, BT_ELU, alpha); }
baton_tensor *baton_leaky_relu(baton_tape *tape, baton_tensor *x, double slope) {
    return activate(tape, x, BT_LEAKY_RELU, slope);
}
