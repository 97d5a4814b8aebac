/* Baton from the inside out: an own op (softplus), an own layer (RMS normalization), a check of their gradients, and a
 * training loop written by hand. The task is to tell two interlocked spirals apart. */
#include "apps/common/flags.h"

#include <baton/baton.h>
#include <math.h>

enum { POINTS = 256, WIDTH = 32 };

/* ---- An own op: y = log(1 + eˣ), whose slope is sigmoid(x) ---- */

static int softplus_forward(const baton_array *x, float *y, void *context) {
    (void)context;
    for (int64_t i = 0; i < x->size; i++) y[i] = fmaxf(x->values[i], 0) + log1pf(expf(-fabsf(x->values[i])));
    return 0;
}

static int softplus_backward(const baton_array *x, const baton_array *y, const float *dy, float *const *dx,
                             void *context) {
    (void)context;
    for (int64_t i = 0; i < y->size; i++) dx[0][i] = dy[i] / (1 + expf(-x->values[i]));
    return 0;
}

static baton_tensor *softplus(baton_tape *tape, baton_tensor *const *x, void *context) {
    static const baton_op op = {"softplus", softplus_forward, softplus_backward};
    return baton_apply(tape, &op, x, 1, baton_tensor_shape(x[0]), context);
}

/* ---- An own layer: h = linear(x), then softplus(gain·h / √(mean(h²) + ε)). The tape derives its backward. ---- */

static baton_tensor *block_forward(baton_tape *tape, const baton_layer *self, baton_tensor *x) {
    baton_tensor *h = baton_forward(tape, baton_layer_find(self, "linear"), x);
    baton_tensor *mean_square = baton_mean(tape, baton_pow(tape, h, 2), BATON_AXES(-1), true);
    h = baton_div(tape, h, baton_sqrt(tape, baton_add_scalar(tape, mean_square, 1e-5)));
    h = baton_mul(tape, h, baton_layer_tensor(self, "gain"));
    return softplus(tape, &h, NULL);
}

static baton_layer *block(int64_t in, int64_t out) {
    baton_layer *layer = baton_layer_new(&(baton_layer_type){.name = "RMSBlock", .forward = block_forward}, NULL);
    layer = baton_layer_add_child(layer, "linear", baton_nn_linear(in, out, NULL));
    return baton_layer_add_parameter(layer, "gain", baton_tensor_full(BATON_SHAPE(out), 2));
}

/* ---- Data, checks and the loop ---- */

typedef struct {
    baton_tensor *x, *y;
} points;

/* A shift of 0.5 gives the points half-way between those of shift 0. */
static points spirals(float shift) {
    float x[POINTS][2];
    int32_t y[POINTS];
    for (int i = 0; i < POINTS; i++) {
        y[i] = i % 2;
        float radius = 0.1F + ((float)(i - y[i]) + 2 * shift) / POINTS, angle = 9 * radius + 3.14159F * (float)y[i];
        x[i][0] = radius * cosf(angle);
        x[i][1] = radius * sinf(angle);
    }
    return (points){baton_tensor_new(BATON_SHAPE(POINTS, 2), &x[0][0]), baton_labels_new(POINTS, y)};
}

static int check(baton_layer *net) {
    baton_tensor *x = baton_tensor_normal(BATON_SHAPE(5, 2), 0, 1);
    int failed = baton_check_gradients(softplus, &x, 1, NULL, NULL) || baton_check_layer_gradients(net, x, NULL);
    baton_tensor_free(x);
    if (!failed) puts("The gradients of the op and of the network agree with finite differences.");
    return failed;
}

static int train(baton_tape *tape, baton_layer *net, points data, int64_t steps) {
    baton_schedule schedule = {BATON_SCHEDULE_ONE_CYCLE, .rate = 0.03, .steps = steps};
    baton_adam_options options = {.no_decay_on_norm_and_bias = true, .clip_norm = 1};
    baton_optimizer *adamw = baton_adamw(net, schedule.rate, 0.01, &options);
    int failed = 0;
    for (int64_t step = 0; !failed && step < steps; step++) {
        baton_tape_begin(tape, BATON_TRAIN);
        baton_tensor *loss = baton_cross_entropy(tape, baton_forward(tape, net, data.x), data.y, NULL);
        failed = baton_backward(tape, loss) || baton_optimizer_set_rate(adamw, baton_schedule_rate(&schedule, step)) ||
                 baton_step(adamw);
        if (!failed && step % 100 == 0) fprintf(stderr, "step %4lld  loss %.4f\n", (long long)step, baton_item(loss));
    }
    baton_optimizer_free(adamw);
    return failed;
}

static int score(baton_tape *tape, const baton_layer *net, points data) {
    int32_t guesses[POINTS], labels[POINTS];
    baton_tape_begin(tape, BATON_EVAL);
    if (baton_labels_read(baton_argmax(tape, baton_forward(tape, net, data.x), -1), guesses) ||
        baton_labels_read(data.y, labels))
        return 1;
    int right = 0;
    for (int i = 0; i < POINTS; i++) right += guesses[i] == labels[i];
    printf("%d of %d new points are classified correctly.\n", right, POINTS);
    return 0;
}

int main(int argc, char **argv) {
    int64_t steps = 400, seed = 1, threads = 0;
    const flag flags[] = {
        {"--steps N", "training steps", .integer = &steps, .positive = true},
        {"--seed N", "seed of the weights", .integer = &seed},
        {"--threads N", "threads to compute on (default: BATON_THREADS, or one for each CPU)", .integer = &threads,
         .most = 256},
        {0},
    };
    parse_flags(&(program){"baton-custom", "Checks an own op and an own layer, and trains them on two spirals.", flags},
                argc, argv);
    baton_seed((uint64_t)seed);
    baton_layer *net = BATON_SEQUENTIAL(block(2, WIDTH), block(WIDTH, WIDTH), baton_nn_linear(WIDTH, 2, NULL));
    baton_tape *tape = baton_tape_new();
    points seen = spirals(0), unseen = spirals(0.5F);

    int failed =
        baton_set_threads((int)threads) || check(net) || train(tape, net, seen, steps) || score(tape, net, unseen);

    baton_tape_free(tape);
    baton_layer_free(net);
    baton_tensor *tensors[] = {seen.x, seen.y, unseen.x, unseen.y};
    for (int i = 0; i < 4; i++) baton_tensor_free(tensors[i]);
    return exit_code(failed);
}
