/* The findings on a network's make: biases that do nothing, batches too small to normalize, and saturated curves. */
#include "statistics/findings.h"

#include "base/memory.h"
#include "nn/kinds.h"

#include <inttypes.h>
#include <math.h>

/* With fewer values, a batch's mean errs by more than a quarter of a deviation. */
static const double fewest_values = 16;
static const double most_saturated = 0.5;

int bt_add_finding(bt_examination *exam, baton_finding_kind kind, const char *path, double value, double limit,
                   const char *remedy, const char *format, ...) {
    baton_diagnosis *diagnosis = exam->diagnosis;
    if (bt_reserve(&diagnosis->findings, &exam->finding_capacity, diagnosis->count + 1, sizeof(baton_finding)))
        return BATON_ERROR_MEMORY;
    bt_text evidence = {0};
    va_list arguments;
    va_start(arguments, format);
    bt_text_vprintf(&evidence, format, arguments);
    va_end(arguments);
    baton_finding *finding = &diagnosis->findings[diagnosis->count++];
    *finding = (baton_finding){kind, bt_strdup(path), value, limit, evidence.bytes, bt_strdup(remedy)};
    return finding->layer && finding->remedy ? evidence.status : BATON_ERROR_MEMORY;
}

const bt_measured_norm *bt_measured_in(const bt_examination *exam, const baton_layer *layer) {
    const bt_measured_norm *measured = NULL;
    for (int64_t i = 0; !measured && i < layer->tensor_count; i++)
        measured = bt_find_measured(&exam->population, layer->tensors[i].tensor);
    return measured;
}

/* The one layer that gets this one's output, through any Sequentials and Identities; NULL if there is no such one. */
static const baton_layer *next_layer(const baton_layer *layer) {
    for (;;) {
        const baton_layer *parent = layer->parent;
        if (!parent || !parent->kind->is.sequence) return NULL;
        int64_t next = 1;
        while (parent->children[next - 1] != layer) next++;
        layer = next < parent->child_count ? parent->children[next] : parent;
        if (layer == parent) continue;
        while (layer->kind->is.sequence && layer->child_count) layer = layer->children[0];
        if (layer->kind != &bt_identity_kind && !layer->kind->is.sequence) return layer;
    }
}

static int judge_bias(bt_examination *exam, const char *path, const baton_layer *layer) {
    const baton_tensor *bias = bt_layer_own_tensor(layer, "bias");
    const baton_layer *next = bias ? next_layer(layer) : NULL;
    const bt_measured_norm *norm = next && bt_is_batchnorm(next) ? bt_measured_in(exam, next) : NULL;
    /* On [N, C, L], a Linear's bias runs along L, where a channel's mean does not cancel it. */
    if (!norm || (layer->kind == &bt_linear_kind && norm->positions > 1)) return 0;
    return bt_add_finding(exam, BATON_REDUNDANT_BIAS, path, (double)bias->size, 0,
                          "Build the layer with .no_bias = true, or \"bias\": false in a description.",
                          "The batch norm after it subtracts each channel's mean, which cancels its %" PRId64
                          " bias%s.",
                          bias->size, bias->size == 1 ? "" : "es");
}

static int judge_batch_size(bt_examination *exam, const char *path, const bt_measured_norm *norm) {
    double values = (double)exam->batch_size * norm->positions;
    if (!exam->batch_size || values >= fewest_values) return 0;
    return bt_add_finding(exam, BATON_TOO_FEW_VALUES, path, values, fewest_values,
                          "Train with larger batches, or use GroupNorm or LayerNorm, which do not depend on the batch.",
                          "A training batch of %" PRId64 " gives each channel %.0f value%s, whose mean errs by %.2f "
                          "standard deviations; it should have %.0f or more.",
                          exam->batch_size, values, values == 1 ? "" : "s", 1 / sqrt(values), fewest_values);
}

/* A share of n examples errs by at most 0.5/√n, and two such errors are allowed. */
static int judge_saturation(bt_examination *exam, const char *path, const bt_saturation *curve) {
    double limit = most_saturated + 1 / sqrt((double)exam->diagnosis->examples);
    if (curve->saturated <= limit * curve->values) return 0;
    double share = curve->saturated / curve->values;
    return bt_add_finding(exam, BATON_SATURATION, path, share, limit,
                          "Normalize its input, start from smaller weights, or use ReLU.",
                          "%.0f%% of this %s's outputs lie in its flat ends, where next to no gradient passes; up to "
                          "%.0f%% is normal.",
                          100 * share, baton_layer_type_name(curve->layer), 100 * limit);
}

int bt_judge_layer(const char *path, baton_layer *layer, void *context) {
    bt_examination *exam = context;
    if (layer->kind->is.weighted) return judge_bias(exam, path, layer);
    for (int64_t i = 0; i < exam->trial.count; i++)
        if (exam->trial.curves[i].layer == layer) return judge_saturation(exam, path, &exam->trial.curves[i]);
    const bt_measured_norm *norm = bt_measured_in(exam, layer);
    int status = norm ? bt_judge_statistics(exam, path, norm) : 0;
    return norm && !status ? judge_batch_size(exam, path, norm) : status;
}
