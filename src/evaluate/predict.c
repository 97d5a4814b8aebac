/* Prediction: the network's outputs as probabilities, or in the targets' units. */
#include "base/error.h"
#include "evaluate/evaluate.h"
#include "nn/kinds.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The last layer that changes any value in evaluation, or NULL. */
static const baton_layer *last_to_compute(const baton_layer *layer) {
    const bt_layer_kind *kind = layer->kind;
    if (kind->is.reshape || kind->is.identity) return NULL;
    if (!kind->is.sequence) return layer;
    const baton_layer *last = NULL;
    for (int64_t i = layer->child_count - 1; !last && i >= 0; i--) last = last_to_compute(layer->children[i]);
    return last;
}

bool bt_ends_in_softmax(const baton_layer *net) {
    const baton_layer *last = last_to_compute(net);
    return last && !strcmp(baton_layer_type_name(last), "Softmax");
}

static void softmax(float *row, int64_t count) {
    double largest = row[bt_largest(row, count)], sum = 0;
    for (int64_t i = 0; i < count; i++) sum += exp(row[i] - largest);
    for (int64_t i = 0; i < count; i++) row[i] = (float)(exp(row[i] - largest) / sum);
}

static void unscale(float *row, int64_t count, baton_scaling scaling) {
    for (int64_t i = 0; scaling.count && i < count; i++) {
        int64_t entry = i / (count / scaling.count);
        row[i] = (float)(row[i] * scaling.deviation[entry] + scaling.mean[entry]);
    }
}

static int check_outputs(const baton_model_info *notes, baton_shape input, const baton_tensor *output) {
    int64_t rows = input.dims[0], width = output->size / rows;
    if (!output->shape.rank || output->shape.dims[0] != rows || !width)
        return baton_fail(BATON_ERROR_SHAPE, "expected the network to give a row of outputs for each example");
    bool fits = notes->regression ? !notes->target_scaling.count || width % notes->target_scaling.count == 0
                                  : !notes->classes.count || width >= notes->classes.count;
    if (fits) return 0;
    return baton_fail(BATON_ERROR_SHAPE, "expected %" PRId64 " outputs, as the network's notes say, got %" PRId64,
                      notes->regression ? notes->target_scaling.count : notes->classes.count, width);
}

/* Writes a batch's rows into *all from row `first` on. The first batch makes *all, with `total` rows. */
static int predict_batch(baton_tape *tape, const baton_layer *net, baton_tensor *x, int64_t first, int64_t total,
                         baton_tensor **all) {
    baton_model_info notes = baton_layer_info(net);
    baton_tape_begin(tape, BATON_EVAL);
    baton_tensor *output = baton_forward(tape, net, x);
    if (!output || check_outputs(&notes, x->shape, output)) return (int)baton_error_code();
    int64_t rows = x->shape.dims[0], width = output->size / rows;
    if (!*all && !(*all = baton_tensor_zeros(BATON_SHAPE(total, width)))) return (int)baton_error_code();
    if (width != (*all)->shape.dims[1])
        return baton_fail(BATON_ERROR_SHAPE, "expected the network to give as many outputs for each example");
    if (baton_tensor_read(output, bt_floats(*all) + first * width)) return (int)baton_error_code();

    for (int64_t example = first; example < first + rows; example++) {
        float *row = bt_floats(*all) + example * width;
        if (notes.regression) unscale(row, width, notes.target_scaling);
        else if (!bt_ends_in_softmax(net)) softmax(row, width);
        for (int64_t i = 0; i < width; i++)
            if (!isfinite(row[i]))
                return baton_fail(BATON_ERROR_NUMERIC, "the prediction for example %" PRId64 " is not finite", example);
    }
    return 0;
}

baton_tensor *baton_predict(const baton_layer *net, const baton_dataset *data) {
    if (!net || !data) return BT_PASS_NULL();
    baton_model_info notes = baton_layer_info(net);
    baton_loader *loader = bt_loader_like(&notes, data, NULL);
    baton_tape *tape = loader ? bt_evaluation_tape() : NULL;
    baton_tensor *all = NULL;
    bool failed = !tape;
    int64_t done = 0;
    for (baton_batch batch; !failed && baton_loader_next(loader, &batch); done += batch.size)
        failed = predict_batch(tape, net, batch.x, done, baton_dataset_count(data), &all);
    failed = failed || baton_loader_status(loader);
    baton_tape_free(tape);
    baton_loader_free(loader);
    if (!failed) return all ? all : BT_FAIL_NULL(BATON_ERROR_ARGUMENT, "baton_predict: the data has no examples");
    baton_tensor_free(all);
    return NULL;
}

static baton_prediction read_row(const baton_model_info *notes, const float *row, int64_t width) {
    if (notes->regression) return (baton_prediction){-1, NULL, row[0]};
    int32_t label = bt_largest(row, width);
    return (baton_prediction){label, label < notes->classes.count ? notes->classes.names[label] : NULL, row[label]};
}

/* Takes over x. */
static int predict_one(const baton_layer *net, baton_tensor *x, baton_prediction *prediction, baton_tensor **outputs) {
    baton_model_info notes = baton_layer_info(net);
    baton_tape *tape = x ? bt_evaluation_tape() : NULL;
    baton_tensor *row = NULL;
    int status = tape ? predict_batch(tape, net, x, 0, 1, &row) : (int)baton_error_code();
    *prediction = row && !status ? read_row(&notes, bt_floats(row), row->size) : (baton_prediction){-1, NULL, NAN};
    if (!status && outputs) *outputs = row;
    else baton_tensor_free(row);
    baton_tape_free(tape);
    baton_tensor_free(x);
    return status;
}

int baton_predict_floats(const baton_layer *net, const float *values, baton_prediction *prediction,
                         baton_tensor **outputs) {
    if (outputs) *outputs = NULL;
    if (!net || !values || !prediction) return BT_GOT_NULL();
    baton_model_info notes = baton_layer_info(net);
    return predict_one(net, baton_input_from_floats(&notes, values, 1), prediction, outputs);
}

int baton_predict_pixels(const baton_layer *net, const uint8_t *pixels, int64_t height, int64_t width, int64_t channels,
                         baton_prediction *prediction, baton_tensor **outputs) {
    if (outputs) *outputs = NULL;
    if (!net || !pixels || !prediction) return BT_GOT_NULL();
    baton_model_info notes = baton_layer_info(net);
    return predict_one(net, baton_input_from_pixels(&notes, pixels, height, width, channels), prediction, outputs);
}
