/* Batch norm: which statistics a pass uses, and how the running ones follow the batches. */
#include "ops/normalize.h"

#include <inttypes.h>
#include <math.h>

static bool check_running(baton_tape *tape, const bt_norm *norm, int64_t channels, bool needed) {
    if (!(norm->momentum >= 0 && norm->momentum <= 1))
        return bt_op_fail(tape, BATON_ERROR_ARGUMENT, "expected a momentum from 0 to 1, got %g", norm->momentum);
    if (!norm->running_mean != !norm->running_var || (needed && !norm->running_mean))
        return bt_op_fail(tape, BATON_ERROR_ARGUMENT, "expected a running mean and a running variance, got NULL");
    return bt_op_optional(tape, "a running mean", norm->running_mean, BATON_SHAPE(channels)) &&
           bt_op_optional(tape, "a running variance", norm->running_var, BATON_SHAPE(channels));
}

static bool use_running(baton_tape *tape, const bt_norm *norm, int64_t channels, bt_statistics *statistics) {
    statistics->constant = true;
    statistics->count = 1;
    statistics->moments = bt_bytes(bt_scratch(tape, channels * (int64_t)sizeof(bt_moments)));
    for (int64_t c = 0; statistics->moments && c < channels; c++)
        statistics->moments[c] = (bt_moments){bt_floats(norm->running_mean)[c], bt_floats(norm->running_var)[c]};
    return statistics->moments;
}

static bool use_batch(baton_tape *tape, const baton_tensor *x, bt_statistics *statistics) {
    if (!bt_gather_statistics(tape, x, statistics)) return false;
    statistics->ranks = tape->team;
    if (tape->team.team && tape->team.merge(tape->team.team, statistics, x->shape.dims[1])) return bt_op_abandon(tape);
    for (int64_t c = 0; c < x->shape.dims[1]; c++)
        if (!isfinite(statistics->moments[c].squares))
            return bt_op_fail(tape, BATON_ERROR_NUMERIC, "channel %" PRId64 " of the batch holds NaN or infinity", c);
    return true;
}

/* The batch's variance is biased, since it was centred on its own mean. The estimate divides by m − 1 instead. */
static bool update_running(baton_tape *tape, const bt_norm *norm, const bt_statistics *batch) {
    float *mean = bt_deferred_values(tape, norm->running_mean), *variance = bt_deferred_values(tape, norm->running_var);
    if (!mean || !variance) return false;
    double share = norm->momentum, unbiased_share = share / (batch->count - 1);
    for (int64_t c = 0; c < norm->running_mean->size; c++) {
        mean[c] = (float)((1 - share) * mean[c] + share * batch->moments[c].mean);
        variance[c] = (float)((1 - share) * variance[c] + unbiased_share * batch->moments[c].squares);
        if (!isfinite(variance[c]))
            return bt_op_fail(tape, BATON_ERROR_NUMERIC,
                              "the running variance of channel %" PRId64 " would overflow: the batch's is %g", c,
                              batch->moments[c].squares / batch->count);
    }
    return true;
}

baton_tensor *bt_batchnorm(baton_tape *tape, baton_tensor *x, const bt_norm *norm) {
    x = bt_begin_channel_norm(tape, "batchnorm", x, norm);
    if (!x) return NULL;
    int64_t channels = x->shape.dims[1];
    bool running = norm->frozen || tape->mode == BATON_EVAL || tape->mode == BATON_EVAL_GRAD;
    bt_statistics statistics = {.blocks = 1, .group_size = 1};
    if (!check_running(tape, norm, channels, running)) return NULL;
    if (running ? !use_running(tape, norm, channels, &statistics) : !use_batch(tape, x, &statistics)) return NULL;
    bt_statistics_hook hook = tape->statistics_hook;
    if (hook.call && !hook.call(tape, norm, &statistics, hook.context)) return NULL;
    if (statistics.count == 1 && !statistics.constant)
        return bt_op_fail(tape, BATON_ERROR_SHAPE,
                          "expected more than one value a channel in training, got shape %s; use a larger batch, or "
                          "GroupNorm or LayerNorm",
                          BT_SHAPE_TEXT(x->shape));
    bool updates = !running && tape->mode == BATON_TRAIN && norm->running_mean && statistics.count > 0;
    baton_tensor *y =
        updates && !update_running(tape, norm, &statistics) ? NULL : bt_normalize(tape, x, &statistics, norm);
    bt_commit_deferred(tape);
    return y;
}

baton_tensor *baton_batchnorm(baton_tape *tape, baton_tensor *x, baton_tensor *gamma, baton_tensor *beta,
                              baton_tensor *running_mean, baton_tensor *running_var, double momentum,
                              const baton_norm_options *options) {
    bt_norm norm = {gamma, beta, running_mean, running_var, momentum};
    if (options) norm.options = *options;
    return bt_batchnorm(tape, x, &norm);
}

bool bt_batchnorm_as_epilogue(baton_tape *tape, const bt_norm *norm, const baton_tensor *bias, bt_epilogue *epilogue) {
    int64_t channels = norm->running_mean->size;
    float *center = bt_bytes(bt_scratch(tape, 2 * channels * (int64_t)sizeof *center));
    if (!center) return false;
    const float *mean = bt_floats(norm->running_mean), *variance = bt_floats(norm->running_var);
    const float *gamma = bt_floats(norm->gamma), *offsets = bt_floats(bias);
    float *scale = center + channels, eps = (float)bt_norm_eps(norm);
    for (int64_t c = 0; c < channels; c++) center[c] = offsets ? mean[c] - offsets[c] : mean[c];
    for (int64_t c = 0; c < channels; c++) scale[c] = (gamma ? gamma[c] : 1) / sqrtf(variance[c] + eps);
    *epilogue = (bt_epilogue){center, scale, bt_floats(norm->beta)};
    return true;
}
