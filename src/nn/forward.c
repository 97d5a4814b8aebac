/* Running a layer: watches, fusion, the place in a message, and letting go of intermediates. */
#include "nn/forward.h"

static void place_failure(baton_tape *tape, const baton_layer *layer) {
    tape->failed = true;
    if (tape->failure_placed) return; /* the innermost layer has named itself */
    tape->failure_placed = true;
    if (!layer->kind->is.custom) bt_error_drop_place();
    bt_fail_at_layer(layer);
}

baton_tensor *bt_run_next(baton_tape *tape, bt_queue *queue, baton_tensor *x) {
    const baton_layer *layer = *queue->layers;
    if (tape->slicing == BT_IN_SLICES && !bt_is_per_example(layer, x->shape.rank)) return bt_ask_for_whole_batch(tape);
    int64_t first_made = tape->tensors.count;
    baton_tensor *y = NULL;
    int64_t done = bt_run_fused(tape, queue, x, &y);
    if (!done) {
        x = bt_watch_tensor(tape, layer, x, false);
        y = bt_watch_tensor(tape, layer, x ? layer->kind->forward(tape, layer, x) : NULL, true);
        done = 1;
    }
    queue->layers += done;
    queue->count -= done;
    if (!y || tape->failed) return place_failure(tape, layer), NULL;
    for (int64_t i = first_made; i < tape->tensors.count; i++)
        if (tape->tensors.items[i] != y) bt_release_unseen(tape->tensors.items[i]);
    return y;
}

baton_tensor *bt_run_layer(baton_tape *tape, const baton_layer *layer, baton_tensor *x) {
    return bt_run_next(tape, &(bt_queue){(baton_layer *const *)&layer, 1, NULL}, x);
}

baton_tensor *baton_forward(baton_tape *tape, const baton_layer *layer, baton_tensor *x) {
    /* x is checked here too, since it may reach the tape through a watch or a shortcut, past any op's check. */
    if (!bt_op_begin(tape, __func__, &x, bt_needs_grad(x))) return NULL;
    if (!layer || !x) return tape->failed = true, BT_GOT_NULL(), NULL;
    if (x->tape == tape) x->seen = true;
    baton_tensor *y = NULL;
    tape->forward_depth++;
    if (!bt_run_in_slices(tape, layer, x, &y)) y = bt_run_layer(tape, layer, x);
    tape->forward_depth--;
    bt_commit_deferred(tape);
    if (y && y->tape == tape) y->seen = true;
    return y;
}
