/* A tape's life: passes begin, and what they made is dropped. */
#include "autograd/tape.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/random.h"

#include <stdlib.h>

/* Weights stay packed while a tape takes turns among this many models. */
enum { CACHE_PASSES = 16 };

int bt_list_add(bt_tensor_list *list, baton_tensor *tensor) {
    if (bt_reserve(&list->items, &list->capacity, list->count + 1, sizeof(baton_tensor *))) return BATON_ERROR_MEMORY;
    list->items[list->count++] = bt_tensor_retain(tensor);
    return 0;
}

void bt_list_truncate(bt_tensor_list *list, int64_t count) {
    while (list->count > count) bt_tensor_release(list->items[--list->count]);
}

void bt_node_release_values(bt_node *node) {
    while (node->kept_count) bt_storage_release(node->kept[--node->kept_count].storage);
}

void bt_release_unseen(baton_tensor *tensor) {
    if (!tensor || !tensor->tape || tensor->seen) return;
    bt_storage_release(tensor->storage);
    tensor->storage = NULL;
}

baton_tape *baton_tape_new(void) { return bt_tape_new(bt_random_next()); }

baton_tape *bt_tape_new(uint64_t seed) {
    baton_tape *tape = baton_isa() ? bt_calloc(1, sizeof *tape) : NULL;
    if (!tape) return NULL;
    tape->stream.seed = seed;
    bt_blocks_open();
    return tape;
}

static void drop_pass(baton_tape *tape) {
    while (tape->last_node) {
        bt_node *node = tape->last_node;
        tape->last_node = node->previous;
        bt_node_release_values(node);
        for (int64_t i = 0; i < node->input_count; i++) bt_tensor_release(node->inputs[i].tensor);
        bt_block_give(node);
    }
    while (tape->watch_count) {
        bt_watch *watch = &tape->watches[--tape->watch_count];
        bt_tensor_release(watch->input);
        bt_tensor_release(watch->output);
    }
    bt_index_clear(&tape->watch_index);
    bt_index_clear(&tape->deferred_index);
    bt_list_truncate(&tape->deferred, 0);
    bt_list_truncate(&tape->tensors, 0);
}

void bt_forget_settled_leaves(baton_tape *tape) {
    bt_tensor_list *leaves = &tape->leaves;
    int64_t kept = 0;
    for (int64_t i = 0; i < leaves->count; i++) {
        baton_tensor *leaf = leaves->items[i];
        if (leaf->grad && leaf->references > 1) leaves->items[kept++] = leaf;
        else bt_tensor_release(leaf);
    }
    leaves->count = kept;
}

void baton_tape_free(baton_tape *tape) {
    if (!tape) return;
    drop_pass(tape);
    bt_list_truncate(&tape->leaves, 0);
    bt_cache_evict(tape, INT64_MAX);
    free(tape->tensors.items);
    free(tape->leaves.items);
    free(tape->deferred.items);
    free(tape->watches);
    free(tape->cache);
    free(tape->deferred_index.slots);
    free(tape->watch_index.slots);
    free(tape->cache_index.slots);
    free(tape);
    bt_blocks_close();
}

int baton_tape_begin(baton_tape *tape, baton_mode mode) {
    if (!tape) return BT_GOT_NULL();
    if (tape->forward_depth || (unsigned)mode > BATON_EVAL) {
        tape->failed = true;
        if (tape->forward_depth) return baton_fail(BATON_ERROR_STATE, "a pass cannot begin inside a layer's forward");
        return baton_fail(BATON_ERROR_ARGUMENT, "baton_tape_begin: %d is not a mode", (int)mode);
    }
    drop_pass(tape);
    bt_forget_settled_leaves(tape);
    bt_cache_evict(tape, ++tape->passes - CACHE_PASSES);
    tape->mode = mode;
    tape->stream.step += mode == BATON_TRAIN;
    tape->random_ops = 0;
    tape->failed = tape->failure_placed = tape->backward_done = false;
    return 0;
}

baton_mode baton_tape_mode(const baton_tape *tape) { return tape ? tape->mode : (BT_GOT_NULL(), BATON_EVAL); }

int baton_tape_set_options(baton_tape *tape, const baton_tape_options *options) {
    if (!tape) return BT_GOT_NULL();
    tape->options = options ? *options : (baton_tape_options){0};
    tape->options.no_fusion |= tape->options.keep_all;
    return 0;
}

baton_stream baton_tape_stream(const baton_tape *tape) {
    return tape ? tape->stream : (BT_GOT_NULL(), (baton_stream){0});
}

int baton_tape_set_stream(baton_tape *tape, baton_stream stream) {
    if (!tape) return BT_GOT_NULL();
    if (stream.step < 0 || stream.step > INT64_MAX / 2 || stream.first_example < 0 ||
        stream.first_example > BATON_MAX_ELEMENTS)
        return baton_fail(BATON_ERROR_ARGUMENT, "baton_tape_set_stream: the step or first example is out of range");
    tape->stream = stream;
    return 0;
}
