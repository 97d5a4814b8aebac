/* Loading a state dict into a network. All values are read and checked before the first is written. */
#include "io/model/model.h"

#include "base/error.h"
#include "base/memory.h"
#include "io/model/state_dict.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    baton_tensor *target, *values;
} update;

typedef struct {
    bt_state_dict dict;
    baton_weights_options options;
    update *updates;
    int64_t count, capacity;
} loading;

static int stage(const char *path, baton_tensor *tensor, bool is_parameter, void *context) {
    (void)is_parameter;
    loading *l = context;
    const bt_stored *stored = bt_state_dict_find(&l->dict, path);
    if (!stored && (l->options.partial || bt_is_optional(path))) return 0;
    if (stored && l->options.partial && !bt_stored_fits(stored, tensor->shape)) {
        l->dict.taken[stored - l->dict.file->tensors] = true; /* so that it is not reported again, as extra */
        return 0;
    }
    if (bt_reserve(&l->updates, &l->capacity, l->count + 1, sizeof *l->updates)) return BATON_ERROR_MEMORY;
    baton_tensor *values = bt_state_dict_take(&l->dict, path, tensor->shape, tensor->dtype);
    if (!values) return (int)baton_error_code();
    l->updates[l->count++] = (update){tensor, values};
    return 0;
}

static int check_complete(const loading *l) {
    if (!l->options.partial) return bt_state_dict_check_no_extra(&l->dict);
    if (l->count) return 0;
    return baton_fail(BATON_ERROR_FORMAT,
                      "no tensor fits the network in name and shape; the file's first is \"%.200s\"",
                      l->dict.file->count ? l->dict.file->tensors[0].name : "");
}

static int report_if_left_out(const char *path, baton_tensor *tensor, bool is_parameter, void *context) {
    (void)is_parameter;
    const loading *l = context;
    const bt_stored *stored = bt_state_dict_find(&l->dict, path);
    if (stored ? bt_stored_fits(stored, tensor->shape) : bt_is_optional(path)) return 0;
    char reason[2 * BT_SHAPE_TEXT_SIZE + 64] = "not in the file";
    if (stored)
        snprintf(reason, sizeof reason, "%s in the file, but %s in the network", BT_SHAPE_TEXT(stored->shape),
                 BT_SHAPE_TEXT(tensor->shape));
    l->options.left_out(path, reason, l->options.context);
    return 0;
}

static void report_left_out(loading *l, const baton_layer *net) {
    baton_each_tensor(net, report_if_left_out, l);
    for (int64_t i = 0; i < l->dict.file->count; i++)
        if (bt_state_dict_is_extra(&l->dict, i))
            l->options.left_out(l->dict.file->tensors[i].name, "not in the network", l->options.context);
}

int bt_read_weights(const bt_safetensors *file, baton_layer *net, const baton_weights_options *options) {
    if (!file || !net) return BT_GOT_NULL();
    loading l = {.options = options ? *options : (baton_weights_options){0}};
    int status = bt_check_format(file);
    if (!status) status = bt_state_dict_open(&l.dict, file);
    if (!status) status = baton_each_tensor(net, stage, &l);
    if (!status) status = check_complete(&l);
    if (!status && !l.options.partial) status = bt_read_notes(file, net); /* the last thing that can fail */
    for (int64_t i = 0; i < l.count; i++) {
        update u = l.updates[i];
        if (!status) {
            memcpy(bt_bytes(u.target), bt_bytes(u.values), (size_t)bt_byte_count(u.values));
            bt_mark_written(u.target);
        }
        bt_tensor_release(u.values);
    }
    if (!status && l.options.left_out) report_left_out(&l, net);
    free(l.updates);
    free(l.dict.taken);
    return status;
}

int baton_load_weights(baton_layer *net, const char *path, const baton_weights_options *options) {
    if (!net || !path) return BT_GOT_NULL();
    bt_safetensors *file = bt_safetensors_open(path);
    if (!file) return (int)baton_error_code();
    int status = bt_read_weights(file, net, options) ? bt_error_prefix("%s", path) : 0;
    bt_safetensors_free(file);
    return status;
}
