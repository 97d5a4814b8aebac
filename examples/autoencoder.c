/* A convolutional autoencoder: squeezes each MNIST digit into 16 numbers, and draws it again from those.
 *
 *     cc autoencoder.c $(pkg-config --cflags --libs baton) -lm -o autoencoder
 *     ./autoencoder DATA [EPOCHS]
 *
 * DATA is a folder with the four files of MNIST or Fashion-MNIST. The labels are not used. */
#include <baton/baton.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 28, CODE = 16, SHOWN = 3 };

static baton_layer *convolution(int inputs, int outputs, int stride) {
    baton_conv2d_options options = {.stride = stride, .padding = 1, .no_bias = true};
    return BATON_SEQUENTIAL(baton_nn_conv2d(inputs, outputs, 3, &options), baton_nn_batchnorm2d(outputs, NULL),
                            baton_nn_relu());
}

/* To get the codes alone, run baton_layer_find(net, "encoder"). */
static baton_layer *autoencoder(void) {
    baton_layer *encoder = BATON_SEQUENTIAL(convolution(1, 16, 2),              /* [N, 16, 14, 14] */
                                            convolution(16, 32, 2),             /* [N, 32, 7, 7] */
                                            baton_nn_flatten(),                 /* [N, 1568] */
                                            baton_nn_linear(1568, CODE, NULL)); /* [N, CODE] */

    baton_conv2d_options padded = {.padding = 1};
    baton_layer *decoder = BATON_SEQUENTIAL(baton_nn_linear(CODE, 1568, NULL), baton_nn_relu(), /* [N, 1568] */
                                            baton_nn_unflatten(1, BATON_SHAPE(32, 7, 7)),       /* [N, 32, 7, 7] */
                                            baton_nn_upsample(2),                               /* [N, 32, 14, 14] */
                                            convolution(32, 16, 1),                             /* [N, 16, 14, 14] */
                                            baton_nn_upsample(2),                               /* [N, 16, 28, 28] */
                                            baton_nn_conv2d(16, 1, 3, &padded));                /* [N, 1, 28, 28] */
    return BATON_SEQUENTIAL(baton_named("encoder", encoder), baton_named("decoder", decoder));
}

/* The target is the input itself, whose pixels lie in [0, 1]. The network gives a logit for each. */
static int train_epoch(baton_tape *tape, baton_layer *net, baton_optimizer *adam, baton_loader *loader) {
    for (baton_batch batch; baton_loader_next(loader, &batch);) {
        baton_tape_begin(tape, BATON_TRAIN);
        baton_tensor *loss = baton_bce_with_logits(tape, baton_forward(tape, net, batch.x), batch.x);
        if (baton_backward(tape, loss) || baton_step(adam)) return 1;
    }
    return baton_loader_status(loader);
}

/* Prints the first pictures side by side. A character is twice as high as wide, so every other row is left out. */
static int draw(baton_tape *tape, baton_tensor *pictures) {
    float pixels[SHOWN][SIDE][SIDE] = {0};
    if (baton_tensor_read(baton_slice(tape, pictures, 0, 0, SHOWN), (float *)pixels)) return 1;
    for (int y = 0; y < SIDE; y += 2) {
        for (int i = 0; i < SHOWN; i++)
            for (int x = 0; x < SIDE; x++) putchar(" .:+#"[(int)(4.99F * pixels[i][y][x])]);
        putchar('\n');
    }
    return 0;
}

static int show_results(baton_tape *tape, const baton_layer *net, const baton_dataset *test) {
    baton_loader *loader = baton_loader_new(test, 1000, NULL);
    baton_batch batch = {0};
    baton_loader_next(loader, &batch);

    baton_tape_begin(tape, BATON_EVAL);
    baton_tensor *redrawn = baton_sigmoid(tape, baton_forward(tape, net, batch.x));
    baton_tensor *error = baton_mse(tape, redrawn, batch.x);
    baton_tensor *variance = baton_mean(tape, baton_var(tape, batch.x, BATON_AXES(0), false, 0), BATON_ALL_AXES, false);
    int failed = !variance || draw(tape, batch.x) || draw(tape, redrawn);
    if (!failed)
        printf("Squared error a pixel on %d test pictures: %.4f. Always drawing their mean gives %.4f.\n",
               (int)batch.size, baton_item(error), baton_item(variance));
    baton_loader_free(loader);
    return failed;
}

int main(int argc, char **argv) {
    int epochs = argc > 2 ? atoi(argv[2]) : 1;
    if (argc < 2 || argc > 3 || epochs < 1) {
        fprintf(stderr, "usage: %s DATA [EPOCHS]\n", argv[0]);
        return 2;
    }
    baton_dataset_options pictures = {.unlabeled = true, .size = SIDE, .channels = 1};
    baton_dataset *train = baton_dataset_open(argv[1], BATON_SPLIT_TRAIN, &pictures);
    baton_dataset *test = baton_dataset_open(argv[1], BATON_SPLIT_TEST, &pictures);
    baton_loader *loader = baton_loader_new(train, 64, &(baton_loader_options){.shuffle = true});
    baton_layer *net = autoencoder();
    baton_optimizer *adam = baton_adam(net, 3e-3, NULL);
    baton_tape *tape = baton_tape_new();

    int failed = !loader || !test;
    for (int epoch = 1; !failed && epoch <= epochs; epoch++) {
        fprintf(stderr, "epoch %d of %d\n", epoch, epochs);
        failed = train_epoch(tape, net, adam, loader);
    }
    failed = failed || show_results(tape, net, test);
    if (failed) fprintf(stderr, "%s\n", baton_error());

    baton_tape_free(tape);
    baton_optimizer_free(adam);
    baton_layer_free(net);
    baton_loader_free(loader);
    baton_dataset_free(test);
    baton_dataset_free(train);
    return failed;
}
