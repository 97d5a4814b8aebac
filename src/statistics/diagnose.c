/* Measure the population's statistics, try the network with them, and judge each layer. */
#include "statistics/findings.h"

#include "base/memory.h"
#include "evaluate/evaluate.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { USUAL_EXAMPLES = 10000 };

static const baton_diagnosis empty = {.accuracy = NAN, .recalibrated_accuracy = NAN};

/* The trial takes the same examples as the measurement, which draws them with the same seed. */
static int measure(bt_examination *exam, const baton_layer *net, const baton_dataset *data, int64_t examples) {
    baton_model_info info = baton_layer_info(net);
    baton_recalibrate_options options = {.examples = examples};
    baton_dataset *all = bt_data_like(&info, data), *part = baton_dataset_sample(all, examples, options.seed);
    baton_tape *tape = part ? bt_evaluation_tape() : NULL;
    bool failed = !tape || bt_measure_population(&exam->population, tape, net, data, &options) ||
                  bt_run_trial(&exam->trial, tape, net, part, &exam->population);
    baton_tape_free(tape);
    baton_dataset_free(part);
    baton_dataset_free(all);
    return failed;
}

static int judge(bt_examination *exam, const baton_layer *net) {
    baton_diagnosis *diagnosis = exam->diagnosis;
    const bt_trial *trial = &exam->trial;
    diagnosis->examples = exam->population.examples;
    if (trial->scored) {
        diagnosis->accuracy = (double)trial->right / (double)diagnosis->examples;
        diagnosis->recalibrated_accuracy =
            (double)(trial->right + trial->mended - trial->broken) / (double)diagnosis->examples;
    }
    diagnosis->norms = bt_calloc(exam->population.count, sizeof *diagnosis->norms);
    return !diagnosis->norms || baton_each_layer(net, bt_measure_drift, exam) ||
           baton_each_layer(net, bt_judge_layer, exam);
}

int baton_diagnose(const baton_layer *net, const baton_dataset *data, const baton_diagnose_options *options,
                   baton_diagnosis *diagnosis) {
    if (diagnosis) *diagnosis = empty;
    if (!net || !data || !diagnosis) return BT_GOT_NULL();
    baton_diagnose_options chosen = options ? *options : (baton_diagnose_options){0};
    if (chosen.examples < 0 || chosen.batch_size < 0)
        return baton_fail(BATON_ERROR_ARGUMENT,
                          "diagnosing: expected examples and a batch size of 0 or more, got %" PRId64 " and %" PRId64,
                          chosen.examples, chosen.batch_size);
    bt_examination exam = {diagnosis,
                           .batch_size = chosen.batch_size ? chosen.batch_size : baton_layer_info(net).batch_size};
    bool failed = measure(&exam, net, data, chosen.examples ? chosen.examples : USUAL_EXAMPLES) || judge(&exam, net);
    bt_population_free(&exam.population);
    free(exam.trial.curves);
    if (failed) baton_diagnosis_free(diagnosis);
    return failed ? bt_error_prefix("diagnosing") : 0;
}

void baton_diagnosis_free(baton_diagnosis *diagnosis) {
    if (!diagnosis) return;
    for (int64_t i = 0; i < diagnosis->count; i++) {
        free(diagnosis->findings[i].layer);
        free(diagnosis->findings[i].evidence);
        free(diagnosis->findings[i].remedy);
    }
    for (int64_t i = 0; i < diagnosis->norm_count; i++) {
        free(diagnosis->norms[i].layer);
        free(diagnosis->norms[i].stored_mean); /* the four arrays are one block */
    }
    free(diagnosis->findings);
    free(diagnosis->norms);
    *diagnosis = empty;
}
