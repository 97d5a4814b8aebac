/* From a program's own arrays to a saved Conv1d model, and from that file to answers on new readings.
 *
 *     cc signals.c $(pkg-config --cflags --libs baton) -lm -o signals
 *     ./signals
 *
 * The readings are made up: noisy waves of three shapes. Put yours in `measure`. It writes signals.safetensors. */
#include <baton/baton.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = 64, WINDOWS = 1500 };
enum { SINE, SQUARE, SAWTOOTH, WAVES };
static const char *const wave_names[WAVES] = {"sine", "square", "sawtooth"};

static double uniform(double low, double high) { return low + (high - low) * rand() / RAND_MAX; }

/* One window of raw readings, as a 10-bit converter would give them. */
static void measure(int wave, float window[LENGTH]) {
    double period = uniform(12, 24), start = uniform(0, period);
    for (int t = 0; t < LENGTH; t++) {
        double phase = fmod((start + t) / period, 1);
        double height = sin(6.2832 * phase);
        if (wave == SQUARE) height = phase < 0.5 ? 1 : -1;
        if (wave == SAWTOOTH) height = 2 * phase - 1;
        window[t] = (float)(512 + 100 * height + uniform(-80, 80));
    }
}

/* An example's shape is [channels, length]. The data set copies the arrays. */
static baton_dataset *record_windows(void) {
    static float windows[WINDOWS][LENGTH];
    static int32_t labels[WINDOWS];
    for (int i = 0; i < WINDOWS; i++) {
        labels[i] = i % WAVES;
        measure(labels[i], windows[i]);
    }
    baton_targets targets = {.labels = labels, .classes = {.count = WAVES, .names = wave_names}};
    return baton_dataset_from_floats(WINDOWS, BATON_SHAPE(1, LENGTH), (const float *)windows, &targets);
}

static baton_layer *convolution(int inputs, int outputs) {
    return BATON_SEQUENTIAL(baton_nn_conv1d(inputs, outputs, 7, &(baton_conv1d_options){.no_bias = true}),
                            baton_nn_batchnorm1d(outputs, NULL), baton_nn_relu());
}

static int train_and_save(const char *path) {
    baton_layer *net = BATON_SEQUENTIAL(convolution(1, 16),                /* [N, 1, 64] → [N, 16, 58] */
                                        baton_nn_maxpool1d(2, NULL),       /* [N, 16, 29] */
                                        convolution(16, 32),               /* [N, 32, 23] */
                                        baton_nn_adaptive_avgpool1d(1),    /* [N, 32, 1]: the mean over time */
                                        baton_nn_flatten(),                /* [N, 32] */
                                        baton_nn_linear(32, WAVES, NULL)); /* [N, WAVES] */
    baton_optimizer *adam = baton_adam(net, 0.01, NULL);
    baton_dataset *all = record_windows(), *train = NULL, *test = NULL;
    baton_fit_options options = {.epochs = 5, .batch_size = 32, .schedule = {.kind = BATON_SCHEDULE_ONE_CYCLE}};
    baton_score score;

    /* Real windows resemble their neighbours in time, so test on the last ones, and not on a random draw. */
    int failed = baton_dataset_split(all, 0.2, &(baton_split_options){.in_order = true}, &train, &test) ||
                 baton_dataset_standardize(train) || baton_fit(net, adam, train, &options, NULL) ||
                 baton_evaluate(net, test, NULL, &score) || baton_save(net, path);
    if (!failed) printf("Test accuracy: %.1f%%\n", 100 * score.accuracy);

    baton_dataset_free(test);
    baton_dataset_free(train);
    baton_dataset_free(all);
    baton_optimizer_free(adam);
    baton_layer_free(net);
    return failed;
}

/* This could be another program. The file holds the scaling and the class names, so it passes raw readings. */
static int load_and_answer(const char *path) {
    baton_layer *net = baton_load(path);
    int failed = 0;
    for (int wave = 0; !failed && wave < WAVES; wave++) {
        float window[LENGTH];
        measure(wave, window);
        baton_prediction answer;
        failed = baton_predict_floats(net, window, &answer, NULL);
        if (!failed) printf("A %s wave is taken for: %s (%.0f%%)\n", wave_names[wave], answer.name, 100 * answer.value);
    }
    baton_layer_free(net);
    return failed;
}

int main(void) {
    int failed = train_and_save("signals.safetensors") || load_and_answer("signals.safetensors");
    if (failed) fprintf(stderr, "%s\n", baton_error());
    return failed;
}
