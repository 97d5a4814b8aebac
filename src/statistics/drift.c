/* Whether a batch norm's stored statistics are stale. docs/normalization.md reasons out the limits, and
 * bench/diagnosis/ measures how often they err. */
#include "statistics/findings.h"

#include "base/memory.h"
#include "nn/kinds.h"

#include <math.h>
#include <string.h>

/* Beyond sampling noise, healthy statistics lag behind the weights, and were taken with dropout and augmentation. */
static const double tolerance = 0.15, standard_errors = 3;
/* A gain in accuracy counts from here on, if it is also this many of its standard errors. */
static const double least_gain = 0.015, gain_standard_errors = 2;
/* A gain that is only expected must pass it by this many answers, since statistics from few examples change some. */
static const double spare_answers = 3;
static const double usual_batch_size = 32, usual_momentum = 0.1;

/* From n examples, a mean errs by σ/√n and a deviation by σ/√2n. An example's positions, and a layer's channels, may
 * move together, so neither is counted on to average that out. A running average with momentum m is as steady as the
 * plain mean of (2 − m)/m batches. */
static double drift_limit(const bt_examination *exam, const baton_layer *layer) {
    double momentum = bt_is_batchnorm(layer) ? layer->settings.norm.momentum : usual_momentum;
    double batch_size = exam->batch_size ? (double)exam->batch_size : usual_batch_size;
    double per_stored = momentum / ((2 - momentum) * batch_size), per_measured = 1 / (double)exam->population.examples;
    return tolerance + standard_errors * sqrt(1.5 * (per_stored + per_measured));
}

static double variance_of(const baton_norm_drift *norm, int64_t channel) {
    double stored = norm->stored_deviation[channel], fresh = norm->measured_deviation[channel];
    return (stored * stored + fresh * fresh) / 2;
}

/* Unless a Linear or a convolution has just mixed them, some channels may be constant but for rare values, as corner
 * pixels and the outputs of a ReLU are. Two samples then give unlike deviations, all of them small. */
static double drift_of(const baton_norm_drift *norm, bool mixed) {
    double sum = 0, least_variance = 0;
    for (int64_t c = 0; !mixed && c < norm->channels; c++)
        least_variance += variance_of(norm, c) / (double)norm->channels;
    for (int64_t c = 0; c < norm->channels; c++) {
        double shift = norm->measured_mean[c] - norm->stored_mean[c], variance = variance_of(norm, c);
        double stretch = norm->measured_deviation[c] - norm->stored_deviation[c];
        sum += shift * shift / variance + stretch * stretch / fmax(variance, least_variance);
    }
    return isnan(sum) ? INFINITY : sqrt(sum / (double)norm->channels);
}

static void copy_statistics(baton_norm_drift *norm, const bt_measured_norm *measured) {
    for (int64_t c = 0; c < norm->channels; c++) {
        norm->stored_deviation[c] = sqrt(bt_floats(measured->running_var)[c] + measured->eps);
        norm->measured_deviation[c] = sqrt(measured->moments[c].squares + measured->eps);
        norm->stored_mean[c] = bt_floats(measured->running_mean)[c];
        norm->measured_mean[c] = measured->moments[c].mean;
    }
}

int bt_measure_drift(const char *path, baton_layer *layer, void *context) {
    bt_examination *exam = context;
    const bt_measured_norm *measured = bt_measured_in(exam, layer);
    bool mixed = exam->after_weights;
    if (!layer->child_count && !layer->kind->is.identity) exam->after_weights = layer->kind->is.weighted;
    if (!measured || exam->diagnosis->norm_count == exam->population.count) return 0;
    baton_norm_drift *norm = &exam->diagnosis->norms[exam->diagnosis->norm_count++];
    int64_t channels = norm->channels = measured->running_mean->size;
    if (!(norm->layer = bt_strdup(path)) || !(norm->stored_mean = bt_calloc(4 * channels, sizeof(double))))
        return BATON_ERROR_MEMORY;
    norm->measured_mean = norm->stored_mean + channels;
    norm->stored_deviation = norm->measured_mean + channels;
    norm->measured_deviation = norm->stored_deviation + channels;
    norm->limit = drift_limit(exam, layer);
    copy_statistics(norm, measured);
    norm->drift = drift_of(norm, mixed);
    return 0;
}

/* McNemar's test: if neither set of statistics were better, each changed answer would be a coin's toss. */
static bool beats(int64_t wins, int64_t losses, int64_t examples) {
    double lead = (double)(wins - losses);
    return lead > least_gain * (double)examples && lead > gain_standard_errors * sqrt((double)(wins + losses));
}

static bool would_gain(const bt_trial *trial, int64_t examples) {
    if (trial->scored) return beats(trial->mended, trial->broken, examples);
    return trial->expected_lead > least_gain * (double)examples + spare_answers;
}

/* A gain that no layer's drift explains alone is put down to the layer that has drifted most. */
static bool is_stale(const bt_examination *exam, const baton_norm_drift *norm) {
    if (norm->drift > norm->limit) return true;
    const baton_norm_drift *norms = exam->diagnosis->norms, *worst = norms;
    for (int64_t i = 1; i < exam->diagnosis->norm_count; i++)
        if (norms[i].drift > worst->drift) worst = &norms[i];
    return norm == worst && would_gain(&exam->trial, exam->diagnosis->examples);
}

static bool is_untrained(const bt_measured_norm *norm) {
    for (int64_t c = 0; c < norm->running_mean->size; c++)
        if (bt_floats(norm->running_mean)[c] != 0 || bt_floats(norm->running_var)[c] != 1) return false;
    return true;
}

static const char *remedy_for_stale(const bt_examination *exam) {
    if (beats(exam->trial.broken, exam->trial.mended, exam->diagnosis->examples))
        return "Keep the stored statistics, since recalibrating does worse here, as it does after fine-tuning with "
               "frozen statistics or on data with only some of the classes.";
    return "Recalibrate on data like that which the model will meet, with `baton recalibrate` or baton_recalibrate.";
}

int bt_judge_statistics(bt_examination *exam, const char *path, const bt_measured_norm *measured) {
    const baton_diagnosis *diagnosis = exam->diagnosis;
    const baton_norm_drift *norm = diagnosis->norms, *end = norm + diagnosis->norm_count;
    while (norm < end && strcmp(norm->layer, path) != 0) norm++;
    bool untrained = is_untrained(measured);
    if (norm == end || !(untrained || is_stale(exam, norm))) return 0;

    bt_text text = {0};
    bt_text_add(&text, untrained ? "Every stored mean is still 0 and every variance 1, which is"
                                 : "The stored means and deviations are");
    bt_text_printf(&text, " %.2f standard deviations from the data's", norm->drift);
    if (!untrained && norm->drift > norm->limit) bt_text_printf(&text, ", where up to %.2f is normal", norm->limit);
    else if (!untrained) bt_text_add(&text, ", which is little, but the most of any layer");
    if (exam->trial.scored)
        bt_text_printf(&text, ". Recalibrating would take the accuracy from %.2f%% to %.2f%%",
                       100 * diagnosis->accuracy, 100 * diagnosis->recalibrated_accuracy);
    else if (exam->trial.classifies)
        bt_text_printf(&text, ". By its own probabilities, the recalibrated model would gain %.1f points",
                       100 * exam->trial.expected_lead / (double)diagnosis->examples);
    const char *remedy = untrained ? "Train in BATON_TRAIN with a momentum above 0, or fill them in with `baton "
                                     "recalibrate` or baton_recalibrate."
                                   : remedy_for_stale(exam);
    int status = text.status;
    if (!status)
        status = bt_add_finding(exam, untrained ? BATON_UNTRAINED_STATISTICS : BATON_STALE_STATISTICS, path,
                                norm->drift, norm->limit, remedy, "%s.", text.bytes);
    bt_text_free(&text);
    return status;
}
