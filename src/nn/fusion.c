/* The peephole that runs neighbouring layers as one pass over memory:
 *
 *     norm, then: the residual sum if the body ends here, an activation, a 2×2 max-pool after ReLU
 *     Residual, then an activation
 *     in BATON_EVAL: conv, then: batch norm, the residual sum, ReLU
 *
 * It changes no name and no weight, and leaves a watched layer alone. What follows the first layer is matched only
 * where it cannot fail, so an error is always the first one's. */
#include "nn/forward.h"

/* The layer at that place in the queue, if it may be fused. */
static const baton_layer *fusable(const baton_tape *tape, const bt_queue *queue, int64_t index) {
    return index < queue->count && !bt_watch_of(tape, queue->layers[index]) ? queue->layers[index] : NULL;
}

static bt_activation activation_of(const baton_layer *layer) {
    return layer ? bt_activation_of(layer) : (bt_activation){BT_IDENTITY};
}

static bool halves(const baton_layer *layer, baton_shape input) {
    if (!layer || layer->kind != &bt_maxpool2d_kind || input.rank != 4) return false;
    for (int i = 0; i < 2; i++)
        if (layer->settings.pool.kernel[i] != 2 || layer->settings.pool.stride[i] != 2 ||
            layer->settings.pool.padding[i] || input.dims[2 + i] % 2 || !input.dims[2 + i])
            return false;
    return true;
}

/* The tail for a result of this shape, from the layers at `*taken` on, which it adds to that count. */
static bt_tail match_tail(const baton_tape *tape, const bt_queue *queue, baton_shape shape, int64_t *taken) {
    if (*taken == queue->count && queue->join && queue->join->addend->dtype == BT_FLOAT32 &&
        bt_shape_equal(shape, queue->join->addend->shape))
        return *queue->join;
    bt_tail tail = {.activation = activation_of(fusable(tape, queue, *taken))};
    *taken += tail.activation.function != BT_IDENTITY;
    tail.max_pool = tail.activation.function == BT_RELU && halves(fusable(tape, queue, *taken), shape);
    *taken += tail.max_pool;
    return tail;
}

static int64_t fuse_conv(baton_tape *tape, const bt_queue *queue, baton_tensor *x, baton_tensor **y) {
    const baton_layer *conv = *queue->layers, *norm = fusable(tape, queue, 1);
    baton_tensor *weight = bt_layer_own_tensor(conv, "weight");
    bt_window window = bt_window_of_conv(&conv->settings);
    bt_window_axis h, w;
    if (x->shape.rank != weight->shape.rank) return 0;
    if (bt_place_window(&window, x->shape, &h, &w)) return 0; /* the layer alone will say the same */
    baton_shape shape = bt_window_output(x->shape, conv->settings.conv.out_channels, &h, &w);

    bool has_norm = norm && bt_is_batchnorm(norm) && bt_norm_takes(norm, shape);
    bt_norm then = has_norm ? bt_norm_of(norm) : (bt_norm){0};
    int64_t taken = 1 + has_norm;
    then.tail = match_tail(tape, queue, shape, &taken);
    if (then.tail.activation.function > BT_RELU || (then.tail.max_pool && has_norm))
        return 0; /* the norm takes those */
    taken -= then.tail.max_pool;
    *y = bt_convolve(tape, x, weight, bt_layer_own_tensor(conv, "bias"), &window, conv->settings.conv.groups, &then);
    if (then.tail.addend) queue->join->addend = NULL;
    return taken;
}

int64_t bt_run_fused(baton_tape *tape, const bt_queue *queue, baton_tensor *x, baton_tensor **y) {
    const baton_layer *first = fusable(tape, queue, 0);
    if (!first || tape->options.no_fusion) return 0;
    if (first->kind == &bt_conv2d_kind || first->kind == &bt_conv1d_kind)
        return tape->mode == BATON_EVAL ? fuse_conv(tape, queue, x, y) : 0;
    if (bt_is_batchnorm(first) || first->kind == &bt_groupnorm_kind) {
        int64_t taken = 1;
        bt_tail tail = match_tail(tape, queue, x->shape, &taken);
        *y = bt_run_norm(tape, first, x, tail);
        if (tail.addend) queue->join->addend = NULL;
        return taken;
    }
    bt_activation after = activation_of(fusable(tape, queue, 1));
    if (after.function == BT_IDENTITY) return 0;
    if (first->kind == &bt_layernorm_kind) *y = bt_run_norm(tape, first, x, (bt_tail){.activation = after});
    else if (first->kind->is.residual) *y = bt_run_residual(tape, first, x, after);
    else return 0;
    return 2;
}
