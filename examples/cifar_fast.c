/* Trains CIFAR-10 to about 84% in a minute or two, with an optimizer step of its own.
 *
 *     cc -O2 cifar_fast.c $(pkg-config --cflags --libs baton) -lm -o cifar_fast
 *     ./cifar_fast DATA [SEED]
 *
 * The ideas are those of Keller Jordan's cifar10-airbench: a frozen first layer that whitens patches, convolutions that
 * start as the identity, the Muon optimizer, a fast beta with a fixed gamma, and flips in turn. To them it adds smaller
 * pictures early in training. */
#include <assert.h>
#include <baton/baton.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef EPOCHS /* to try others: cc -DEPOCHS=15 -DBATCH_NORM=0 -DMUON_RATE=0.1 … */
#define EPOCHS 3.3
#endif
#ifndef BATCH_NORM
#define BATCH_NORM 1
#endif
#ifndef MUON_RATE
#define MUON_RATE 0.12
#endif

enum { BATCH = 250, SIDE = 32, PATCH = 3 * 2 * 2, WIDTH_1 = 32, WIDTH_2 = 96, WIDTH_3 = 160, BLOCKS = 6 };

/* Room for a batch of pictures, or for the largest weight. */
static float values[(BATCH + 1) * 3 * SIDE * SIDE];

/* ---- The network ---- */

static void rotate(float *x, float *y, float cosine, float sine) {
    float turned = cosine * *x + sine * *y;
    *y = cosine * *y - sine * *x;
    *x = turned;
}

/* Jacobi's method: rotations that leave a's eigenvalues on its diagonal, and turn the rows of `vectors` to match. */
static void diagonalize(float a[PATCH][PATCH], float vectors[PATCH][PATCH]) {
    for (int rotation = 0; rotation < 10 * PATCH * PATCH; rotation++) {
        int p = rotation / PATCH % PATCH, q = rotation % PATCH;
        if (p >= q) continue;
        float angle = atan2f(2 * a[p][q], a[p][p] - a[q][q]) / 2, c = cosf(angle), s = sinf(angle);
        for (int k = 0; k < PATCH; k++) rotate(&a[p][k], &a[q][k], c, s);
        for (int k = 0; k < PATCH; k++) rotate(&a[k][p], &a[k][q], c, s);
        for (int k = 0; k < PATCH; k++) rotate(&vectors[p][k], &vectors[q][k], c, s);
    }
}

/* x·xᵀ: the product of each row with each other one. */
static baton_tensor *gram(baton_tape *tape, baton_tensor *x) { return baton_linear(tape, x, x, NULL); }

/* A frozen convolution whose filters are the principal axes of 2×2 patches, scaled to unit variance, and their
 * negatives. Each lies in a 3×3 kernel, so that padding keeps the picture's size. */
static baton_layer *whitening(baton_tape *tape, baton_tensor *pictures) {
    baton_tape_begin(tape, BATON_EVAL);
    baton_tensor *patches = baton_reshape(tape, pictures, BATON_SHAPE(-1, 3, SIDE / 2, 2, SIDE / 2, 2));
    patches = baton_reshape(tape, baton_permute(tape, patches, BATON_AXES(1, 3, 5, 0, 2, 4)), BATON_SHAPE(PATCH, -1));
    double count = (double)baton_tensor_size(patches) / PATCH;
    float covariance[PATCH][PATCH], axes[PATCH][PATCH] = {{0}}, filters[2 * PATCH][3][3][3] = {{{{0}}}};
    if (baton_tensor_read(baton_mul_scalar(tape, gram(tape, patches), 1 / count), (float *)covariance)) return NULL;
    for (int i = 0; i < PATCH; i++) axes[i][i] = 1;
    diagonalize(covariance, axes);
    for (int i = 0; i < PATCH; i++) {
        for (int j = 0; j < PATCH; j++) {
            float weight = axes[i][j] / sqrtf(fabsf(covariance[i][i]) + 5e-4F);
            filters[i][j / 4][j / 2 % 2][j % 2] = weight;
            filters[PATCH + i][j / 4][j / 2 % 2][j % 2] = -weight;
        }
    }
    baton_layer *conv =
        baton_nn_conv2d(3, (int64_t)2 * PATCH, 3, &(baton_conv2d_options){.padding = 1, .no_bias = true});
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

static baton_layer *network(baton_layer *whiten, int64_t classes) {
    baton_layer *head = baton_nn_linear(WIDTH_3, classes, &(baton_linear_options){.no_bias = true});
    baton_init_normal(head, 1.0 / WIDTH_3);
    baton_layer_type global_max = {.name = "GlobalMax", .forward = largest_of_each_channel, .per_example = true};
    return BATON_SEQUENTIAL(whiten, baton_nn_gelu(),                                         /* [N, 24, 32, 32] */
                            block(2 * PATCH, WIDTH_1, true), block(WIDTH_1, WIDTH_1, false), /* 16 × 16 */
                            block(WIDTH_1, WIDTH_2, true), block(WIDTH_2, WIDTH_2, false),   /* 8 × 8 */
                            block(WIDTH_2, WIDTH_3, true), block(WIDTH_3, WIDTH_3, false),   /* 4 × 4 */
                            baton_layer_new(&global_max, NULL), baton_named("head", head));
}

/* ---- Muon, for the convolutions: momentum, and then a step whose singular values are all about 1 ---- */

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

/* a·x + b·y */
static baton_tensor *mix(baton_tape *tape, double a, baton_tensor *x, double b, baton_tensor *y) {
    return baton_add(tape, baton_mul_scalar(tape, x, a), baton_mul_scalar(tape, y, b));
}

static double length(baton_tape *tape, baton_tensor *x) {
    return sqrt(baton_item(baton_sum(tape, baton_mul(tape, x, x), BATON_ALL_AXES, false))) + 1e-7;
}

static int assign(baton_tensor *to, const baton_tensor *from) {
    return baton_tensor_read(from, values) || baton_tensor_write(to, values);
}

static int muon_step(baton_tape *tape, baton_tensor *weight, baton_tensor *velocity, double rate) {
    const double momentum = 0.6;
    baton_tape_begin(tape, BATON_EVAL);
    baton_tensor *gradient = baton_grad(weight), *next_velocity = mix(tape, momentum, velocity, 1, gradient);
    baton_tensor *x = baton_flatten(tape, mix(tape, momentum, next_velocity, 1, gradient), 1, -1); /* a row a filter */
    x = baton_mul_scalar(tape, x, 1 / length(tape, x));
    for (int i = 0; i < 3; i++) { /* Newton and Schulz: each singular value s becomes 3.4445·s − 4.775·s³ + 2.0315·s⁵ */
        baton_tensor *square = gram(tape, x);
        baton_tensor *rest = mix(tape, -4.775, square, 2.0315, baton_matmul(tape, square, square));
        x = mix(tape, 3.4445, x, 1, baton_matmul(tape, rest, x));
    }
    double shrink = sqrt((double)baton_tensor_shape(weight).dims[0]) / length(tape, weight); /* filters of length 1 */
    baton_tensor *next_weight = mix(tape, shrink, baton_flatten(tape, weight, 1, -1), -rate, x);
    return assign(velocity, next_velocity) || assign(weight, next_weight) || baton_clear_grad(weight);
}

/* ---- Training ---- */

/* Each picture is mirrored in every other epoch, which wastes less than a coin would. */
static int flip_in_turn(const baton_batch *batch, int64_t epoch) {
    if (baton_tensor_read(batch->x, values)) return 1;
    for (int64_t row = 0; row < batch->size * 3 * SIDE; row++) {
        if ((batch->indices[row / 3 / SIDE] + epoch) % 2 == 0) continue;
        for (float *left = values + row * SIDE, *right = left + SIDE - 1; left < right; left++, right--) {
            float pixel = *left;
            *left = *right;
            *right = pixel;
        }
    }
    return baton_tensor_write(batch->x, values);
}

static int train(baton_tape *tape, baton_layer *net, baton_loader *loader) {
    /* SGD moves the betas and the head, and leaves gamma at 1. It multiplies a group's decay by its rate, so a decay of
     * 0.001 / rate shrinks both groups alike. */
    baton_optimizer *sgd = baton_sgd(net, 1, &(baton_sgd_options){.momentum = 0.85, .nesterov = true});
    muon convs = {0};
    int failed = baton_optimizer_set_group(sgd, "*", 0, 0) ||
                 baton_optimizer_set_group(sgd, "*.bias", 10, 0.001 / 10) ||
                 baton_optimizer_set_group(sgd, "head.weight", 0.008, 0.001 / 0.008) ||
                 baton_batchnorm_set_momentum(net, 0.2) || baton_each_tensor(net, enlist, &convs);

    int64_t batches = baton_loader_batches(loader), steps = (int64_t)(EPOCHS * (double)batches);
    for (int64_t step = 0; !failed && step < steps; step++) {
        baton_batch batch;
        bool epoch_ended = !baton_loader_next(loader, &batch);
        if (epoch_ended && !baton_loader_next(loader, &batch)) break;
        double done = (double)step / (double)steps;
        failed = flip_in_turn(&batch, step / batches) || baton_tape_begin(tape, BATON_TRAIN);
        /* The first half of the steps see smaller pictures, for about half of the work. */
        baton_tensor *x = done < 0.5 ? baton_adaptive_avgpool2d(tape, batch.x, 24, 24) : batch.x;
        baton_tensor *loss = baton_cross_entropy(tape, baton_forward(tape, net, x), batch.y,
                                                 &(baton_cross_entropy_options){.label_smoothing = 0.2});
        failed = failed || baton_backward(tape, loss);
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
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "usage: %s DATA [SEED]\n", argv[0]);
        return 2;
    }
    baton_seed(argc > 2 ? strtoull(argv[2], NULL, 10) : 1);
    baton_dataset *data =
        baton_dataset_open(argv[1], BATON_SPLIT_TRAIN, &(baton_dataset_options){.size = SIDE, .channels = 3});
    int failed = baton_dataset_standardize(data);
    baton_model_info info = baton_dataset_info(data);
    baton_dataset *test =
        failed ? NULL : baton_dataset_open(argv[1], BATON_SPLIT_TEST, &(baton_dataset_options){.like = &info});

    baton_loader *loader =
        baton_loader_new(data, BATCH, &(baton_loader_options){.shuffle = true, .shift = 1, .join_single = true});
    baton_tape *tape = baton_tape_new();
    baton_batch sample;
    baton_layer *net = NULL;
    if (test && baton_loader_next(loader, &sample)) net = network(whitening(tape, sample.x), info.classes.count);

    baton_score score;
    failed = !net || train(tape, net, loader) || baton_evaluate(net, test, NULL, &score);
    if (failed) fprintf(stderr, "%s\n", baton_error());
    else printf("Test accuracy: %.2f%%\n", 100 * score.accuracy);

    baton_layer_free(net);
    baton_tape_free(tape);
    baton_loader_free(loader);
    baton_dataset_free(test);
    baton_dataset_free(data);
    return failed;
}
