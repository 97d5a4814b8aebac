/* The version to read first. ops/normalize.c gets the same results fast. */
#include "ops/paper.h"

#include "ops/normalize.h"

#include <baton/explain.h>
#include <math.h>

void bt_paper_forward(bt_paper_set *set) {
    bt_paper_value *first = set->values, *end = first + set->m;
    double m = (double)set->m, squares = 0;
    long double sum = 0; /* so that the mean of 0.1, 0.1 and 0.1 is 0.1 to the last bit */

    for (bt_paper_value *v = first; v < end; v++) sum += v->x;
    double mean = (double)(sum / m);

    for (bt_paper_value *v = first; v < end; v++) squares += (v->x - mean) * (v->x - mean);
    double variance = squares / m;
    double s = sqrt(variance + set->options.eps);

    for (bt_paper_value *v = first; v < end; v++) {
        v->xhat = (v->x - mean) / s;
        v->y = v->gamma * v->xhat + v->beta;
    }
    set->mean = mean;
    set->variance = variance;
    set->deviation = s;
}

void bt_paper_backward(bt_paper_set *set) {
    bt_paper_value *first = set->values, *end = first + set->m;
    double m = (double)set->m, mean = set->mean, s = set->deviation;

    for (bt_paper_value *v = first; v < end; v++) v->dxhat = v->dy * v->gamma;

    /* σ² went into every x̂. */
    set->dvariance = 0;
    for (bt_paper_value *v = first; v < end; v++) set->dvariance += v->dxhat * (v->x - mean) * -0.5 / (s * s * s);
    if (set->options.cut_variance_path) set->dvariance = 0;

    /* μ went into every x̂, and into σ². The second part is a multiple of Σ (x − μ), so it comes to 0. */
    set->dmean_direct = set->dmean_via_variance = 0;
    for (bt_paper_value *v = first; v < end; v++) {
        set->dmean_direct += v->dxhat * -1 / s;
        set->dmean_via_variance += set->dvariance * -2 * (v->x - mean) / m;
    }
    set->dmean = set->options.cut_mean_path ? 0 : set->dmean_direct + set->dmean_via_variance;

    /* x went into its own x̂, into μ and into σ². */
    for (bt_paper_value *v = first; v < end; v++) {
        v->direct = v->dxhat / s;
        v->via_mean = set->dmean / m;
        v->via_variance = set->dvariance * 2 * (v->x - mean) / m;
        v->dx = v->direct + v->via_mean + v->via_variance;
        v->dgamma = v->dy * v->xhat;
        v->dbeta = v->dy;
    }
}

/* ---- The same on tensors ---- */

static const float *row_major_copy(baton_tape *tape, const baton_tensor *tensor) {
    float *copy = bt_floats(bt_output(tape, tensor->shape, BT_ROW_MAJOR));
    return copy && !baton_tensor_read(tensor, copy) ? copy : NULL;
}

/* Where a channel's value i lies in a row-major [N, C, ...]. */
static int64_t place_of(const baton_shape *shape, int64_t channel, int64_t i) {
    int64_t positions = bt_shape_product(shape, 2, shape->rank);
    return (i / positions * shape->dims[1] + channel) * positions + i % positions;
}

static bool check_terms(baton_tape *tape, baton_tensor *x, baton_tensor *dy, const bt_norm *norm) {
    if (!bt_op_begin(tape, "batchnorm_terms", BT_INPUTS(x, dy))) return false;
    if (x->shape.rank < 2)
        return bt_op_fail(tape, BATON_ERROR_SHAPE, "expected [N, C, ...], got shape %s", BT_SHAPE_TEXT(x->shape));
    return bt_check_norm(tape, norm, BATON_SHAPE(x->shape.dims[1])) && bt_op_optional(tape, "dy", dy, x->shape);
}

baton_norm_terms baton_batchnorm_terms(baton_tape *tape, baton_tensor *x, baton_tensor *gamma, baton_tensor *dy,
                                       const baton_norm_options *options) {
    bt_norm norm = {.gamma = gamma};
    if (options) norm.options = *options;
    if (!check_terms(tape, x, dy, &norm)) return (baton_norm_terms){0};
    norm.options.eps = bt_norm_eps(&norm);

    int64_t channels = x->size ? x->shape.dims[1] : 0, m = x->size ? x->size / channels : 0;
    bt_paper_set set = {bt_bytes(bt_scratch(tape, m * (int64_t)sizeof(bt_paper_value))), m, norm.options};
    const float *xs = row_major_copy(tape, x), *dys = row_major_copy(tape, dy);
    baton_norm_terms terms = {bt_output(tape, x->shape, BT_ROW_MAJOR), bt_output(tape, x->shape, BT_ROW_MAJOR),
                              bt_output(tape, x->shape, BT_ROW_MAJOR)};
    if (tape->failed || !set.values || !xs || !dys) return (baton_norm_terms){0};

    for (int64_t c = 0; c < channels; c++) {
        for (int64_t i = 0; i < m; i++) {
            int64_t at = place_of(&x->shape, c, i);
            set.values[i] = (bt_paper_value){.x = xs[at], .gamma = gamma ? bt_floats(gamma)[c] : 1, .dy = dys[at]};
        }
        bt_paper_forward(&set);
        bt_paper_backward(&set);
        for (int64_t i = 0; i < m; i++) {
            int64_t at = place_of(&x->shape, c, i);
            bt_floats(terms.direct)[at] = (float)set.values[i].direct;
            bt_floats(terms.via_mean)[at] = (float)set.values[i].via_mean;
            bt_floats(terms.via_variance)[at] = (float)set.values[i].via_variance;
        }
    }
    return terms;
}
