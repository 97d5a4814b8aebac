#include "apps/common/networks.h"

const char *const norm_names[] = {"none", "batch", "layer", "group", NULL};
const char *const norm_titles[] = {"no normalization", "batch norm", "layer norm", "group norm"};

int64_t value_count(baton_shape shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) count *= shape.dims[axis];
    return count;
}

void stack_add(layer_stack *stack, baton_layer *layer) {
    if (stack->count < MAX_STACK - 1) {
        stack->layers[stack->count] = layer;
        stack->count++;
        return;
    }
    baton_layer_free(layer);
    baton_fail(BATON_ERROR_ARGUMENT, "expected fewer than %d layers in a row", MAX_STACK);
    stack->count = MAX_STACK; /* the last is NULL */
}

/* Batch norm subtracts each channel's mean, and with it any bias before it. */
void stack_add_linear(layer_stack *stack, int64_t inputs, int64_t outputs) {
    const baton_norm_options *options = &stack->norm_options;
    stack_add(stack, baton_nn_linear(inputs, outputs, &(baton_linear_options){.no_bias = stack->norm == NORM_BATCH}));
    if (stack->norm == NORM_BATCH) stack_add(stack, baton_nn_batchnorm1d(outputs, options));
    if (stack->norm == NORM_LAYER) stack_add(stack, baton_nn_layernorm(BATON_SHAPE(outputs), options));
    if (stack->norm == NORM_GROUP) stack_add(stack, baton_nn_groupnorm(4, outputs, options));
}

/* Layer norm over [C, H, W], with a gamma and a beta for each channel, is group norm with one group. */
void stack_add_conv(layer_stack *stack, int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride) {
    const baton_norm_options *options = &stack->norm_options;
    baton_conv2d_options conv = {.stride = stride, .padding = kernel / 2, .no_bias = stack->norm != NORM_NONE};
    stack_add(stack, baton_nn_conv2d(inputs, outputs, kernel, &conv));
    if (stack->norm == NORM_BATCH) stack_add(stack, baton_nn_batchnorm2d(outputs, options));
    if (stack->norm == NORM_LAYER) stack_add(stack, baton_nn_groupnorm(1, outputs, options));
    if (stack->norm == NORM_GROUP) stack_add(stack, baton_nn_groupnorm(8, outputs, options));
}

baton_layer *stack_finish(layer_stack *stack) { return baton_nn_sequential(stack->layers, stack->count); }

baton_layer *with_he_weights(baton_layer *net) {
    if (!baton_init_kaiming(net)) return net;
    baton_layer_free(net);
    return NULL;
}
