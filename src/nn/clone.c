/* Deep copies of networks of built-in layers. */
#include "nn/kinds.h"

#include "base/error.h"

const baton_layer *bt_find_custom(const baton_layer *net) {
    const baton_layer *found = net->kind->is.custom ? net : NULL;
    for (int64_t i = 0; !found && i < net->child_count; i++) found = bt_find_custom(net->children[i]);
    return found;
}

static baton_tensor *copy_of_own(const bt_plan *plan, void *original) {
    return baton_tensor_clone(bt_layer_own_tensor(original, plan->name));
}

baton_layer *bt_layer_clone(const baton_layer *net) {
    if (!net) return BT_PASS_NULL();
    if (net->kind->is.custom) {
        baton_fail(BATON_ERROR_ARGUMENT, "expected a built-in layer, got one of your own");
        return bt_null_for(bt_fail_at_layer(net));
    }
    baton_layer *copy = bt_leaf_from(net->kind, &net->settings, copy_of_own, (void *)net);
    for (int64_t i = 0; copy && i < net->child_count; i++)
        copy = bt_layer_add_child(copy, net->children[i]->name, bt_layer_clone(net->children[i]));
    if (copy && net->name) copy = baton_named(net->name, copy);
    if (!baton_layer_set_info(copy, net->info)) return copy;
    baton_layer_free(copy);
    return NULL;
}
