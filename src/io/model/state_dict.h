/* A file's tensors, taken one by one under a network's names. */
#ifndef BT_STATE_DICT_H
#define BT_STATE_DICT_H

#include "io/model/safetensors.h"
#include "nn/layer.h"

typedef struct {
    const bt_safetensors *file;
    const char *prefix; /* what PyTorch's wrappers have put before every name, such as "module." */
    int prefix_length;
    bool *taken; /* for each of the file's tensors; to free */
} bt_state_dict;

int bt_state_dict_open(bt_state_dict *dict, const bt_safetensors *file);

/* NULL, without a message, if there is none. */
const bt_stored *bt_state_dict_find(const bt_state_dict *dict, const char *path);

/* bt_safetensors_read, which also refuses a negative variance, and a tensor that was taken before. */
baton_tensor *bt_state_dict_take(bt_state_dict *dict, const char *path, baton_shape shape, bt_dtype dtype);

/* Whether nobody has taken the file's tensor `index`, and it is not a checkpoint's. */
bool bt_state_dict_is_extra(const bt_state_dict *dict, int64_t index);
int bt_state_dict_check_no_extra(const bt_state_dict *dict);

/* Batch norm's count of batches, which older files lack. */
bool bt_is_optional(const char *path);

int bt_check_variance(const char *path, const baton_tensor *tensor);

#endif
