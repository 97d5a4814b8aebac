/* Trains the MNIST network of Ioffe and Szegedy's paper with and without batch norm, from the same weights and on the
 * same batches, and prints both test accuracies as it goes.
 *
 *     cc mnist.c $(pkg-config --cflags --libs baton) -lm -o mnist
 *     ./mnist DATA [STEPS]
 *
 * DATA is a folder with the four files of MNIST or Fashion-MNIST, such as Baton's data/sample. */
#include <baton/baton.h>
#include <stdio.h>
#include <stdlib.h>

/* Batch norm subtracts the mean, which would cancel a bias before it. */
static baton_layer *hidden_layer(int inputs, int outputs, bool batch_norm) {
    baton_layer *linear = baton_nn_linear(inputs, outputs, &(baton_linear_options){.no_bias = batch_norm});
    if (batch_norm) return BATON_SEQUENTIAL(linear, baton_nn_batchnorm1d(outputs, NULL), baton_nn_sigmoid());
    return BATON_SEQUENTIAL(linear, baton_nn_sigmoid());
}

static baton_layer *network(bool batch_norm) {
    baton_layer *net = BATON_SEQUENTIAL(baton_nn_flatten(),                 /* [N, 1, 28, 28] → [N, 784] */
                                        hidden_layer(784, 100, batch_norm), /* [N, 100] */
                                        hidden_layer(100, 100, batch_norm), /* [N, 100] */
                                        hidden_layer(100, 100, batch_norm), /* [N, 100] */
                                        baton_nn_linear(100, 10, NULL));    /* [N, 10]: a score for each digit */

    baton_seed(1); /* so that both networks draw the same weights */
    baton_init_normal(net, 0.1);
    return net;
}

/* Forward, loss, backward, update. A failed call gives NULL and the next passes it on, so one check is enough. */
static int train_step(baton_tape *tape, baton_layer *net, baton_optimizer *sgd, baton_batch batch) {
    baton_tape_begin(tape, BATON_TRAIN);
    baton_tensor *scores = baton_forward(tape, net, batch.x);
    baton_tensor *loss = baton_cross_entropy(tape, scores, batch.y, NULL);
    return baton_backward(tape, loss) || baton_step(sgd);
}

/* baton_evaluate runs in BATON_EVAL, where batch norm takes its running statistics in place of the batch's. */
static int print_accuracies(int step, baton_layer *plain, baton_layer *normed, const baton_dataset *test) {
    baton_score without, with;
    if (baton_evaluate(plain, test, NULL, &without) || baton_evaluate(normed, test, NULL, &with)) return 1;
    printf("%6d  %9.2f%%  %9.2f%%\n", step, 100 * without.accuracy, 100 * with.accuracy);
    return 0;
}

int main(int argc, char **argv) {
    int steps = argc > 2 ? atoi(argv[2]) : 5000;
    if (argc < 2 || argc > 3 || steps < 1) {
        fprintf(stderr, "usage: %s DATA [STEPS]\n", argv[0]);
        return 2;
    }
    baton_layer *plain = network(false);
    baton_layer *normed = network(true);
    baton_optimizer *plain_sgd = baton_sgd(plain, 0.1, NULL);
    baton_optimizer *normed_sgd = baton_sgd(normed, 0.1, NULL);

    baton_dataset *train = baton_dataset_open(argv[1], BATON_SPLIT_TRAIN, NULL);
    baton_dataset *test = baton_dataset_open(argv[1], BATON_SPLIT_TEST, NULL);
    baton_loader *loader = baton_loader_new(train, 60, &(baton_loader_options){.shuffle = true, .join_single = true});
    baton_tape *tape = baton_tape_new();

    int failed = !loader || !test;
    if (!failed) printf("%6s  %10s  %10s\n", "step", "plain", "batch norm");
    for (int step = 0; !failed && step < steps;) {
        baton_batch batch;
        if (!baton_loader_next(loader, &batch)) { /* the epoch is over, and the next call starts another */
            failed = baton_loader_status(loader);
            continue;
        }
        failed = train_step(tape, plain, plain_sgd, batch) || train_step(tape, normed, normed_sgd, batch);
        step++;
        if (!failed && (step % 500 == 0 || step == steps)) failed = print_accuracies(step, plain, normed, test);
    }
    if (failed) fprintf(stderr, "%s\n", baton_error());

    baton_tape_free(tape);
    baton_loader_free(loader);
    baton_dataset_free(test);
    baton_dataset_free(train);
    baton_optimizer_free(normed_sgd);
    baton_optimizer_free(plain_sgd);
    baton_layer_free(normed);
    baton_layer_free(plain);
    return failed ? 1 : 0;
}
