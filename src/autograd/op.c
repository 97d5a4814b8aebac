/* The forward half of autograd/op.h: checks, results and recording. */
#include "autograd/op.h"

#include "base/numbers.h"

#include <string.h>

enum { SPARE_KEEPS = 3 };

void *bt_op_fail(baton_tape *tape, baton_status code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bt_fail_at(tape->op, code, format, arguments);
    va_end(arguments);
    tape->failed = true;
    return NULL;
}

void *bt_op_abandon(baton_tape *tape) { return bt_op_fail(tape, baton_error_code(), "%s", baton_error()); }

static bool is_usable(baton_tape *tape, const baton_tensor *input) {
    if (input->dtype != BT_FLOAT32) bt_op_fail(tape, BATON_ERROR_ARGUMENT, "expected floats, got integer labels");
    else if (input->needs_grad && input->tape && input->tape != tape && tape->mode != BATON_EVAL)
        bt_op_fail(tape, BATON_ERROR_STATE, "an input was recorded on another tape; pass a baton_tensor_clone of it");
    return !tape->failed;
}

bool bt_op_begin(baton_tape *tape, const char *op, baton_tensor *const *inputs, int64_t count) {
    if (!tape || tape->failed) return bt_fail_on_null(op), false;
    tape->op = op;
    for (int64_t i = 0; i < count; i++) {
        if (!inputs[i]) return tape->failed = true, bt_fail_on_null(op), false;
        if (!is_usable(tape, inputs[i])) return false;
    }
    if (!tape->passes) bt_op_fail(tape, BATON_ERROR_STATE, "no pass has begun; call baton_tape_begin first");
    return !tape->failed;
}

bool bt_op_optional(baton_tape *tape, const char *role, baton_tensor *tensor, baton_shape shape) {
    if (tensor && is_usable(tape, tensor) && !bt_shape_equal(tensor->shape, shape))
        bt_op_fail(tape, BATON_ERROR_SHAPE, "expected %s of shape %s, got %s", role, BT_SHAPE_TEXT(shape),
                   BT_SHAPE_TEXT(tensor->shape));
    return !tape->failed;
}

baton_tensor *bt_output_adopt(baton_tape *tape, baton_tensor *tensor) {
    bool listed = tensor && !bt_list_add(&tape->tensors, tensor);
    bt_tensor_release(tensor);
    if (!listed) return bt_op_abandon(tape);
    tensor->tape = tape;
    tensor->lent = true;
    return tensor;
}

baton_tensor *bt_output(baton_tape *tape, baton_shape shape, bt_layout layout) {
    return bt_output_adopt(tape, bt_tensor_new(shape, BT_FLOAT32, layout));
}

baton_tensor *bt_output_view(baton_tape *tape, baton_tensor *x, baton_shape shape, bt_layout layout) {
    return bt_output_adopt(tape, bt_tensor_on(x->storage, shape, x->dtype, layout));
}

baton_tensor *bt_scratch(baton_tape *tape, int64_t bytes) {
    return bt_output(tape, BATON_SHAPE(bt_divide_up(bytes, sizeof(float))), BT_ROW_MAJOR);
}

void *bt_record(baton_tape *tape, baton_tensor *y, bt_backward *backward, size_t state_size,
                baton_tensor *const *inputs, int64_t count) {
    bool gradient_flows = false;
    for (int64_t i = 0; i < count; i++) gradient_flows |= bt_needs_grad(inputs[i]);
    if (!(gradient_flows || tape->options.keep_all) || tape->mode == BATON_EVAL || tape->failed) return NULL;

    /* One block: the node, its state, its inputs, and room for what it keeps. */
    int64_t state_room = bt_round_up((int64_t)state_size, sizeof(max_align_t));
    bt_node *node = bt_block_take((int64_t)sizeof *node + state_room + count * (int64_t)sizeof(bt_node_input) +
                                  (count + SPARE_KEEPS) * (int64_t)sizeof(bt_kept));
    if (!node) return bt_op_abandon(tape);
    *node = (bt_node){.previous = tape->last_node, .op = tape->op, .output = y, .output_version = y->storage->version};
    node->inputs = (bt_node_input *)(node->state + state_room);
    node->input_count = count;
    node->kept = (bt_kept *)(node->inputs + count);
    for (int64_t i = 0; i < count; i++)
        node->inputs[i] = (bt_node_input){bt_tensor_retain(inputs[i]), inputs[i] ? inputs[i]->storage->version : 0,
                                          bt_needs_grad(inputs[i])};
    tape->last_node = node;
    if (tape->options.keep_all) y->seen = y->keeps_grad = true;
    for (int64_t i = 0; tape->options.keep_all && i < count; i++)
        if (inputs[i] && inputs[i]->tape == tape) inputs[i]->seen = true;
    if (!gradient_flows) return NULL;
    node->backward = backward;
    y->needs_grad = true;
    return memset(node->state, 0, state_size);
}

const void *bt_keep(baton_tape *tape, baton_tensor *tensor) {
    bt_node *node = tape->last_node;
    if (tensor)
        node->kept[node->kept_count++] = (bt_kept){bt_storage_retain(tensor->storage), tensor->storage->version};
    return bt_bytes(tensor);
}
