/* Trains CIFAR-10 to over 85% in about a minute, with an optimizer step of its own.
 *
 *     cc -O2 cifar_fast.c $(pkg-config --cflags --libs baton) -lm -o cifar_fast
 *     ./cifar_fast DATA [SEED]
 *
 * Most ideas are those of Keller Jordan's cifar10-airbench: a frozen first layer that whitens patches, convolutions
 * that start as the identity, the Muon optimizer, and a high rate for beta. To them it adds filters in
 * mirrored pairs, and smaller pictures early in training. */
#include <assert.h>
#include <baton/baton.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef EPOCHS /* to try others: cc -DHOLD_OUT=1 -DEPOCHS=15 -DBATCH_NORM=0 -DMUON_RATE=0.05 … */
#define EPOCHS 3.3
#endif
#ifndef BATCH_NORM
#define BATCH_NORM 1
#endif
#ifndef MUON_RATE
#define MUON_RATE 0.09
#endif
#ifndef BIAS_RATE
#define BIAS_RATE 10.0
#endif
#ifndef HOLD_OUT /* score on a tenth of the training pictures, and leave the test set alone */
#define HOLD_OUT 0
#endif

enum { BATCH = 250, SIDE = 32, PATCH = 3 * 2 * 2, WIDTH_1 = 40, WIDTH_2 = 96, WIDTH_3 = 128, BLOCKS = 7 };
static_assert(PATCH <= WIDTH_1 && WIDTH_1 <= WIDTH_2 && WIDTH_2 <= WIDTH_3, "a block must not narrow");
static_assert(WIDTH_1 % 2 == 0 && WIDTH_2 % 2 == 0 && WIDTH_3 % 2 == 0, "channels come in pairs");

static float values[WIDTH_3 * WIDTH_3 * 3 * 3]; /* room for the largest weight */

/* a·x + b·y */
static baton_tensor *mix(baton_tape *tape, double a, baton_tensor *x, double b, baton_tensor *y) {
    return baton_add(tape, baton_mul_scalar(tape, x, a), baton_mul_scalar(tape, y, b));
}

/* x·xᵀ: the product of each row with each other one. */
static baton_tensor *gram(baton_tape *tape, baton_tensor *x) { return baton_linear(tape, x, x, NULL); }

static double length(baton_tape *tape, baton_tensor *x) {
    return sqrt(baton_item(baton_sum(tape, baton_mul(tape, x, x), BATON_ALL_AXES, false))) + 1e-7;
}

/* ---- The network ---- */

/* (matrix + ε·I)^−½ by Newton and Schulz's iteration: `root` tends to the square root of the scaled matrix, and
 * `inverse` to the inverse of that root. */
static baton_tensor *inverse_root(baton_tape *tape, baton_tensor *matrix, double epsilon) {
    float ones[PATCH][PATCH] = {{0}};
    for (int i = 0; i < PATCH; i++) ones[i][i] = 1;
    baton_tensor *identity = baton_tensor_new(BATON_SHAPE(PATCH, PATCH), (float *)ones);
    double scale = length(tape, matrix) + epsilon; /* no eigenvalue is larger */
    baton_tensor *root = mix(tape, 1 / scale, matrix, epsilon / scale, identity), *inverse = identity;
    for (int i = 0; i < 20; i++) {
        baton_tensor *correction = mix(tape, 1.5, identity, -0.5, baton_matmul(tape, inverse, root));
        root = baton_matmul(tape, root, correction);
        inverse = baton_matmul(tape, correction, inverse);
    }
    baton_tensor_free(identity);
    return baton_mul_scalar(tape, inverse, 1 / sqrt(scale));
}

/* A frozen convolution that makes the 12 values of a 2×2 patch uncorrelated and equally strong; ε keeps the faintest
 * directions, which are mostly noise, weaker. Each filter lies in a 3×3 kernel, so that padding keeps the size.
 * Channels 2k and 2k + 1 stand for a left and a right pixel, and so are the first mirrored pairs (see below). */
static baton_layer *whitening(baton_tape *tape, baton_tensor *pictures) {
    baton_tape_begin(tape, BATON_EVAL);
    /* [N, colour, y, row, x, column] → [colour·row·column, N·y·x], with the patch at (y, x) as a column */
    baton_tensor *patches = baton_reshape(tape, pictures, BATON_SHAPE(-1, 3, SIDE / 2, 2, SIDE / 2, 2));
    patches = baton_reshape(tape, baton_permute(tape, patches, BATON_AXES(1, 3, 5, 0, 2, 4)), BATON_SHAPE(PATCH, -1));
    baton_tensor *covariance = baton_mul_scalar(tape, gram(tape, patches), PATCH / (double)baton_tensor_size(patches));
    float weights[PATCH][PATCH], filters[PATCH][3][3][3] = {{{{0}}}};
    if (baton_tensor_read(inverse_root(tape, covariance, 0.001), (float *)weights)) return NULL;
    for (int i = 0; i < PATCH; i++)
        for (int j = 0; j < PATCH; j++) filters[i][j / 4][j / 2 % 2][j % 2] = weights[i][j];
    baton_layer *conv = baton_nn_conv2d(3, PATCH, 3, &(baton_conv2d_options){.padding = 1, .no_bias = true});
    baton_tensor_write(baton_layer_tensor(conv, "weight"), (float *)filters);
    baton_layer_freeze(conv, true);
    return conv;
}

/* Its first filters start by handing each input channel on unchanged. */
static baton_layer *block(int inputs, int outputs, bool halves) {
    baton_layer *conv =
        baton_nn_conv2d(inputs, outputs, 3, &(baton_conv2d_options){.padding = 1, .no_bias = BATCH_NORM});
    baton_tensor_read(baton_layer_tensor(conv, "weight"), values);
    memset(values, 0, sizeof(float) * inputs * inputs * 9);
    for (int i = 0; i < inputs; i++) values[(i * inputs + i) * 9 + 4] = 1;
    baton_tensor_write(baton_layer_tensor(conv, "weight"), values);
    return BATON_SEQUENTIAL(baton_named("conv", conv), halves ? baton_nn_maxpool2d(2, NULL) : baton_nn_identity(),
                            BATCH_NORM ? baton_nn_batchnorm2d(outputs, NULL) : baton_nn_identity(), baton_nn_gelu());
}

static baton_tensor *largest_of_each_channel(baton_tape *tape, const baton_layer *self, baton_tensor *x) {
    (void)self;
    return baton_max(tape, x, BATON_AXES(2, 3), false);
}

/* All that learns, from whitened pictures [N, 12, 32, 32] on. */
static baton_layer *classifier(int64_t classes) {
    baton_layer *head = baton_nn_linear(WIDTH_3, classes, &(baton_linear_options){.no_bias = true});
    baton_init_normal(head, 1.0 / WIDTH_3);
    baton_layer_type global_max = {.name = "GlobalMax", .forward = largest_of_each_channel, .per_example = true};
    return BATON_SEQUENTIAL(block(PATCH, WIDTH_1, true), block(WIDTH_1, WIDTH_1, false),   /* 16 × 16 */
                            block(WIDTH_1, WIDTH_2, true), block(WIDTH_2, WIDTH_2, false), /* 8 × 8 */
                            baton_nn_maxpool2d(2, NULL), block(WIDTH_2, WIDTH_3, false),   /* 4 × 4 from here on */
                            block(WIDTH_3, WIDTH_3, false), block(WIDTH_3, WIDTH_3, false),
                            baton_layer_new(&global_max, NULL), baton_named("head", head));
}

/* ---- Mirrored pairs ----
 *
 * Channel 2k + 1 finds the mirror image of what channel 2k finds, and the head weighs both alike. So one step teaches
 * the network a picture and, but for a shift of one pixel, its mirror image. This suits classes that a mirror leaves
 * alone: cats and ships, but not digits. */

/* The place of the weight that must equal weight i. `k ^ 1` is the other channel of k's pair. */
static int64_t twin_of(int64_t i, baton_shape shape) {
    if (shape.rank < 4) return i ^ 1; /* the last axis is the channels */
    int64_t inputs = shape.dims[1], output = i / 9 / inputs, input = i / 9 % inputs, row = i / 3 % 3, column = i % 3;
    return (((output ^ 1) * inputs + (input ^ 1)) * 3 + row) * 3 + (2 - column); /* left and right swap */
}

static int average_twins(baton_tensor *tensor) {
    if (baton_tensor_size(tensor) > (int64_t)(sizeof values / sizeof *values))
        return baton_fail(BATON_ERROR_SHAPE, "the data has too many classes");
    if (baton_tensor_read(tensor, values)) return 1;
    baton_shape shape = baton_tensor_shape(tensor);
    for (int64_t i = 0, size = baton_tensor_size(tensor); i < size; i++) {
        int64_t twin = twin_of(i, shape);
        values[i] = values[twin] = (values[i] + values[twin]) / 2;
    }
    return baton_tensor_write(tensor, values);
}

/* Twins that start equal, and get equal gradients, stay equal. */
static int tie_weights(const char *path, baton_tensor *tensor, bool is_parameter, void *context) {
    (void)path, (void)context;
    return is_parameter && average_twins(tensor);
}

static int tie_gradients(const char *path, baton_tensor *tensor, bool is_parameter, void *context) {
    (void)path, (void)context;
    return is_parameter && average_twins(baton_grad(tensor));
}

/* ---- Muon, for the convolutions: momentum, and then a step whose singular values are pushed towards 1 ---- */

typedef struct {
    baton_tensor *weights[BLOCKS], *velocities[BLOCKS];
    int count;
} muon;

static int enlist(const char *path, baton_tensor *tensor, bool is_parameter, void *context) {
    muon *self = context;
    if (!is_parameter || !strstr(path, "conv.weight")) return 0;
    assert(self->count < BLOCKS);
    baton_tensor *velocity = baton_tensor_zeros(baton_tensor_shape(tensor));
    self->weights[self->count] = tensor;
    self->velocities[self->count++] = velocity;
    return !velocity;
}

static int assign(baton_tensor *to, const baton_tensor *from) {
    return baton_tensor_read(from, values) || baton_tensor_write(to, values);
}

static int muon_step(baton_tape *tape, baton_tensor *weight, baton_tensor *velocity, double rate) {
    const double momentum = 0.8;
    baton_tape_begin(tape, BATON_EVAL);
    baton_tensor *gradient = baton_grad(weight), *next_velocity = mix(tape, momentum, velocity, 1, gradient);
    baton_tensor *x = mix(tape, momentum, next_velocity, 1, gradient); /* Nesterov's look ahead */
    x = baton_flatten(tape, x, 1, -1);                                 /* a row for each filter */
    x = baton_mul_scalar(tape, x, 1 / length(tape, x));
    for (int i = 0; i < 3; i++) { /* Newton and Schulz: each singular value s becomes 3.4445·s − 4.775·s³ + 2.0315·s⁵ */
        baton_tensor *square = gram(tape, x);
        baton_tensor *rest = mix(tape, -4.775, square, 2.0315, baton_matmul(tape, square, square));
        x = mix(tape, 3.4445, x, 1, baton_matmul(tape, rest, x));
    }
    /* Before the step, the filters are scaled to an average length of 1. */
    double shrink = sqrt((double)baton_tensor_shape(weight).dims[0]) / length(tape, weight);
    baton_tensor *next_weight = mix(tape, shrink, baton_flatten(tape, weight, 1, -1), -rate, x);
    return assign(velocity, next_velocity) || assign(weight, next_weight) || baton_clear_grad(weight);
}

/* ---- Training ---- */

static int train(baton_tape *tape, baton_layer *net, baton_layer *learner, baton_loader *loader) {
    /* SGD moves what Muon leaves without a gradient: gamma at a rate of 0.5, and the groups below. Beta's name is
     * "bias". A group's decay is multiplied by its rate, so 0.001 / rate shrinks both groups alike. */
    baton_optimizer *sgd = baton_sgd(learner, 1, &(baton_sgd_options){.momentum = 0.85, .nesterov = true});
    muon convs = {0};
    int failed = baton_optimizer_set_group(sgd, "*", 0.5, 0) ||
                 baton_optimizer_set_group(sgd, "*.bias", BIAS_RATE, 0.001 / BIAS_RATE) ||
                 baton_optimizer_set_group(sgd, "head.weight", 0.008, 0.001 / 0.008) ||
                 baton_batchnorm_set_momentum(learner, 0.2) || baton_each_tensor(learner, enlist, &convs) ||
                 baton_each_tensor(learner, tie_weights, NULL);

    int64_t steps = (int64_t)(EPOCHS * (double)baton_loader_batches(loader));
    for (int64_t step = 0; !failed && step < steps; step++) {
        baton_batch batch;
        bool epoch_ended = !baton_loader_next(loader, &batch);
        if (epoch_ended && !baton_loader_next(loader, &batch)) break;
        double done = (double)step / (double)steps;
        baton_tape_begin(tape, BATON_TRAIN);
        /* The first 30% of the steps see pictures of half the side, for about a third of the work. */
        baton_tensor *x = done < 0.3 ? baton_avgpool2d(tape, batch.x, 2, NULL) : batch.x;
        baton_tensor *loss = baton_cross_entropy(tape, baton_forward(tape, net, x), batch.y,
                                                 &(baton_cross_entropy_options){.label_smoothing = 0.2});
        failed = baton_backward(tape, loss) || baton_each_tensor(learner, tie_gradients, NULL);
        if (!failed && step % 100 == 0) fprintf(stderr, "%3.0f%% done, loss %.3f\n", 100 * done, baton_item(loss));

        for (int i = 0; !failed && i < convs.count; i++)
            failed = muon_step(tape, convs.weights[i], convs.velocities[i], MUON_RATE * (1 - done));
        failed = failed || baton_optimizer_set_rate(sgd, 1 - done) || baton_step(sgd);
    }
    for (int i = 0; i < convs.count; i++) baton_tensor_free(convs.velocities[i]);
    baton_optimizer_free(sgd);
    return failed || baton_loader_status(loader);
}

int main(int argc, char **argv) {
    const char *seed = argc > 2 ? argv[2] : "1";
    if (argc < 2 || argc > 3 || !*seed || seed[strspn(seed, "0123456789")]) {
        fprintf(stderr, "usage: %s DATA [SEED], where SEED is a whole number\n", argv[0]);
        return 2;
    }
    baton_seed(strtoull(seed, NULL, 10));
    baton_dataset *all =
        baton_dataset_open(argv[1], BATON_SPLIT_TRAIN, &(baton_dataset_options){.size = SIDE, .channels = 3});
    int failed = baton_dataset_standardize(all);
    baton_model_info info = baton_dataset_info(all);
    baton_dataset *kept = NULL, *test = NULL;
    if (HOLD_OUT) baton_dataset_split(all, 0.1, NULL, &kept, &test);
    else if (!failed) test = baton_dataset_open(argv[1], BATON_SPLIT_TEST, &(baton_dataset_options){.like = &info});

    baton_loader *loader = baton_loader_new(HOLD_OUT ? kept : all, BATCH,
                                            &(baton_loader_options){.shuffle = true, .shift = 1, .join_single = true});
    baton_tape *tape = baton_tape_new();
    baton_batch sample;
    baton_layer *learner = NULL, *net = NULL;
    if (test && baton_loader_next(loader, &sample)) {
        learner = classifier(info.classes.count);
        net = BATON_SEQUENTIAL(whitening(tape, sample.x), learner);
    }

    baton_score score;
    failed = !net || train(tape, net, learner, loader) || baton_evaluate(net, test, NULL, &score);
    if (failed) fprintf(stderr, "%s\n", baton_error());
    else printf("%s accuracy: %.2f%%\n", HOLD_OUT ? "Held-out" : "Test", 100 * score.accuracy);

    baton_layer_free(net);
    baton_tape_free(tape);
    baton_loader_free(loader);
    baton_dataset_free(test);
    baton_dataset_free(kept);
    baton_dataset_free(all);
    return failed;
}
