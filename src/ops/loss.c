/* Losses. Each finds its slopes, d loss / d input, while it adds up, so all share one backward: dx = dy·slopes. */
#include "ops/loss.h"

#include "autograd/op.h"
#include "ops/softmax.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    baton_tensor *inputs[2];
    const float *slopes[2];
} loss_state;

static int loss_backward(const void *state, baton_tensor *dy) {
    const loss_state *s = state;
    float factor = *bt_floats(dy);
    for (int k = 0; k < 2; k++) {
        if (!bt_needs_grad(s->inputs[k])) continue;
        bool add;
        float *dx = bt_grad_target(s->inputs[k], &add);
        if (!dx) return BATON_ERROR_MEMORY;
        for (int64_t i = 0; i < s->inputs[k]->size; i++) dx[i] = factor * s->slopes[k][i] + (add ? dx[i] : 0);
    }
    return 0;
}

/* The second input and its slopes may be NULL. */
static baton_tensor *record_loss(baton_tape *tape, double value, baton_tensor *const inputs[2],
                                 baton_tensor *const slopes[2]) {
    baton_tensor *loss = bt_output(tape, (baton_shape){0}, BT_ROW_MAJOR);
    if (!loss) return NULL;
    *bt_floats(loss) = (float)value;
    loss_state *state = bt_record(tape, loss, loss_backward, sizeof *state, inputs, 2);
    for (int k = 0; k < 2; k++) {
        if (state) {
            state->inputs[k] = inputs[k];
            state->slopes[k] = bt_keep(tape, slopes[k]);
        }
        bt_release_unseen(slopes[k]);
    }
    return bt_op_end(tape, loss);
}

/* ---- Cross-entropy ---- */

static bool check_labels(baton_tape *tape, const baton_tensor *logits, const baton_tensor *labels) {
    if (!labels) return tape->failed = true, bt_fail_on_null(tape->op), false;
    if (labels->dtype != BT_INT32)
        bt_op_fail(tape, BATON_ERROR_ARGUMENT, "expected integer labels, as from baton_labels_new, got floats");
    else if (logits->shape.rank != 2 || !logits->size ||
             !bt_shape_equal(labels->shape, BATON_SHAPE(logits->shape.dims[0])))
        bt_op_fail(tape, BATON_ERROR_SHAPE, "expected logits [N, C] and labels [N], not empty, got %s and %s",
                   BT_SHAPE_TEXT(logits->shape), BT_SHAPE_TEXT(labels->shape));
    for (int64_t row = 0; !tape->failed && row < labels->size; row++) {
        int32_t label = bt_labels(labels)[row];
        if (label < 0 || label >= logits->shape.dims[1])
            bt_op_fail(tape, BATON_ERROR_ARGUMENT,
                       "row %" PRId64 ": expected a class from 0 to %" PRId64 ", got label %d", row,
                       logits->shape.dims[1] - 1, label);
    }
    return !tape->failed;
}

static bool check_options(baton_tape *tape, baton_cross_entropy_options options, int64_t classes) {
    if (!bt_op_optional(tape, "class weights", options.class_weights, BATON_SHAPE(classes))) return false;
    if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1))
        bt_op_fail(tape, BATON_ERROR_ARGUMENT, "expected label smoothing from 0 to 1, got %g", options.label_smoothing);
    const float *weights = bt_floats(options.class_weights);
    for (int64_t c = 0; weights && !tape->failed && c < classes; c++)
        if (!(weights[c] >= 0 && isfinite(weights[c])))
            bt_op_fail(tape, BATON_ERROR_ARGUMENT, "class %" PRId64 ": expected a finite weight >= 0, got %g", c,
                       weights[c]);
    return !tape->failed;
}

/* A row's target is t[c] = w[c]·(spread + peak if c is its label), with the division by Σ w[y] folded in. */
typedef struct {
    int64_t classes;
    const float *weights;
    double spread, peak, weight_sum;
} targets;

static double weight_of(const targets *t, int64_t c) { return t->weights ? t->weights[c] : 1; }

/* Returns −Σ t·log p, and writes its slopes p·Σ t − t. */
static double row_loss(const targets *t, const float *logits, int32_t label, float *slopes) {
    bt_exponentials e = bt_exponentiate(logits, slopes, t->classes, 1);
    double log_sum = log(e.sum), loss = 0;
    double scale = (t->spread * t->weight_sum + t->peak * weight_of(t, label)) / e.sum;
    for (int64_t c = 0; c < t->classes; c++) {
        double target = weight_of(t, c) * (t->spread + (c == label ? t->peak : 0));
        if (target != 0) loss += target * (log_sum - (logits[c] - e.largest)); /* a masked class is 0·∞ otherwise */
        slopes[c] = (float)(slopes[c] * scale - target);
    }
    return loss;
}

baton_tensor *bt_cross_entropy(baton_tape *tape, baton_tensor *logits, baton_tensor *labels,
                               const baton_cross_entropy_options *options, double *divisor) {
    baton_cross_entropy_options chosen = options ? *options : (baton_cross_entropy_options){0};
    if (!bt_op_begin(tape, "cross_entropy", BT_INPUTS(logits)) || !check_labels(tape, logits, labels) ||
        !check_options(tape, chosen, logits->shape.dims[1]))
        return NULL;
    targets t = {.classes = logits->shape.dims[1], .weights = bt_floats(chosen.class_weights)};
    double batch_weight = 0, loss = 0;
    for (int64_t c = 0; c < t.classes; c++) t.weight_sum += weight_of(&t, c);
    for (int64_t row = 0; row < labels->size; row++) batch_weight += weight_of(&t, bt_labels(labels)[row]);
    *divisor = batch_weight;
    if (batch_weight == 0) batch_weight = 1;
    t.spread = chosen.label_smoothing / (double)t.classes / batch_weight;
    t.peak = (1 - chosen.label_smoothing) / batch_weight;

    baton_tensor *slopes = bt_output(tape, logits->shape, BT_ROW_MAJOR);
    if (!slopes) return NULL;
    for (int64_t row = 0; row < labels->size; row++)
        loss += row_loss(&t, bt_floats(logits) + row * t.classes, bt_labels(labels)[row],
                         bt_floats(slopes) + row * t.classes);
    return record_loss(tape, loss, (baton_tensor *[]){logits, NULL}, (baton_tensor *[]){slopes, NULL});
}

baton_tensor *baton_cross_entropy(baton_tape *tape, baton_tensor *logits, baton_tensor *labels,
                                  const baton_cross_entropy_options *options) {
    double divisor = 0;
    baton_tensor *loss = bt_cross_entropy(tape, logits, labels, options, &divisor);
    if (!loss || divisor > 0) return loss;
    return bt_op_fail(tape, BATON_ERROR_ARGUMENT, "every label in the batch has class weight 0, so it has no mean");
}

/* ---- Losses that compare element with element ---- */

typedef struct {
    double value, x_slope, target_slope;
} comparison;

static baton_tensor *mean_comparison(baton_tape *tape, baton_tensor *x, baton_tensor *target,
                                     comparison (*compare)(double x, double target)) {
    if (!bt_shape_equal(x->shape, target->shape) || !x->size)
        return bt_op_fail(tape, BATON_ERROR_SHAPE, "expected two equal shapes, not empty, got %s and a target of %s",
                          BT_SHAPE_TEXT(x->shape), BT_SHAPE_TEXT(target->shape));
    target = bt_as_layout(tape, target, x->layout);
    baton_tensor *slopes[2] = {bt_output(tape, x->shape, x->layout),
                               bt_needs_grad(target) ? bt_output(tape, x->shape, x->layout) : NULL};
    if (tape->failed) return NULL;
    double sum = 0, share = 1 / (double)x->size;
    for (int64_t i = 0; i < x->size; i++) {
        comparison c = compare(bt_floats(x)[i], bt_floats(target)[i]);
        sum += c.value;
        bt_floats(slopes[0])[i] = (float)(c.x_slope * share);
        if (slopes[1]) bt_floats(slopes[1])[i] = (float)(c.target_slope * share);
    }
    return record_loss(tape, sum * share, (baton_tensor *[]){x, target}, slopes);
}

static comparison squared_error(double x, double target) {
    double error = x - target;
    return (comparison){error * error, 2 * error, -2 * error};
}

baton_tensor *baton_mse(baton_tape *tape, baton_tensor *prediction, baton_tensor *target) {
    if (!bt_op_begin(tape, "mse", BT_INPUTS(prediction, target))) return NULL;
    return mean_comparison(tape, prediction, target, squared_error);
}

/* `wrong` is the target's weight on the side that x does not favour. Only e^−|x| is taken, which cannot overflow. */
static comparison binary_cross_entropy(double x, double target) {
    double small = exp(-fabs(x)), wrong = x < 0 ? target : 1 - target, slope = wrong - small / (1 + small);
    return (comparison){log1p(small) + (wrong != 0 ? wrong * fabs(x) : 0), x < 0 ? -slope : slope, -x};
}

baton_tensor *baton_bce_with_logits(baton_tape *tape, baton_tensor *logits, baton_tensor *target) {
    if (!bt_op_begin(tape, "bce_with_logits", BT_INPUTS(logits, target))) return NULL;
    for (int64_t i = 0; i < target->size; i++)
        if (!(bt_floats(target)[i] >= 0 && bt_floats(target)[i] <= 1))
            return bt_op_fail(tape, BATON_ERROR_ARGUMENT, "expected targets from 0 to 1, got %g", bt_floats(target)[i]);
    return mean_comparison(tape, logits, target, binary_cross_entropy);
}
