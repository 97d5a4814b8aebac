/* Evaluating a large batch a slice at a time: memory stays small, and a slice's activations stay in the cache. */
#include "nn/forward.h"

#include "base/numbers.h"
#include "base/parallel.h"
#include "kernels/copy.h"

#include <inttypes.h>
#include <string.h>

enum { SLICE_PIXELS = 1 << 15, MAX_SLICE = 1024 };

/* Built-in layers answer as the first slice passes, since that can depend on the rank of their input. */
static bool own_layers_allow(const baton_layer *layer) {
    if (layer->kind->is.custom) return layer->custom.per_example;
    for (int64_t i = 0; i < layer->child_count; i++)
        if (!own_layers_allow(layer->children[i])) return false;
    return true;
}

baton_tensor *bt_ask_for_whole_batch(baton_tape *tape) {
    tape->slicing = BT_NEEDS_WHOLE_BATCH;
    tape->failure_placed = true;
    return NULL;
}

static baton_tensor *slice_of(baton_tape *tape, const baton_tensor *x, int64_t first, int64_t count) {
    baton_shape shape = x->shape;
    shape.dims[0] = count;
    baton_tensor *slice = bt_output(tape, shape, x->layout);
    if (slice) bt_copy(bt_floats(x) + first * (slice->size / count), bt_floats(slice), slice->size);
    return slice;
}

/* A message should give the shape that the caller's batch would have had. */
static void speak_of_whole_batch(int64_t slice, int64_t batch) {
    char sliced[40];
    int length = snprintf(sliced, sizeof sliced, "got shape [%" PRId64, slice);
    const char *message = baton_error(), *at = strstr(message, sliced);
    if (at && (at[length] == ',' || at[length] == ']'))
        baton_fail(baton_error_code(), "%.*sgot shape [%" PRId64 "%s", (int)(at - message), message, batch,
                   at + length);
}

/* Copies a slice's result into the whole one, which the first slice makes. False if it does not fit there. */
static bool collect(baton_tape *tape, baton_tensor **whole, const baton_tensor *part, int64_t first, int64_t count,
                    int64_t batch) {
    baton_shape shape = part->shape;
    if (shape.rank == 0 || shape.dims[0] != count || part->dtype != BT_FLOAT32) return false;
    shape.dims[0] = batch;
    if (!*whole && !(*whole = bt_tensor_new(shape, BT_FLOAT32, part->layout))) return bt_op_abandon(tape), true;
    if (!bt_shape_equal(shape, (*whole)->shape) || !bt_has_layout(part, (*whole)->layout)) return false;
    bt_copy(bt_floats(part), bt_floats(*whole) + first * (part->size / count), part->size);
    return true;
}

bool bt_run_in_slices(baton_tape *tape, const baton_layer *layer, baton_tensor *x, baton_tensor **y) {
    if (tape->mode != BATON_EVAL || tape->slicing || tape->watch_count || !layer->child_count || x->shape.rank < 2 ||
        !x->size || x->dtype != BT_FLOAT32)
        return false;
    int64_t batch = x->shape.dims[0], first_made = tape->tensors.count;
    int64_t size = bt_task_count(SLICE_PIXELS, bt_shape_product(&x->shape, 2, x->shape.rank), MAX_SLICE);
    if (batch <= size || !own_layers_allow(layer)) return false;

    baton_tensor *whole = NULL;
    tape->slicing = BT_IN_SLICES;
    for (int64_t first = 0; first < batch && tape->slicing == BT_IN_SLICES && !tape->failed; first += size) {
        int64_t count = bt_min(size, batch - first);
        baton_tensor *slice = slice_of(tape, x, first, count), *part = slice ? bt_run_layer(tape, layer, slice) : NULL;
        if (part && !collect(tape, &whole, part, first, count, batch)) tape->slicing = BT_NEEDS_WHOLE_BATCH;
        if (!part && tape->slicing == BT_IN_SLICES) speak_of_whole_batch(count, batch);
        bt_list_truncate(&tape->tensors, first_made);
    }
    bool done = tape->slicing == BT_IN_SLICES;
    tape->slicing = BT_WHOLE_BATCH;
    if (!done) tape->failed = tape->failure_placed = false;
    if (done && !tape->failed) *y = bt_output_adopt(tape, whole);
    else bt_tensor_release(whole);
    return done;
}
