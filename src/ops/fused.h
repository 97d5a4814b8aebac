/* The ops that containers fuse, with what may follow each in the same pass over memory. */
#ifndef BT_FUSED_H
#define BT_FUSED_H

#include "kernels/activation.h"
#include "kernels/epilogue.h"
#include "ops/window.h"

#include <baton/norm.h>

/* y = maxpool(activation(result + addend)). All zeros is nothing. */
typedef struct {
    baton_tensor *addend; /* of the result's shape */
    bt_activation activation;
    bool max_pool; /* 2×2, on an even height and width, after ReLU and with no addend */
} bt_tail;

/* Any of the tensors may be NULL. */
typedef struct bt_norm {
    baton_tensor *gamma, *beta, *running_mean, *running_var;
    double momentum;
    bool frozen; /* batch norm uses its running statistics in every mode */
    baton_norm_options options;
    bt_tail tail;
} bt_norm;

baton_tensor *bt_batchnorm(baton_tape *tape, baton_tensor *x, const bt_norm *norm);
baton_tensor *bt_groupnorm(baton_tape *tape, baton_tensor *x, int64_t groups, const bt_norm *norm);

/* Its tail is an activation at most. */
baton_tensor *bt_layernorm(baton_tape *tape, baton_tensor *x, baton_shape normalized, const bt_norm *norm);

/* A convolution over one axis or two, by the weight's rank. Only BATON_EVAL may give `then`: a batch norm if it has
 * running statistics, and a tail of an addend and ReLU at most. */
baton_tensor *bt_convolve(baton_tape *tape, baton_tensor *x, baton_tensor *weight, baton_tensor *bias,
                          const bt_window *window, int64_t groups, const bt_norm *then);

/* Batch norm on running statistics, after adding `bias`, as the last step of a convolution. False on failure. */
bool bt_batchnorm_as_epilogue(baton_tape *tape, const bt_norm *norm, const baton_tensor *bias, bt_epilogue *epilogue);

baton_tensor *bt_activation_op(baton_tape *tape, baton_tensor *x, bt_activation f);

#endif
