/* Convolution: the checks, and which gradients to take. kernels/conv_im2col.c shows the arithmetic. */
#include "kernels/conv.h"
#include "autograd/op.h"
#include "ops/fused.h"

#include <inttypes.h>

typedef struct {
    baton_tensor *x, *weight, *bias;
    const float *x_values, *weight_values;
    bt_conv conv;
    const bt_conv_algorithm *algorithm;
} conv_state;

static bt_backward conv_backward;

static bool describe(baton_tape *tape, baton_shape x, baton_shape weight, const bt_window *window, int64_t groups,
                     bt_conv *conv) {
    if (groups < 1 || groups > weight.dims[0] || weight.dims[0] % groups || weight.dims[1] == 0)
        return bt_op_fail(tape, BATON_ERROR_SHAPE, "a weight of shape %s does not divide into %" PRId64 " groups",
                          BT_SHAPE_TEXT(weight), groups);
    *conv = (bt_conv){x.dims[0], weight.dims[1] * groups, weight.dims[0], groups};
    if (x.rank != weight.rank || x.dims[1] != conv->in)
        return bt_op_fail(tape, BATON_ERROR_SHAPE,
                          "expected %" PRId64 " input channels, as [N, %" PRId64 ", %s], got shape %s", conv->in,
                          conv->in, weight.rank == 4 ? "H, W" : "L", BT_SHAPE_TEXT(x));
    return !bt_place_window(window, x, &conv->h, &conv->w) || bt_op_abandon(tape);
}

static bool prepare_epilogue(baton_tape *tape, const baton_tensor *bias, const bt_norm *then, bt_epilogue *epilogue) {
    *epilogue = (bt_epilogue){.shift = bt_floats(bias)};
    if (!then) return true;
    if (then->running_mean && !bt_batchnorm_as_epilogue(tape, then, bias, epilogue)) return false;
    epilogue->addend = bt_floats(bt_as_layout(tape, then->tail.addend, BT_CHANNELS_LAST));
    epilogue->relu = then->tail.activation.function == BT_RELU;
    return !tape->failed;
}

/* Evaluation keeps a parameter's packed form on the tape until the parameter changes. */
static int run_forward(baton_tape *tape, const conv_state *s, const bt_epilogue *epilogue, float *y) {
    float *own = NULL, **packed = &own;
    if (tape->mode == BATON_EVAL && !s->weight->tape)
        packed = bt_cache_slot(tape, s->weight, s->algorithm, s->conv.groups);
    if (packed && !*packed) *packed = s->algorithm->pack(&s->conv, bt_floats(s->weight));
    if (!packed || !*packed) return BATON_ERROR_MEMORY;
    int status = s->algorithm->forward(&s->conv, bt_floats(s->x), *packed, epilogue, y);
    bt_block_give(own);
    return status;
}

baton_tensor *bt_convolve(baton_tape *tape, baton_tensor *x, baton_tensor *weight, baton_tensor *bias,
                          const bt_window *window, int64_t groups, const bt_norm *then) {
    conv_state s = {.bias = bias};
    bt_epilogue epilogue;
    if (!bt_op_begin(tape, weight->shape.rank == 4 ? "conv2d" : "conv1d", BT_INPUTS(x, weight)) ||
        !describe(tape, x->shape, weight->shape, window, groups, &s.conv) ||
        !bt_op_optional(tape, "a bias", bias, BATON_SHAPE(s.conv.out)) ||
        !prepare_epilogue(tape, bias, then, &epilogue))
        return NULL;
    s.algorithm = tape->options.plain_conv ? &bt_conv_im2col : bt_conv_choose(&s.conv, tape->mode == BATON_EVAL);
    s.x = bt_as_layout(tape, x, BT_CHANNELS_LAST);
    s.weight = bt_as_layout(tape, weight, BT_ROW_MAJOR);
    baton_tensor *y = bt_output(tape, bt_window_output(x->shape, s.conv.out, &s.conv.h, &s.conv.w), BT_CHANNELS_LAST);
    if (tape->failed) return NULL;
    if (y->size && run_forward(tape, &s, &epilogue, bt_floats(y))) return bt_op_abandon(tape);

    conv_state *state = bt_record(tape, y, conv_backward, sizeof *state, BT_INPUTS(s.x, s.weight, bias));
    if (state) {
        s.x_values = bt_keep(tape, bt_needs_grad(s.weight) ? s.x : NULL);
        s.weight_values = bt_keep(tape, s.weight);
        *state = s;
    }
    return bt_op_end(tape, y);
}

typedef int gradient_kernel(const bt_conv *conv, const float *a, const float *b, float *gradient, bool add);

static int take_gradient(baton_tensor *of, gradient_kernel *kernel, const bt_conv *conv, const float *a,
                         const float *b) {
    if (!bt_needs_grad(of) || !a) return 0;
    if (conv->batch == 0) return bt_grad_sum(of) ? 0 : BATON_ERROR_MEMORY;
    bool add;
    float *gradient = bt_grad_target(of, &add);
    return gradient ? kernel(conv, a, b, gradient, add) : BATON_ERROR_MEMORY;
}

static int conv_backward(const void *state, baton_tensor *dy) {
    const conv_state *s = state;
    int status = take_gradient(s->weight, s->algorithm->weight_gradient, &s->conv, s->x_values, bt_floats(dy));
    if (!status) status = bt_grad_from_rows(s->bias, dy);
    return status ? status
                  : take_gradient(s->x, s->algorithm->input_gradient, &s->conv, bt_floats(dy), s->weight_values);
}

/* The weight gives the kernel size. */
static baton_tensor *convolve(baton_tape *tape, int rank, baton_tensor *x, baton_tensor *weight, baton_tensor *bias,
                              baton_conv2d_options options) {
    if (!bt_op_begin(tape, rank == 4 ? "conv2d" : "conv1d", BT_INPUTS(x, weight))) return NULL;
    if (weight->shape.rank != rank)
        return bt_op_fail(tape, BATON_ERROR_SHAPE, "expected a weight [out, in / groups, %s], got shape %s",
                          rank == 4 ? "KH, KW" : "K", BT_SHAPE_TEXT(weight->shape));
    options.kernel_hw[0] = weight->shape.dims[2];
    options.kernel_hw[1] = weight->shape.dims[rank - 1];
    bt_window window;
    if (bt_conv_window(0, &options, &window)) return bt_op_abandon(tape);
    return bt_convolve(tape, x, weight, bias, &window, options.groups ? options.groups : 1, NULL);
}

baton_tensor *baton_conv2d(baton_tape *tape, baton_tensor *x, baton_tensor *weight, baton_tensor *bias,
                           const baton_conv2d_options *options) {
    return convolve(tape, 4, x, weight, bias, options ? *options : (baton_conv2d_options){0});
}

baton_tensor *baton_conv1d(baton_tape *tape, baton_tensor *x, baton_tensor *weight, baton_tensor *bias,
                           const baton_conv1d_options *options) {
    baton_conv1d_options o = options ? *options : (baton_conv1d_options){0};
    return convolve(tape, 3, x, weight, bias, (baton_conv2d_options){o.stride, o.padding, o.dilation, o.groups});
}
