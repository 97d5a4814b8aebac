#include "apps/baton/default_network.h"

#include "apps/baton/commands.h"
#include "autograd/shape.h"
#include "base/numbers.h"
#include "evaluate/evaluate.h"

#include <inttypes.h>
#include <string.h>

enum { FIRST_WIDTH = 32, WIDEST = 128, LAST_SIDE = 4, HIDDEN = 128 };

/* Each stage halves the picture, down to about 4 × 4. Returns how many features are left. */
static int64_t add_convolutions(layer_stack *stack, baton_shape input) {
    int64_t channels = input.dims[0], height = input.dims[1], width = input.dims[2];
    for (int64_t next = FIRST_WIDTH; next == FIRST_WIDTH || bt_min(height, width) > LAST_SIDE;
         next = bt_min(2 * next, WIDEST)) {
        stack_add_conv(stack, channels, next, 3, 1);
        stack_add(stack, baton_nn_relu());
        stack_add(stack, baton_nn_maxpool2d(2, NULL));
        channels = next;
        height /= 2;
        width /= 2;
    }
    stack_add(stack, baton_nn_flatten());
    return channels * height * width;
}

static int64_t output_count(const baton_model_info *data) {
    return data->regression ? bt_max(data->targets.count, 1) : data->classes.count;
}

baton_layer *default_network(norm_kind norm, const baton_model_info *data) {
    layer_stack stack = {norm};
    baton_shape input = data->input;
    if (input.rank == 3 && bt_min(input.dims[1], input.dims[2]) >= LAST_SIDE) {
        stack_add_linear(&stack, add_convolutions(&stack, input), HIDDEN);
    } else {
        if (input.rank > 1) stack_add(&stack, baton_nn_flatten());
        stack_add_linear(&stack, value_count(input), HIDDEN);
        stack_add(&stack, baton_nn_relu());
        stack_add_linear(&stack, HIDDEN, HIDDEN);
    }
    stack_add(&stack, baton_nn_relu());
    stack_add(&stack, baton_nn_linear(HIDDEN, output_count(data), NULL));
    return stack_finish(&stack);
}

int check_network_fits(const baton_layer *net, const baton_model_info *data) {
    if (bt_ends_in_softmax(net))
        return baton_fail(BATON_ERROR_ARGUMENT, "remove the last Softmax; training and prediction apply their own");
    baton_tape *tape = bt_evaluation_tape();
    baton_tensor *x = baton_tensor_zeros(batch_of(data->input));
    baton_tensor *y = baton_tape_begin(tape, BATON_EVAL) ? NULL : baton_forward(tape, net, x);
    int status = y ? 0 : (int)baton_error_code();
    if (y && !bt_shape_equal(baton_tensor_shape(y), BATON_SHAPE(1, output_count(data))))
        status =
            baton_fail(BATON_ERROR_SHAPE,
                       "expected an output of shape [1, %" PRId64 "] for one example, a value for each %s, got %s",
                       output_count(data), data->regression ? "target" : "class", BT_SHAPE_TEXT(baton_tensor_shape(y)));
    baton_tape_free(tape);
    baton_tensor_free(x);
    return status;
}

static int note_norm(const char *path, baton_layer *layer, void *context) {
    (void)path;
    const char *type = baton_layer_type_name(layer);
    norm_kind *norm = context;
    if (!strcmp(type, "GroupNorm")) *norm = NORM_GROUP;
    if (!strcmp(type, "LayerNorm")) *norm = NORM_LAYER;
    if (strstr(type, "BatchNorm")) *norm = NORM_BATCH;
    return 0;
}

norm_kind norm_of(const baton_layer *net) {
    norm_kind norm = NORM_NONE;
    baton_each_layer(net, note_norm, &norm);
    return norm;
}
