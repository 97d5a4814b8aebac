/* A model's input from a program's own buffers. */
#include "autograd/tensor.h"
#include "base/error.h"
#include "base/memory.h"
#include "data/dataset.h"
#include "data/pictures/picture.h"
#include "data/scaler.h"

#include <stdlib.h>

static baton_tensor *new_batch(const baton_model_info *info, int64_t count, bool pixels, bt_scaler *scaler) {
    if (!info->input.rank)
        return BT_FAIL_NULL(BATON_ERROR_SHAPE,
                            "the model's notes do not give its input shape; see baton_layer_set_info");
    if (bt_example_size(info->input) < 0 || bt_check_scaling(info->input_scaling, info->input, "input") ||
        bt_scaler_start(scaler, info->input, info->input_scaling, pixels))
        return NULL;
    return bt_tensor_new(bt_batch_shape(count, info->input), BT_FLOAT32, BT_CHANNELS_LAST);
}

baton_tensor *baton_input_from_floats(const baton_model_info *info, const float *values, int64_t count) {
    if (!info || !values) return BT_PASS_NULL();
    bt_scaler scaler = {0};
    baton_tensor *batch = new_batch(info, count, info->pixels, &scaler);
    int64_t size = scaler.channels * scaler.positions;
    for (int64_t i = 0; batch && i < count; i++) {
        if (bt_check_floats(values + i * size, size, "input", i)) bt_tensor_release(batch), batch = NULL;
        else bt_scale_floats(&scaler, values + i * size, bt_floats(batch) + i * size);
    }
    bt_scaler_free(&scaler);
    return batch;
}

baton_tensor *baton_input_from_pixels(const baton_model_info *info, const uint8_t *pixels, int64_t height,
                                      int64_t width, int64_t channels) {
    if (!info || !pixels) return BT_PASS_NULL();
    if (bt_check_picture_shape(BATON_SHAPE(channels, height, width))) return NULL;
    if (info->input.rank && bt_check_picture_shape(info->input)) return bt_error_prefix("the model's input"), NULL;
    bt_scaler scaler = {0};
    baton_tensor *batch = new_batch(info, 1, true, &scaler);
    uint8_t *fitted = batch ? bt_calloc(batch->size, 1) : NULL;
    bt_picture picture = bt_picture_at(pixels, BATON_SHAPE(channels, height, width));
    if (fitted && !bt_fit_picture(&picture, info->input, fitted)) bt_scale_pixels(&scaler, fitted, bt_floats(batch));
    else bt_tensor_release(batch), batch = NULL;
    free(fitted);
    bt_scaler_free(&scaler);
    return batch;
}
