#include "nn/forward.h"

#include "base/error.h"

#include <baton/ops.h>

baton_tensor *bt_run_residual(baton_tape *tape, const baton_layer *self, baton_tensor *x, bt_activation after) {
    const baton_layer *body = self->children[0];
    /* The shortcut goes first, so that the body's last op can add it. */
    bt_tail join = {bt_run_layer(tape, self->children[1], x), after};
    if (!join.addend) return NULL;
    bool opens_body = body->kind->is.sequence && !bt_watch_of(tape, body);
    baton_tensor *y = opens_body ? bt_run_sequential(tape, body, x, &join) : bt_run_layer(tape, body, x);
    /* Between unequal ranks, the sum broadcasts the batch axis against another one, and a slice would give another
     * result. */
    if (y && join.addend && y->shape.rank != join.addend->shape.rank && tape->slicing == BT_IN_SLICES)
        return bt_ask_for_whole_batch(tape);
    return y && join.addend ? bt_activation_op(tape, baton_add(tape, y, join.addend), after) : y;
}

static baton_tensor *residual_forward(baton_tape *tape, const baton_layer *self, baton_tensor *x) {
    return bt_run_residual(tape, self, x, (bt_activation){BT_IDENTITY});
}

const bt_layer_kind bt_residual_kind = {
    .name = "Residual",
    .forward = residual_forward,
    .is = {.residual = true, .per_example = bt_always_per_example},
};

baton_layer *baton_nn_residual(baton_layer *body, baton_layer *shortcut) {
    if (!body || !shortcut) BT_GOT_NULL();
    baton_layer *self = bt_layer_new(&bt_residual_kind, NULL);
    if (self && !bt_layer_adopt(self, "body", body) && !bt_layer_adopt(self, "shortcut", shortcut)) return self;
    bt_layer_free_with(self, (baton_layer *[]){body, shortcut}, 2);
    return NULL;
}
