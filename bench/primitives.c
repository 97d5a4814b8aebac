/* Expressions of primitive ops, such as a user's own layer is made of. x is [256, 4096], and w is [4096]. */
#include "workloads.h"

static baton_tensor *softmax(baton_tape *t, baton_tensor *x, baton_tensor *w) {
    (void)w;
    return baton_softmax(t, x, -1);
}

static baton_tensor *log_softmax(baton_tape *t, baton_tensor *x, baton_tensor *w) {
    (void)w;
    return baton_log_softmax(t, x, -1);
}

static baton_tensor *broadcast(baton_tape *t, baton_tensor *x, baton_tensor *w) {
    return baton_add(t, baton_mul(t, x, w), w);
}

static baton_tensor *exp_log(baton_tape *t, baton_tensor *x, baton_tensor *w) {
    (void)w;
    return baton_log(t, baton_add_scalar(t, baton_exp(t, x), 1));
}

static baton_tensor *clamp(baton_tape *t, baton_tensor *x, baton_tensor *w) {
    (void)w;
    return baton_clamp(t, x, -1, 1);
}

static baton_tensor *transpose(baton_tape *t, baton_tensor *x, baton_tensor *w) {
    (void)w;
    return baton_matmul(t, baton_slice(t, x, 0, 0, 64), baton_permute(t, x, BATON_AXES(1, 0)));
}

static baton_tensor *scaled(baton_tape *t, baton_tensor *x, baton_tensor *square, baton_tensor *w) {
    return baton_mul(t, baton_div(t, x, baton_sqrt(t, baton_add_scalar(t, square, 1e-5))), w);
}

static baton_tensor *rms_norm(baton_tape *t, baton_tensor *x, baton_tensor *w) {
    return scaled(t, x, baton_mean(t, baton_mul(t, x, x), BATON_AXES(1), true), w);
}

static baton_tensor *batch_norm(baton_tape *t, baton_tensor *x, baton_tensor *w) {
    baton_tensor *centred = baton_sub(t, x, baton_mean(t, x, BATON_AXES(0), true));
    return scaled(t, centred, baton_var(t, x, BATON_AXES(0), true, 0), w);
}

const workload primitives[] = {
    {"softmax", .batch = {2, {256, 4096}}, .expression = softmax},
    {"log-softmax", .batch = {2, {256, 4096}}, .expression = log_softmax},
    {"broadcast", .batch = {2, {256, 4096}}, .expression = broadcast},
    {"exp-log", .batch = {2, {256, 4096}}, .expression = exp_log},
    {"clamp", .batch = {2, {256, 4096}}, .expression = clamp},
    {"transpose", .batch = {2, {256, 4096}}, .expression = transpose},
    {"rms-norm", .batch = {2, {256, 4096}}, .expression = rms_norm},
    {"batch-norm", .batch = {2, {256, 4096}}, .expression = batch_norm},
    {0},
};
