/* Backpropagation: the loop over the tape, and how gradients add up. */
#include "autograd/op.h"

#include "kernels/copy.h"

#include <string.h>

static void set_grad(baton_tensor *tensor, baton_tensor *grad) {
    bt_tensor_release(tensor->grad);
    tensor->grad = grad;
    if (grad) grad->lent = true;
}

float *bt_grad_target(baton_tensor *x, bool *add) {
    *add = x->grad != NULL;
    if (x->grad && x->grad->storage->references == 1) {
        bt_mark_written(x->grad);
        return bt_floats(x->grad);
    }
    baton_tensor *own = x->grad ? baton_tensor_clone(x->grad) : bt_tensor_new(x->shape, BT_FLOAT32, x->layout);
    if (!own) return NULL;
    if (x->grad) { /* a caller may hold the header, so only the shared storage is swapped out */
        bt_storage *shared = x->grad->storage;
        x->grad->storage = own->storage;
        own->storage = shared;
        bt_tensor_release(own);
    } else {
        set_grad(x, own);
    }
    return bt_floats(x->grad);
}

float *bt_grad_sum(baton_tensor *x) {
    bool add;
    float *dx = bt_grad_target(x, &add);
    if (dx && !add) memset(dx, 0, (size_t)bt_byte_count(x));
    return dx;
}

int bt_grad_pass(baton_tensor *x, baton_tensor *gradient) {
    if (!bt_needs_grad(x)) return 0;
    if (!x->grad && !x->keeps_grad) { /* a kept gradient may be changed in place later, so it shares with nobody */
        set_grad(x, bt_tensor_on(gradient->storage, x->shape, BT_FLOAT32, x->layout));
        return x->grad ? 0 : BATON_ERROR_MEMORY;
    }
    bool add;
    float *dx = bt_grad_target(x, &add);
    if (!dx) return BATON_ERROR_MEMORY;
    if (add) bt_add(dx, bt_floats(gradient), dx, x->size);
    else bt_copy(bt_floats(gradient), dx, x->size);
    return 0;
}

int bt_grad_from_rows(baton_tensor *bias, const baton_tensor *dy) {
    if (!bt_needs_grad(bias)) return 0;
    bool add;
    float *dbias = bt_grad_target(bias, &add);
    if (!dbias) return BATON_ERROR_MEMORY;
    return bias->size ? bt_sum_rows(bt_floats(dy), dy->size / bias->size, bias->size, dbias, add) : 0;
}

static bool has_changed(const baton_tensor *tensor, uint64_t version) {
    return tensor && tensor->storage && tensor->storage->version != version;
}

static bool was_overwritten(const bt_node *node) {
    if (has_changed(node->output, node->output_version)) return true;
    for (int64_t i = 0; i < node->input_count; i++)
        if (has_changed(node->inputs[i].tensor, node->inputs[i].version)) return true;
    for (int64_t i = 0; i < node->kept_count; i++)
        if (node->kept[i].storage->version != node->kept[i].version) return true;
    return false;
}

/* Notes a leaf that is about to get its first gradient, so that a failure can discard it. */
static int note_leaf(baton_tape *tape, baton_tensor *tensor) {
    return bt_needs_grad(tensor) && !tensor->tape && !tensor->grad ? bt_list_add(&tape->leaves, tensor) : 0;
}

/* A gradient goes to the inputs that needed one when the op ran, and still do. The op has kept nothing for one that
 * was unfrozen or has asked since, so that one seems not to need it while the op's backward runs. */
static int pass_to_inputs(baton_tape *tape, bt_node *node) {
    bt_node_input *first = node->inputs, *end = first + node->input_count;
    bool flows = false;
    int status = 0;
    for (bt_node_input *input = first; input < end; input++) {
        input->late = !input->needed_grad && bt_needs_grad(input->tensor);
        if (input->late) input->tensor->needs_grad = false;
        flows |= bt_needs_grad(input->tensor);
        if (!status) status = note_leaf(tape, input->tensor);
    }
    if (flows && !status) status = node->backward(node->state, node->output->grad);
    for (bt_node_input *input = first; input < end; input++)
        if (input->late) input->tensor->needs_grad = true;
    return status;
}

static int run_node(baton_tape *tape, bt_node *node) {
    baton_tensor *y = node->output;
    if (was_overwritten(node))
        return baton_fail(BATON_ERROR_STATE, "a tensor that it used or made was written between forward and backward");
    y->grad->seen = y->keeps_grad;
    int status = pass_to_inputs(tape, node);
    if (!y->keeps_grad) set_grad(y, NULL);
    return status;
}

static int check_loss(const baton_tape *tape, const baton_tensor *loss) {
    const char *fault = NULL;
    if (tape->mode == BATON_EVAL) fault = "BATON_EVAL records nothing; use BATON_EVAL_GRAD or BATON_TRAIN";
    else if (tape->forward_depth) fault = "it cannot run inside a layer's forward";
    else if (tape->backward_done) fault = "this pass has had its backward; add the losses up, or begin another pass";
    else if (loss->tape && loss->tape != tape) fault = "the loss was made on another tape";
    else if (!loss->needs_grad) fault = "the loss depends on no parameter and on no tensor that requires a gradient";
    if (fault) return baton_fail(BATON_ERROR_STATE, "backward: %s", fault);
    if (loss->size == 1) return 0;
    return baton_fail(BATON_ERROR_SHAPE, "backward: expected a loss of one element, got shape %s",
                      BT_SHAPE_TEXT(loss->shape));
}

static int backpropagate(baton_tape *tape, baton_tensor *loss) {
    int status = check_loss(tape, loss);
    if (status) return status;
    tape->backward_done = true;
    bt_forget_settled_leaves(tape); /* one that was cleared during this pass would be noted twice */
    float *seed = note_leaf(tape, loss) ? NULL : bt_grad_sum(loss);
    if (!seed) return BATON_ERROR_MEMORY;
    *seed += 1; /* d loss / d loss */
    for (bt_node *node = tape->last_node; node; node = node->previous) {
        if (node->backward && node->output->grad && run_node(tape, node))
            return bt_error_prefix("backward of %s", node->op);
        bt_node_release_values(node);
    }
    return 0;
}

int baton_backward(baton_tape *tape, baton_tensor *loss) {
    if (!tape) return BT_GOT_NULL();
    int status = !loss || tape->failed ? BT_GOT_NULL() : backpropagate(tape, loss);
    if (!status) return 0;
    for (int64_t i = 0; i < tape->leaves.count; i++) set_grad(tape->leaves.items[i], NULL);
    for (bt_node *node = tape->last_node; node; node = node->previous) {
        set_grad(node->output, NULL);
        for (int64_t i = 0; i < node->input_count; i++)
            if (bt_needs_grad(node->inputs[i].tensor)) set_grad(node->inputs[i].tensor, NULL);
    }
    return status;
}

baton_tensor *baton_require_grad(baton_tensor *tensor) {
    if (!tensor) return BT_PASS_NULL();
    if (tensor->dtype != BT_FLOAT32) return BT_FAIL_NULL(BATON_ERROR_ARGUMENT, "integer labels have no gradient");
    tensor->needs_grad = tensor->keeps_grad = true;
    return tensor;
}

baton_tensor *baton_grad(const baton_tensor *tensor) {
    if (!tensor) return BT_PASS_NULL();
    if (tensor->grad) return tensor->grad;
    return BT_FAIL_NULL(BATON_ERROR_STATE, "this tensor has no gradient: %s",
                        tensor->keeps_grad && tensor->needs_grad
                            ? "no backward has reached it since it was asked for or cleared"
                            : "ask for one with baton_require_grad");
}

int baton_clear_grad(baton_tensor *tensor) {
    if (!tensor) return BT_GOT_NULL();
    set_grad(tensor, NULL);
    return 0;
}
