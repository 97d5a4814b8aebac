/* Serves a classifier of pictures: loads it once, and answers requests on several threads that share it.
 *
 *     cc serve.c $(pkg-config --cflags --libs baton) -lm -o serve      (before glibc 2.34, add -pthread)
 *     find photos -name '*.jpg' | ./serve MODEL
 *
 * A request is a picture's path, on a line of standard input. The answers come in the order in which they are ready. */
#include <baton/baton.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { WORKERS = 4 };
static atomic_int bad_requests;

/* Prediction never writes to the model, so it needs no lock. The model's info gives the size, scaling and names. */
static int answer(const baton_layer *net, const char *path) {
    baton_model_info info = baton_layer_info(net);
    baton_dataset *file =
        baton_dataset_open(path, BATON_SPLIT_ALL, &(baton_dataset_options){.like = &info, .unlabeled = true});
    if (!file) return 1;
    const uint8_t *pixels = baton_dataset_example(file, 0).pixels;
    int64_t channels = info.input.dims[0], height = info.input.dims[1], width = info.input.dims[2];

    /* Pixels from a camera or a socket would go in here just the same, at any size. */
    baton_prediction best;
    int failed = 1;
    if (baton_dataset_count(file) != 1) baton_fail(BATON_ERROR_ARGUMENT, "%s: expected one picture", path);
    else failed = baton_predict_pixels(net, pixels, height, width, channels, &best, NULL);
    if (!failed) printf("%s: %s (%.0f%%)\n", path, best.name, 100 * best.value);
    baton_dataset_free(file);
    return failed;
}

/* A bad request costs only its own answer. Each thread has its own baton_error(). */
static void *work(void *net) {
    char path[4096];
    while (fgets(path, sizeof path, stdin)) {
        path[strcspn(path, "\r\n")] = 0;
        if (answer(net, path)) {
            fprintf(stderr, "%s\n", baton_error());
            bad_requests++;
        }
        fflush(stdout);
    }
    return NULL;
}

/* Folding merges each batch norm into the layer before it: the same answers for less work. */
static baton_layer *load_classifier(const char *path) {
    baton_layer *trained = baton_load(path), *net = NULL;
    baton_model_info info = baton_layer_info(trained);
    if (info.pixels && info.classes.count) net = baton_fold(trained);
    else if (trained) baton_fail(BATON_ERROR_ARGUMENT, "%s is no classifier of pictures", path);
    baton_layer_free(trained);
    return net;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s MODEL < PATHS\n", argv[0]);
        return 2;
    }
    baton_layer *net = load_classifier(argv[1]);
    if (!net) {
        fprintf(stderr, "%s\n", baton_error());
        return 1;
    }
    baton_set_threads(1); /* the requests run side by side, so each keeps to its worker's thread */

    pthread_t others[WORKERS - 1];
    int started = 0;
    while (started < WORKERS - 1 && pthread_create(&others[started], NULL, work, net) == 0) started++;
    work(net);
    for (int i = 0; i < started; i++) pthread_join(others[i], NULL);

    baton_layer_free(net);
    return bad_requests ? 1 : 0;
}
