/* a + b, a − b, a·b and a / b, which broadcast by strides and copy nothing. */
#include "ops/fast/fast.h"

#include "autograd/gradient.h"
#include "kernels/copy.h"
#include "ops/broadcast.h"
#include "ops/walk.h"

/* Values, and the strides with which they cover the result. */
typedef struct {
    const float *values;
    bt_strides strides;
} operand;

static operand spread(const baton_tensor *x, const void *values, const baton_tensor *over) {
    return (operand){values, bt_broadcast_strides(&x->shape, x->layout, &over->shape)};
}

/* y = a `sign` b. Either may be y itself. */
static void combine(baton_tensor *y, operand a, bt_operator sign, operand b) {
    bt_strides strides = bt_strides_of(y);
    for (bt_walk w = bt_walk_over(&y->shape, &strides, &a.strides, &b.strides); bt_walk_next(&w);) {
        float *run = bt_floats(y) + w.start[0];
        const float *u = a.values + w.start[1], *v = b.values + w.start[2];
        int64_t length = w.length, u_step = w.axes[0].strides[1], v_step = w.axes[0].strides[2];
        switch (sign) {
        case BT_ADD:
            for (int64_t i = 0; i < length; i++) run[i] = u[i * u_step] + v[i * v_step];
            break;
        case BT_SUBTRACT:
            for (int64_t i = 0; i < length; i++) run[i] = u[i * u_step] - v[i * v_step];
            break;
        case BT_MULTIPLY:
            for (int64_t i = 0; i < length; i++) run[i] = u[i * u_step] * v[i * v_step];
            break;
        case BT_DIVIDE:
            for (int64_t i = 0; i < length; i++) run[i] = u[i * u_step] / v[i * v_step];
            break;
        }
    }
}

/* Whether x's values lie just as y's do. */
static bool lies_like(const baton_tensor *x, const baton_tensor *y) {
    return bt_shape_equal(x->shape, y->shape) && bt_has_layout(x, y->layout);
}

typedef struct {
    bt_operator sign;
    baton_tensor *a, *b;
    const float *a_values, *b_values, *y_values; /* those that the gradients need */
} arithmetic_state;

static bt_backward arithmetic_backward;

baton_tensor *bt_fast_arithmetic(baton_tape *tape, baton_tensor *a, bt_operator sign, baton_tensor *b) {
    baton_shape shape;
    if (!bt_joint_shape(tape, a, b, &shape)) return NULL;
    bool channels_last = (a->layout == BT_CHANNELS_LAST && a->shape.rank == shape.rank) ||
                         (b->layout == BT_CHANNELS_LAST && b->shape.rank == shape.rank);
    baton_tensor *y = bt_output(tape, shape, channels_last ? BT_CHANNELS_LAST : BT_ROW_MAJOR);
    if (!y) return NULL;
    if (sign == BT_ADD && lies_like(a, y) && lies_like(b, y)) bt_add(bt_floats(a), bt_floats(b), bt_floats(y), y->size);
    else combine(y, spread(a, bt_floats(a), y), sign, spread(b, bt_floats(b), y));

    arithmetic_state *state = bt_record(tape, y, arithmetic_backward, sizeof *state, BT_INPUTS(a, b));
    if (state) {
        *state = (arithmetic_state){sign, a, b};
        if (sign == BT_MULTIPLY) state->a_values = bt_keep(tape, a);
        if (sign == BT_MULTIPLY || sign == BT_DIVIDE) state->b_values = bt_keep(tape, b);
        if (sign == BT_DIVIDE) state->y_values = bt_keep(tape, y);
    }
    return bt_op_end(tape, y);
}

/* dx += factor·gradient, summed over the axes along which x was repeated. */
static int pass_back(baton_tensor *x, double factor, baton_tensor *gradient) {
    if (!bt_needs_grad(x)) return 0;
    if (factor == 1 && lies_like(x, gradient)) return bt_grad_pass(x, gradient);
    float *dx = bt_grad_sum(x);
    double *sums = dx ? bt_block_take(x->size * (int64_t)sizeof *sums) : NULL;
    if (!sums) return BATON_ERROR_MEMORY;
    bt_strides strides = spread(x, NULL, gradient).strides;
    bt_sum_strided(gradient, sums, &strides, x->size);
    for (int64_t i = 0; i < x->size; i++) dx[i] += (float)(factor * sums[i]);
    bt_block_give(sums);
    return 0;
}

/* The same for dy `sign` other, further multiplied by `times` unless that is NULL. */
static int pass_product(baton_tensor *x, double factor, baton_tensor *dy, bt_operator sign, operand other,
                        const float *times) {
    if (!bt_needs_grad(x)) return 0;
    baton_tensor *product = bt_tensor_new(dy->shape, BT_FLOAT32, dy->layout);
    if (!product) return BATON_ERROR_MEMORY;
    combine(product, spread(dy, bt_floats(dy), dy), sign, other);
    if (times) combine(product, spread(dy, bt_floats(product), dy), BT_MULTIPLY, spread(dy, times, dy));
    int status = pass_back(x, factor, product);
    bt_tensor_release(product);
    return status;
}

static int arithmetic_backward(const void *state, baton_tensor *dy) {
    const arithmetic_state *s = state;
    operand a = spread(s->a, s->a_values, dy), b = spread(s->b, s->b_values, dy);
    switch (s->sign) {
    case BT_MULTIPLY: /* da = dy·b, db = dy·a */
        return pass_product(s->a, 1, dy, BT_MULTIPLY, b, NULL) || pass_product(s->b, 1, dy, BT_MULTIPLY, a, NULL);
    case BT_DIVIDE: /* da = dy / b, db = −dy / b·y */
        return pass_product(s->a, 1, dy, BT_DIVIDE, b, NULL) || pass_product(s->b, -1, dy, BT_DIVIDE, b, s->y_values);
    default: return pass_back(s->a, 1, dy) || pass_back(s->b, s->sign == BT_ADD ? 1 : -1, dy);
    }
}
