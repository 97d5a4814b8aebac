#include "nn/forward.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

baton_tensor *bt_run_sequential(baton_tape *tape, const baton_layer *self, baton_tensor *x, bt_tail *join) {
    baton_tensor *current = x;
    for (bt_queue queue = {self->children, self->child_count, join}; current && queue.count;) {
        baton_tensor *next = bt_run_next(tape, &queue, current);
        if (current != x && current != next && current->tape == tape) bt_release_unseen(current);
        current = next;
    }
    return current;
}

static baton_tensor *sequential_forward(baton_tape *tape, const baton_layer *self, baton_tensor *x) {
    return bt_run_sequential(tape, self, x, NULL);
}

const bt_layer_kind bt_sequential_kind = {
    .name = "Sequential",
    .forward = sequential_forward,
    .is = {.sequence = true, .features = bt_any_features, .per_example = bt_always_per_example},
};

static int compare_names(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static int check_names_differ(const baton_layer *self) {
    char **names = bt_calloc(self->child_count, sizeof *names);
    if (!names) return BATON_ERROR_MEMORY;
    for (int64_t i = 0; i < self->child_count; i++) names[i] = self->children[i]->name;
    qsort(names, (size_t)self->child_count, sizeof *names, compare_names);
    int status = 0;
    for (int64_t i = 1; !status && i < self->child_count; i++)
        if (!strcmp(names[i - 1], names[i]))
            status = baton_fail(BATON_ERROR_ARGUMENT, "Sequential: two layers are named \"%s\"", names[i]);
    free(names);
    return status;
}

baton_layer *baton_nn_sequential(baton_layer *const *layers, int64_t count) {
    if (count < 0)
        return BT_FAIL_NULL(BATON_ERROR_ARGUMENT, "Sequential: expected a count of 0 or more, got %" PRId64, count);
    if (count && !layers) return BT_PASS_NULL();
    baton_layer *self = bt_layer_new(&bt_sequential_kind, NULL);
    int status = self ? 0 : BATON_ERROR_MEMORY;
    for (int64_t i = 0; !status && i < count; i++) {
        char index[24];
        snprintf(index, sizeof index, "%" PRId64, i);
        status = bt_layer_adopt(self, layers[i] && layers[i]->name ? layers[i]->name : index, layers[i]);
    }
    if (!status && !check_names_differ(self)) return self;
    bt_layer_free_with(self, layers, count);
    return NULL;
}
