/* An op and a layer of your own, a check of their gradients, and a network that trains with them.
 *
 *     cc custom.c $(pkg-config --cflags --libs baton) -lm -o custom
 *     ./custom
 *
 * Both make up the Snake activation, x + sin²(αx) / α, which suits periodic data. */
#include <baton/baton.h>
#include <math.h>
#include <stdio.h>

/* ---- An op works on plain floats, and brings its own backward: y = x + sin²x, whose slope is 1 + sin 2x. ---- */

static int snake_forward(const baton_array *x, float *y, void *context) {
    (void)context;
    for (int64_t i = 0; i < x->size; i++) {
        float sine = sinf(x->values[i]);
        y[i] = x->values[i] + sine * sine;
    }
    return 0;
}

/* The chain rule: d loss / dx = d loss / dy · dy / dx. dx[0] goes with the first input, here the only one. */
static int snake_backward(const baton_array *x, const baton_array *y, const float *dy, float *const *dx,
                          void *context) {
    (void)context;
    for (int64_t i = 0; i < y->size; i++) dx[0][i] = dy[i] * (1 + sinf(2 * x->values[i]));
    return 0;
}

static baton_tensor *snake(baton_tape *tape, baton_tensor *x) {
    static const baton_op op = {.name = "snake", .forward = snake_forward, .backward = snake_backward};
    return baton_apply(tape, &op, &x, 1, baton_tensor_shape(x), NULL);
}

/* ---- A layer holds parameters and calls ops, so the tape derives its backward: y = snake(α·x) / α. ---- */

static baton_tensor *snake_layer_forward(baton_tape *tape, const baton_layer *self, baton_tensor *x) {
    baton_tensor *alpha = baton_layer_tensor(self, "alpha");
    return baton_div(tape, snake(tape, baton_mul(tape, x, alpha)), alpha);
}

static baton_layer *snake_layer(int features) {
    baton_layer *layer = baton_layer_new(&(baton_layer_type){.name = "Snake", .forward = snake_layer_forward}, NULL);
    return baton_layer_add_parameter(layer, "alpha", baton_tensor_full(BATON_SHAPE(features), 2));
}

/* ---- Check, then train. Put a mistake in the slope above, and the check names the element that is wrong. ---- */

enum { POINTS = 128, STEPS = 200 };

static int train(baton_layer *net, baton_tensor *x, baton_tensor *y) {
    baton_optimizer *adam = baton_adam(net, 0.01, NULL);
    baton_tape *tape = baton_tape_new();
    int failed = 0;
    for (int step = 0; !failed && step <= STEPS; step++) {
        baton_tape_begin(tape, BATON_TRAIN);
        baton_tensor *loss = baton_mse(tape, baton_forward(tape, net, x), y);
        failed = baton_backward(tape, loss) || baton_step(adam);
        if (!failed && step % 50 == 0) printf("step %3d  loss %.5f\n", step, baton_item(loss));
    }
    baton_tape_free(tape);
    baton_optimizer_free(adam);
    return failed;
}

int main(void) {
    float times[POINTS], heights[POINTS]; /* a wave on a slope */
    for (int i = 0; i < POINTS; i++) {
        times[i] = 6.0F * (float)i / POINTS - 3;
        heights[i] = sinf(4 * times[i]) + times[i] / 2;
    }
    baton_tensor *x = baton_tensor_new(BATON_SHAPE(POINTS, 1), times);
    baton_tensor *y = baton_tensor_new(BATON_SHAPE(POINTS, 1), heights);
    baton_layer *net = BATON_SEQUENTIAL(baton_nn_linear(1, 16, NULL), snake_layer(16), baton_nn_linear(16, 1, NULL));

    int failed = baton_check_layer_gradients(net, x, NULL);
    if (!failed) puts("The gradients agree with finite differences.");
    failed = failed || train(net, x, y);
    if (failed) fprintf(stderr, "%s\n", baton_error());

    baton_layer_free(net);
    baton_tensor_free(y);
    baton_tensor_free(x);
    return failed;
}
