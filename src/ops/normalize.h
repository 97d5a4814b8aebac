/* What the normalizations share. Gathering statistics and applying them are separate steps. */
#ifndef BT_NORMALIZE_H
#define BT_NORMALIZE_H

#include "autograd/op.h"
#include "kernels/norm.h"
#include "ops/fused.h"

/* Checks epsilon, and that gamma and beta have this shape. */
bool bt_check_norm(baton_tape *tape, const bt_norm *norm, baton_shape shape);
static inline double bt_norm_eps(const bt_norm *norm) { return norm->options.eps != 0 ? norm->options.eps : 1e-5; }

/* Fails for a spread so wide that its inverse is no normal float, and would silently count as 0. */
bool bt_check_inverse_deviation(baton_tape *tape, double inverse_deviation);

/* Channels-last x is [blocks, rows, channels]. In each block, `group_size` neighbouring channels share a mean. */
typedef struct bt_statistics {
    int64_t blocks, group_size;
    double count;        /* m: how many values share a mean */
    bt_moments *moments; /* [blocks, groups], on the tape; σ² is squares / count */
    bool constant;       /* they do not depend on x, so no gradient flows through them */
    bt_team_hook ranks;  /* they cover the batches of all, if there is a team */
} bt_statistics;

/* Checks that x is [N, C, ...] and fits the norm, and returns it channels-last. */
baton_tensor *bt_begin_channel_norm(baton_tape *tape, const char *op, baton_tensor *x, const bt_norm *norm);

/* Fills in the count and the moments of x. */
bool bt_gather_statistics(baton_tape *tape, const baton_tensor *x, bt_statistics *statistics);

/* y = tail(γ·(x − μ) / √(σ² + ε) + β), recorded. */
baton_tensor *bt_normalize(baton_tape *tape, baton_tensor *x, const bt_statistics *statistics, const bt_norm *norm);

#endif
