#include "io/model/state_dict.h"

#include "base/error.h"
#include "base/memory.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_PREFIX = 64 };

static bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }
static bool is_training_state(const char *name) { return starts_with(name, "baton."); }

static bool last_name_is(const char *path, const char *name) {
    const char *dot = strrchr(path, '.');
    return !strcmp(dot ? dot + 1 : path, name);
}

/* Lengthens the prefix by `wrapper` if that comes next in every name. */
static bool extend_prefix(bt_state_dict *dict, const char *wrapper) {
    const char *example = NULL;
    for (int64_t i = 0; i < dict->file->count; i++) {
        const char *name = dict->file->tensors[i].name;
        if (is_training_state(name)) continue;
        if (!starts_with(name + dict->prefix_length, wrapper)) return false;
        example = name;
    }
    if (!example || dict->prefix_length + (int)strlen(wrapper) > MAX_PREFIX) return false;
    dict->prefix = example;
    dict->prefix_length += (int)strlen(wrapper);
    return true;
}

int bt_state_dict_open(bt_state_dict *dict, const bt_safetensors *file) {
    *dict = (bt_state_dict){file, "", 0, bt_calloc(file->count, sizeof(bool))};
    while (extend_prefix(dict, "module.") || extend_prefix(dict, "_orig_mod.")) {
    } /* DataParallel, torch.compile */
    return dict->taken ? 0 : BATON_ERROR_MEMORY;
}

const bt_stored *bt_state_dict_find(const bt_state_dict *dict, const char *path) {
    char name[MAX_PREFIX + BT_PATH_SIZE];
    snprintf(name, sizeof name, "%.*s%s", dict->prefix_length, dict->prefix, path);
    const bt_stored *stored = bt_safetensors_find(dict->file, name);
    return stored ? stored : bt_safetensors_find(dict->file, path); /* the network may have a "module" of its own */
}

bool bt_is_optional(const char *path) { return last_name_is(path, "num_batches_tracked"); }

int bt_check_variance(const char *path, const baton_tensor *tensor) {
    if (tensor->dtype != BT_FLOAT32 || !last_name_is(path, "running_var")) return 0;
    for (int64_t i = 0; i < tensor->size; i++)
        if (bt_floats(tensor)[i] < 0)
            return baton_fail(BATON_ERROR_NUMERIC, "tensor \"%.200s\": a negative variance, %g, in channel %" PRId64,
                              path, bt_floats(tensor)[i], i);
    return 0;
}

baton_tensor *bt_state_dict_take(bt_state_dict *dict, const char *path, baton_shape shape, bt_dtype dtype) {
    const bt_stored *stored = bt_state_dict_find(dict, path);
    if (stored) {
        bool *taken = &dict->taken[stored - dict->file->tensors];
        if (*taken) return BT_FAIL_NULL(BATON_ERROR_FORMAT, "two tensors are named \"%.200s\"", path);
        *taken = true;
    }
    baton_tensor *tensor = bt_safetensors_read(dict->file, stored ? stored->name : path, shape, dtype);
    if (tensor && !bt_check_variance(path, tensor)) return tensor;
    bt_tensor_release(tensor);
    return NULL;
}

bool bt_state_dict_is_extra(const bt_state_dict *dict, int64_t index) {
    return !dict->taken[index] && !is_training_state(dict->file->tensors[index].name);
}

int bt_state_dict_check_no_extra(const bt_state_dict *dict) {
    for (int64_t i = 0; i < dict->file->count; i++)
        if (bt_state_dict_is_extra(dict, i))
            return baton_fail(BATON_ERROR_FORMAT, "tensor \"%.200s\" is extra: the network has none of that name",
                              dict->file->tensors[i].name);
    return 0;
}
