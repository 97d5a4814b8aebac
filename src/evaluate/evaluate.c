#include "evaluate/evaluate.h"

#include "autograd/tape.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/random.h"
#include "team/team.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LARGEST_BATCH = 256, VALUES_A_BATCH = 1 << 20 };

/* Names that the network does not know are no proof of a mix-up: arrays number their classes "0", "1", …. */
static int check_order(const char *what, baton_names known, baton_names given) {
    int64_t i = 0;
    while (i < bt_min(known.count, given.count) && !strcmp(known.names[i], given.names[i])) i++;
    for (int64_t k = 0; i < given.count && k < known.count; k++)
        if (!strcmp(known.names[k], given.names[i]))
            return baton_fail(BATON_ERROR_ARGUMENT,
                              "%s \"%s\" is number %" PRId64 " for the network but %" PRId64
                              " in the data; open the data with the option `like`",
                              what, given.names[i], k, i);
    return 0;
}

baton_dataset *bt_data_like(const baton_model_info *notes, const baton_dataset *data) {
    baton_model_info info = baton_dataset_info(data);
    if (check_order("class", notes->classes, info.classes) || check_order("column", notes->columns, info.columns))
        return NULL;
    baton_dataset *view = baton_dataset_part(data, 0, baton_dataset_count(data));
    if (view && notes->input.rank && baton_dataset_set_scaling(view, notes)) return baton_dataset_free(view), NULL;
    return view;
}

baton_loader *bt_loader_like(const baton_model_info *notes, const baton_dataset *data, const baton_team *team) {
    baton_model_info info = baton_dataset_info(data);
    int64_t size = 1;
    for (int axis = 0; axis < info.input.rank; axis++) size *= info.input.dims[axis];
    baton_dataset *view = bt_data_like(notes, data);
    int64_t batch_size = bt_clamp(VALUES_A_BATCH / bt_max(size, 1), 1, LARGEST_BATCH);
    baton_loader_options share = {.rank = bt_rank(team), .ranks = bt_ranks(team)};
    baton_loader *loader = baton_loader_new(view, batch_size * share.ranks, &share);
    baton_dataset_free(view);
    return loader;
}

baton_tape *bt_evaluation_tape(void) { return bt_tape_new(0); }

int bt_need_targets(const baton_dataset *data) {
    baton_model_info info = baton_dataset_info(data);
    if (info.classes.count || info.regression) return 0;
    return baton_fail(BATON_ERROR_ARGUMENT, "expected data with classes or float targets, got inputs alone");
}

baton_tensor *bt_batch_loss(baton_team *team, baton_tape *tape, baton_tensor *output, baton_tensor *target,
                            baton_loss_function *loss, const baton_cross_entropy_options *cross_entropy) {
    if (!output) return NULL;
    if (!loss && target->dtype == BT_FLOAT32) loss = baton_mse;
    uint64_t failures = bt_error_count();
    baton_tensor *result = team   ? baton_team_loss(team, tape, output, target, loss, cross_entropy)
                           : loss ? loss(tape, output, target)
                                  : baton_cross_entropy(tape, output, target, cross_entropy);
    if (!result && bt_error_count() == failures)
        return BT_FAIL_NULL(BATON_ERROR_STATE, "the loss function returned NULL");
    double value = result ? baton_item(result) : NAN;
    if (isfinite(value)) return result;
    if (result && result->size == 1)
        baton_fail(BATON_ERROR_NUMERIC, "the loss is %s", isnan(value) ? "NaN" : "infinite");
    return NULL;
}

int32_t bt_largest(const float *values, int64_t count) {
    int32_t largest = 0;
    for (int32_t i = 1; i < count; i++)
        if (values[i] > values[largest]) largest = i;
    return largest;
}

/* NaN unless there is a label, and a row of scores, for each example. */
static double count_right(const baton_tensor *output, const baton_tensor *target) {
    if (target->dtype != BT_INT32 || output->shape.rank != 2 || output->shape.dims[0] != target->size) return NAN;
    int64_t classes = output->shape.dims[1], right = 0;
    for (int64_t i = 0; i < target->size; i++)
        right += bt_largest(bt_floats(output) + i * classes, classes) == bt_labels(target)[i];
    return (double)right;
}

int bt_score(baton_team *team, baton_tape *tape, const baton_layer *net, baton_loader *loader,
             baton_loss_function *loss, baton_score *score) {
    struct {
        double loss, right, examples;
    } sum = {0};
    for (baton_batch batch; baton_loader_next(loader, &batch);) {
        if (!batch.size) continue;
        baton_tape_begin(tape, BATON_EVAL);
        baton_tensor *output = baton_forward(tape, net, batch.x);
        baton_tensor *mean = bt_batch_loss(NULL, tape, output, batch.y, loss, NULL);
        if (!mean) return (int)baton_error_code();
        sum.loss += baton_item(mean) * (double)batch.size;
        sum.right += count_right(output, batch.y);
        sum.examples += (double)batch.size;
    }
    int status = baton_loader_status(loader);
    if (status || (status = bt_team_sum(team, "scoring", &sum, 3))) return status;
    *score = (baton_score){sum.loss / sum.examples, sum.right / sum.examples, (int64_t)sum.examples};
    return 0;
}

int baton_evaluate(const baton_layer *net, const baton_dataset *data, const baton_evaluate_options *options,
                   baton_score *score) {
    if (score) *score = (baton_score){NAN, NAN, 0};
    baton_team *team = options ? options->team : NULL;
    if (!net || !data || !score) return bt_team_agree(team, __func__, BT_GOT_NULL());
    if (bt_team_compare(team, __func__, &(bt_team_setting){"number of examples", (double)baton_dataset_count(data)}, 1))
        return (int)baton_error_code();
    baton_model_info notes = baton_layer_info(net);
    baton_loader *loader = bt_need_targets(data) ? NULL : bt_loader_like(&notes, data, team);
    baton_tape *tape = loader ? bt_evaluation_tape() : NULL;
    int status =
        tape ? bt_score(team, tape, net, loader, options ? options->loss : NULL, score) : (int)baton_error_code();
    baton_tape_free(tape);
    baton_loader_free(loader);
    return bt_team_agree(team, __func__, status);
}
