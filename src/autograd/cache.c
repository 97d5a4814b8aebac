/* Packed weights live on the tape, not in the model, so that threads can share a model without locks. */
#include "autograd/op.h"

#include "base/memory.h"
#include "base/random.h"

float **bt_cache_slot(baton_tape *tape, const baton_tensor *source, const void *recipe, int64_t variant) {
    const bt_storage *storage = source->storage;
    uint64_t key = bt_random_at(bt_random_at((uintptr_t)recipe, (uint64_t)variant), storage->id);
    int64_t i = bt_index_find(&tape->cache_index, key);
    if (i < 0) {
        i = tape->cache_count;
        if (bt_reserve(&tape->cache, &tape->cache_capacity, i + 1, sizeof *tape->cache) ||
            bt_index_add(&tape->cache_index, key, i))
            return bt_op_abandon(tape);
        tape->cache[tape->cache_count++] = (bt_cached){0};
    }
    bt_cached *entry = &tape->cache[i];
    if (entry->storage_id != storage->id || entry->version != storage->version || entry->recipe != recipe ||
        entry->variant != variant) {
        bt_block_give(entry->values);
        *entry = (bt_cached){key, storage->id, storage->version, recipe, variant};
    }
    entry->last_pass = tape->passes;
    return &entry->values;
}

void bt_cache_evict(baton_tape *tape, int64_t oldest_pass) {
    int64_t kept = 0;
    for (int64_t i = 0; i < tape->cache_count; i++) {
        if (tape->cache[i].last_pass >= oldest_pass) tape->cache[kept++] = tape->cache[i];
        else bt_block_give(tape->cache[i].values);
    }
    if (kept == tape->cache_count) return;
    tape->cache_count = kept;
    bt_index_clear(&tape->cache_index);
    for (int64_t i = 0; i < kept; i++) bt_index_add(&tape->cache_index, tape->cache[i].key, i);
}
