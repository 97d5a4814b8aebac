/* Trains a convolutional network on CIFAR with and without batch norm, through baton_fit, and writes a report that
 * compares the two runs.
 *
 *     cc cifar.c $(pkg-config --cflags --libs baton) -lm -o cifar
 *     ./cifar DATA [EPOCHS]
 *
 * DATA is the folder of CIFAR-10's or CIFAR-100's binary files, or one with train/CLASS/ and test/CLASS/ pictures.
 * It writes cifar-report/, and the batch-normalized model as cifar.safetensors, for fine_tune.c and serve.c. */
#include <baton/baton.h>
#include <stdio.h>
#include <stdlib.h>

enum { PLAIN, BATCH_NORM, RUNS };
static const char *const names[RUNS] = {"plain", "batch norm"};

/* Batch norm subtracts the mean, which would cancel a bias before it. */
static baton_layer *convolution(int inputs, int outputs, bool batch_norm) {
    baton_conv2d_options options = {.padding = 1, .no_bias = batch_norm};
    baton_layer *conv = baton_nn_conv2d(inputs, outputs, 3, &options);
    if (batch_norm) return BATON_SEQUENTIAL(conv, baton_nn_batchnorm2d(outputs, NULL), baton_nn_relu());
    return BATON_SEQUENTIAL(conv, baton_nn_relu());
}

static baton_layer *network(int64_t classes, bool batch_norm) {
    baton_layer *net = BATON_SEQUENTIAL(convolution(3, 32, batch_norm),        /* [N, 32, 32, 32] */
                                        convolution(32, 32, batch_norm),       /* [N, 32, 32, 32] */
                                        baton_nn_maxpool2d(2, NULL),           /* [N, 32, 16, 16] */
                                        convolution(32, 64, batch_norm),       /* [N, 64, 16, 16] */
                                        convolution(64, 64, batch_norm),       /* [N, 64, 16, 16] */
                                        baton_nn_maxpool2d(2, NULL),           /* [N, 64, 8, 8] */
                                        convolution(64, 128, batch_norm),      /* [N, 128, 8, 8] */
                                        convolution(128, 128, batch_norm),     /* [N, 128, 8, 8] */
                                        baton_nn_maxpool2d(2, NULL),           /* [N, 128, 4, 4] */
                                        baton_nn_flatten(),                    /* [N, 2048] */
                                        baton_nn_linear(2048, classes, NULL)); /* [N, classes] */

    baton_seed(1); /* so that both runs start from the same weights, and see the same batches */
    baton_init_kaiming(net);
    return net;
}

static int train_run(int run, const baton_dataset *train, const baton_dataset *test, int epochs,
                     baton_history *history) {
    baton_layer *net = network(baton_dataset_info(train).classes.count, run == BATCH_NORM);
    /* Clipping keeps the first large gradients from wrecking the weights. */
    baton_optimizer *sgd = baton_sgd(
        net, 0.1, &(baton_sgd_options){.momentum = 0.9, .nesterov = true, .weight_decay = 5e-4, .clip_norm = 1});
    baton_fit_options options = {
        .epochs = epochs,
        .batch_size = 128,
        .flip = true, /* mirror half of the pictures */
        .shift = 2,   /* and move each by up to 2 pixels */
        .schedule = {.kind = BATON_SCHEDULE_ONE_CYCLE},
        .test = test,
        .record_every = 100, /* steps between the points of the report's curves */
        .model_path = run == BATCH_NORM ? "cifar.safetensors" : NULL,
        .progress = stderr,
        .label = names[run],
    };
    int failed = baton_fit(net, sgd, train, &options, history);
    baton_optimizer_free(sgd);
    baton_layer_free(net);

    if (history->ending == BATON_FIT_DIVERGED) { /* that is a result too, and the report shows it */
        printf("%-10s  diverged\n", names[run]);
        return 0;
    }
    if (!failed) printf("%-10s  %.2f%%\n", names[run], 100 * history->records[history->count - 1].test.accuracy);
    return failed;
}

int main(int argc, char **argv) {
    int epochs = argc > 2 ? atoi(argv[2]) : 2;
    if (argc < 2 || argc > 3 || epochs < 1) {
        fprintf(stderr, "usage: %s DATA [EPOCHS]\n", argv[0]);
        return 2;
    }
    baton_dataset *train =
        baton_dataset_open(argv[1], BATON_SPLIT_TRAIN, &(baton_dataset_options){.size = 32, .channels = 3});
    int failed = baton_dataset_standardize(train);

    /* The test pictures get the size, scaling and class numbers of the training pictures. */
    baton_model_info info = baton_dataset_info(train);
    baton_dataset *test =
        failed ? NULL : baton_dataset_open(argv[1], BATON_SPLIT_TEST, &(baton_dataset_options){.like = &info});

    baton_history histories[RUNS] = {0};
    failed = !test || train_run(PLAIN, train, test, epochs, &histories[PLAIN]) ||
             train_run(BATCH_NORM, train, test, epochs, &histories[BATCH_NORM]) ||
             baton_write_comparison(histories, names, RUNS, "CIFAR with and without batch norm", "cifar-report");
    if (failed) fprintf(stderr, "%s\n", baton_error());
    else puts("Report: cifar-report/report.html");

    for (int run = 0; run < RUNS; run++) baton_history_free(&histories[run]);
    baton_dataset_free(test);
    baton_dataset_free(train);
    return failed;
}
