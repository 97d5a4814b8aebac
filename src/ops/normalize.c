/* Batch norm and group norm, once their statistics are known: forward, and the backward through μ and σ². The loops
 * here run over channels, in double; the passes over all values are in kernels/simd/norm_columns.c. */
#include "ops/normalize.h"

#include <float.h>
#include <math.h>
#include <string.h>

bool bt_check_norm(baton_tape *tape, const bt_norm *norm, baton_shape shape) {
    double eps = bt_norm_eps(norm);
    if (!(eps >= FLT_MIN && eps <= FLT_MAX))
        return bt_op_fail(tape, BATON_ERROR_ARGUMENT, "expected a positive epsilon in float's range, got %g", eps);
    return bt_op_optional(tape, "gamma", norm->gamma, shape) && bt_op_optional(tape, "beta", norm->beta, shape);
}

bool bt_check_inverse_deviation(baton_tape *tape, double inverse_deviation) {
    if (!(inverse_deviation < FLT_MIN)) return true;
    return bt_op_fail(tape, BATON_ERROR_NUMERIC, "the values' deviation is past %.1e, too wide for floats",
                      1 / FLT_MIN);
}

baton_tensor *bt_begin_channel_norm(baton_tape *tape, const char *op, baton_tensor *x, const bt_norm *norm) {
    if (!bt_op_begin(tape, op, BT_INPUTS(x))) return NULL;
    if (x->shape.rank < 2)
        return bt_op_fail(tape, BATON_ERROR_SHAPE, "expected [N, C, ...], got shape %s", BT_SHAPE_TEXT(x->shape));
    return bt_check_norm(tape, norm, BATON_SHAPE(x->shape.dims[1])) ? bt_as_layout(tape, x, BT_CHANNELS_LAST) : NULL;
}

static bt_norm_columns columns_of(const baton_tensor *x, int64_t blocks) {
    int64_t channels = x->shape.dims[1];
    return (bt_norm_columns){blocks, x->size ? x->size / channels / blocks : 0, channels, bt_floats(x)};
}

bool bt_gather_statistics(baton_tape *tape, const baton_tensor *x, bt_statistics *statistics) {
    bt_norm_columns columns = columns_of(x, statistics->blocks);
    int64_t count = columns.blocks * columns.channels, size = statistics->group_size;
    bt_moments *moments = statistics->moments = bt_bytes(bt_scratch(tape, count * (int64_t)sizeof *moments));
    if (!moments) return false;
    statistics->count = (double)(columns.rows * size);
    if (!x->size) return memset(moments, 0, (size_t)count * sizeof *moments);
    if (bt_columns_gather(&columns, moments)) return bt_op_abandon(tape);
    for (int64_t first = 0; size > 1 && first < count; first += size) {
        bt_moments group = moments[first];
        for (int64_t i = 1; i < size; i++)
            group = bt_merge_moments(group, (double)(i * columns.rows), moments[first + i], (double)columns.rows);
        moments[first / size] = group;
    }
    return true;
}

/* A float holds too few of a large mean's digits, so μ is split: `center` is the nearest float, and
 *
 *     x̂ = u + residue,   with u = (x − center)·inverse_deviation and residue = (center − μ)·inverse_deviation.
 *
 * Then γ·x̂ + β = (x − center)·scale + shift. Each array is [blocks, channels]. */
typedef struct {
    float *center, *inverse_deviation, *residue, *scale, *shift;
} coefficients;

typedef struct {
    baton_tensor *x, *gamma, *beta, *addend;
    const float *gamma_values;
    bt_norm_columns columns;
    coefficients k;
    int64_t group_size;
    double count;
    bool through_mean, through_variance;
    bt_team_hook ranks;
} normalize_state;

static bt_backward normalize_backward;

static bool fill_coefficients(baton_tape *tape, const bt_statistics *statistics, const bt_norm *norm, int64_t channels,
                              coefficients k) {
    const float *gamma = bt_floats(norm->gamma), *beta = bt_floats(norm->beta);
    const bt_moments *group = statistics->moments;
    double per_value = statistics->count > 0 ? 1 / statistics->count : 0, eps = bt_norm_eps(norm);
    for (int64_t block = 0, i = 0; block < statistics->blocks; block++)
        for (int64_t c = 0; c < channels; group++) {
            double inverse_deviation = 1 / sqrt(group->squares * per_value + eps);
            double residue = ((float)group->mean - group->mean) * inverse_deviation;
            if (!bt_check_inverse_deviation(tape, inverse_deviation)) return false;
            for (int64_t end = c + statistics->group_size; c < end; c++, i++) {
                k.center[i] = (float)group->mean;
                k.inverse_deviation[i] = (float)inverse_deviation;
                k.residue[i] = (float)residue;
                k.scale[i] = (float)((gamma ? gamma[c] : 1) * inverse_deviation);
                k.shift[i] = (float)((gamma ? gamma[c] : 1) * residue + (beta ? beta[c] : 0));
            }
        }
    return true;
}

baton_tensor *bt_normalize(baton_tape *tape, baton_tensor *x, const bt_statistics *statistics, const bt_norm *norm) {
    bt_norm_columns columns = columns_of(x, statistics->blocks);
    baton_shape shape = x->shape;
    if (norm->tail.max_pool) {
        columns.pool_width = shape.dims[3];
        shape.dims[2] /= 2;
        shape.dims[3] /= 2;
    }
    int64_t count = columns.blocks * columns.channels;
    baton_tensor *addend = bt_as_layout(tape, norm->tail.addend, BT_CHANNELS_LAST);
    baton_tensor *table = bt_scratch(tape, 5 * count * (int64_t)sizeof(float));
    baton_tensor *y = bt_output(tape, shape, BT_CHANNELS_LAST);
    if (!table || tape->failed) return NULL;
    float *t = bt_floats(table);
    coefficients k = {t, t + count, t + 2 * count, t + 3 * count, t + 4 * count};
    if (!fill_coefficients(tape, statistics, norm, columns.channels, k)) return NULL;
    columns.center = k.center;
    columns.scale = k.scale;
    columns.shift = k.shift;
    columns.addend = bt_floats(addend);
    columns.activation = norm->tail.activation;
    if (x->size) bt_columns_apply(&columns, bt_floats(y));

    normalize_state *state =
        bt_record(tape, y, normalize_backward, sizeof *state, BT_INPUTS(x, norm->gamma, norm->beta, addend));
    if (state) {
        bt_keep(tape, x);
        bt_keep(tape, addend);
        bt_keep(tape, table);
        *state = (normalize_state){x,
                                   norm->gamma,
                                   norm->beta,
                                   addend,
                                   bt_keep(tape, norm->gamma),
                                   columns,
                                   k,
                                   statistics->group_size,
                                   statistics->count,
                                   .through_mean = !statistics->constant && !norm->options.cut_mean_path,
                                   .through_variance = !statistics->constant && !norm->options.cut_variance_path,
                                   .ranks = statistics->ranks};
    }
    return bt_op_end(tape, y);
}

/* Below, dz is the gradient of γ·x̂ + β, and s = √(σ² + ε). */
static double sum_dz_xhat(const normalize_state *s, const bt_column_sums *sums, int64_t i) {
    return sums[i].dz_u + s->k.residue[i] * sums[i].dz;
}

/* dγ = Σ dz·x̂ and dβ = Σ dz */
static int affine_gradients(const normalize_state *s, const bt_column_sums *sums) {
    int64_t channels = s->columns.channels;
    float *dgamma = NULL, *dbeta = NULL;
    if (bt_needs_grad(s->gamma) && !(dgamma = bt_grad_sum(s->gamma))) return BATON_ERROR_MEMORY;
    if (bt_needs_grad(s->beta) && !(dbeta = bt_grad_sum(s->beta))) return BATON_ERROR_MEMORY;
    for (int64_t c = 0; (dgamma || dbeta) && c < channels; c++) {
        double dz_xhat = 0, dz = 0;
        for (int64_t i = c; i < s->columns.blocks * channels; i += channels) {
            dz_xhat += sum_dz_xhat(s, sums, i);
            dz += sums[i].dz;
        }
        if (dgamma) dgamma[c] += (float)dz_xhat;
        if (dbeta) dbeta[c] += (float)dz;
    }
    return 0;
}

/* Section 3 of Ioffe and Szegedy, with dx̂ = dz·γ and x − μ = x̂·s:
 *
 *     dσ² = −½ Σ dx̂·x̂ / s²
 *     dμ  = −Σ dx̂ / s                (its path through σ² is a multiple of Σ (x − μ), which is 0)
 *     dx  = dx̂ / s  +  dμ / m  +  2·dσ²·x̂·s / m
 *
 * The first term is scale·dz. The other two are a straight line in u, whose slope and offset this finds. */
static void paths_through_statistics(const normalize_state *s, const bt_column_sums *sums, float *slope,
                                     float *offset) {
    double m = s->count;
    for (int64_t block = 0, first = 0; block < s->columns.blocks; block++)
        for (int64_t c = 0; c < s->columns.channels; c += s->group_size, first += s->group_size) {
            double sum_dxhat = 0, sum_dxhat_xhat = 0, inverse_s = s->k.inverse_deviation[first];
            for (int64_t i = 0; i < s->group_size; i++) {
                double gamma = s->gamma_values ? s->gamma_values[c + i] : 1;
                sum_dxhat += gamma * sums[first + i].dz;
                sum_dxhat_xhat += gamma * sum_dz_xhat(s, sums, first + i);
            }
            double dvariance = s->through_variance ? -0.5 * sum_dxhat_xhat * inverse_s * inverse_s : 0;
            double dmean = s->through_mean ? -sum_dxhat * inverse_s : 0;
            double per_xhat = 2 * dvariance / (inverse_s * m);
            for (int64_t i = first; i < first + s->group_size; i++) {
                slope[i] = (float)per_xhat;
                offset[i] = (float)(dmean / m + per_xhat * s->k.residue[i]);
            }
        }
}

static int backward_with(const normalize_state *s, baton_tensor *dy, baton_tensor *dz, bt_column_sums *sums) {
    int64_t count = s->columns.blocks * s->columns.channels;
    float *slope = (float *)(sums + count), *offset = slope + count;
    bt_columns_gradient g = {s->k.inverse_deviation, bt_floats(dy), bt_floats(dz), slope, offset};
    if (!dy->size) memset(sums, 0, (size_t)count * sizeof *sums);
    if ((dy->size && bt_columns_reduce(&s->columns, &g, sums)) || affine_gradients(s, sums)) return BATON_ERROR_MEMORY;
    if (bt_needs_grad(s->x)) {
        /* μ and σ² came from all ranks, so dx needs the sums of all. dγ and dβ are added up with the other gradients.
         */
        if (s->ranks.team && s->ranks.sum(s->ranks.team, sums, 2 * count)) return (int)baton_error_code();
        paths_through_statistics(s, sums, slope, offset);
        bool in_place = !s->x->grad && !s->addend && !s->columns.pool_width && bt_grad_is_spare(dy);
        g.dx = in_place ? bt_floats(dy) : bt_grad_target(s->x, &g.add);
        if (!g.dx) return BATON_ERROR_MEMORY;
        if (dy->size) bt_columns_spread(&s->columns, &g);
        if (in_place) return bt_grad_pass(s->x, dy);
    }
    return bt_grad_pass(s->addend, dz);
}

static int normalize_backward(const void *state, baton_tensor *dy) {
    const normalize_state *s = state;
    /* dz is stored if the addend wants it, or if the activation costs more to repeat than a write does. */
    bt_activation_function function = s->columns.activation.function;
    baton_tensor *dz = NULL;
    if (s->addend || function > BT_LEAKY_RELU) {
        dz = function == BT_IDENTITY || bt_grad_is_spare(dy) ? dy : bt_tensor_new(dy->shape, BT_FLOAT32, dy->layout);
        if (!dz) return BATON_ERROR_MEMORY;
    }
    bt_column_sums *sums =
        bt_block_take(s->columns.blocks * s->columns.channels * (int64_t)(sizeof *sums + 2 * sizeof(float)));
    int status = sums ? backward_with(s, dy, dz, sums) : BATON_ERROR_MEMORY;
    bt_block_give(sums);
    if (dz != dy) bt_tensor_release(dz);
    return status;
}
