/* From a program's own arrays of signal windows to a saved Conv1d model, and then to predictions on a live buffer.
 * The signals here are made up: a two-axis vibration sensor on a machine in one of three states. */
#include "apps/common/training.h"

#include <math.h>
#include <stdlib.h>

enum { AXES = 2, LENGTH = 64, WINDOWS = 1500, STATES = 3 };
enum { SMOOTH, UNBALANCED, KNOCKING };
static const char *const state_names[STATES] = {"smooth", "unbalanced", "knocking"};

/* A hum under noise, on top of the sensor's offset. Imbalance adds a slow swing, and knocking a short burst. */
static void read_sensor(int state, float window[AXES][LENGTH]) {
    double phase = 2 * M_PI * drand48(), knock_at = 8 + (LENGTH - 16) * drand48();
    for (int axis = 0; axis < AXES; axis++) {
        for (int t = 0; t < LENGTH; t++) {
            double value = 512 + 20 * sin(0.9 * t + phase) + 40 * (drand48() - 0.5);
            if (state == UNBALANCED) value += 10 * sin(0.2 * t + phase + axis);
            if (state == KNOCKING) value += 40 * cos(2.5 * t) * exp(-fabs(t - knock_at) / 3);
            window[axis][t] = (float)value;
        }
    }
}

static baton_dataset *record_windows(void) {
    static float windows[WINDOWS][AXES][LENGTH];
    static int32_t labels[WINDOWS];
    for (int i = 0; i < WINDOWS; i++) {
        labels[i] = i % STATES;
        read_sensor(labels[i], windows[i]);
    }
    baton_targets targets = {.labels = labels, .classes = {STATES, state_names}};
    return baton_dataset_from_floats(WINDOWS, BATON_SHAPE(AXES, LENGTH), (const float *)windows, &targets);
}

static int print_findings(const baton_layer *net, const baton_dataset *test) {
    baton_diagnosis diagnosis;
    int status = baton_diagnose(net, test, NULL, &diagnosis);
    if (!status && !diagnosis.count) puts("The diagnosis has no findings.");
    for (int64_t i = 0; i < diagnosis.count; i++) {
        baton_finding finding = diagnosis.findings[i];
        printf("Layer %s: %s %s\n", finding.layer, finding.evidence, finding.remedy);
    }
    baton_diagnosis_free(&diagnosis);
    return status;
}

static int train_and_save(const char *path, int64_t epochs) {
    baton_conv1d_options conv = {.padding = 3, .no_bias = true};
    baton_layer *net = BATON_SEQUENTIAL(baton_nn_conv1d(AXES, 16, 7, &conv), baton_nn_batchnorm1d(16, NULL),
                                        baton_nn_relu(), baton_nn_maxpool1d(2, NULL), baton_nn_conv1d(16, 32, 7, &conv),
                                        baton_nn_batchnorm1d(32, NULL), baton_nn_relu(), baton_nn_adaptive_avgpool1d(1),
                                        baton_nn_flatten(), baton_nn_linear(32, STATES, NULL));
    baton_optimizer *adam = baton_adam(net, 0.01, NULL);
    baton_dataset *all = record_windows(), *train = NULL, *test = NULL;
    baton_history history = {0};

    /* Windows that follow each other in time are alike, so the test part is the last ones, not a random draw. The
     * scaling that standardizing finds is saved with the model. */
    bool failed = baton_dataset_split(all, 0.2, &(baton_split_options){.in_order = true}, &train, &test) ||
                  baton_dataset_standardize(train);
    baton_fit_options options = {.epochs = epochs,
                                 .batch_size = 32,
                                 .schedule = {BATON_SCHEDULE_ONE_CYCLE},
                                 .test = test,
                                 .model_path = path,
                                 .progress = stderr};
    failed = failed || baton_fit(net, adam, train, &options, &history) ||
             baton_write_report(&history, "Machine states", common.out) || print_findings(net, test);

    baton_history_free(&history);
    baton_dataset_free(test);
    baton_dataset_free(train);
    baton_dataset_free(all);
    baton_optimizer_free(adam);
    baton_layer_free(net);
    return failed;
}

/* This part could be another program: the model file is all that it needs, and it passes raw readings. */
static int watch_machine(const char *path) {
    baton_layer *net = baton_load(path);
    int status = 0;
    for (int state = 0; !status && state < STATES; state++) {
        float window[AXES][LENGTH];
        read_sensor(state, window);
        baton_prediction prediction;
        status = baton_predict_floats(net, (const float *)window, &prediction, NULL);
        if (!status)
            printf("The machine is %s; the model says %s (%.0f%%).\n", state_names[state], prediction.name,
                   100 * prediction.value);
    }
    baton_layer_free(net);
    return status;
}

int main(int argc, char **argv) {
    int64_t epochs = 5;
    const flag flags[] = {{"--epochs N", "how long to train", .integer = &epochs, .positive = true}, {0}};
    start_training_program("baton-signals", "Trains a Conv1d model on signal windows, and applies it to new ones.",
                           flags, "runs/signals", argc, argv);
    srand48((long)common.seed);
    char path[PATH_MAX];
    in_out_folder(path, "model.safetensors");
    return exit_code(open_out_folder(false) || train_and_save(path, epochs) || watch_machine(path));
}
