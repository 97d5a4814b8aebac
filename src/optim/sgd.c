/* Stochastic gradient descent, with momentum. */
#include "optim/method.h"

#include "base/error.h"
#include "kernels/update.h"

static void sgd_update(const baton_optimizer *self, const bt_parameter *p, float *const *arrays, float grad_scale) {
    const baton_tensor *weight = p->arrays[BT_WEIGHT];
    bt_update_sgd(&(bt_sgd_update){.weight = arrays[BT_WEIGHT],
                                   .velocity = arrays[BT_FIRST_MOMENT],
                                   .grad = bt_floats(weight->grad),
                                   .grad_scale = grad_scale,
                                   .rate = (float)(self->rate * p->rate_scale),
                                   .momentum = (float)self->momentum,
                                   .decay = (float)p->decay,
                                   .nesterov = self->nesterov},
                  weight->size);
}

static bt_bounds sgd_bound(const baton_optimizer *self, const bt_parameter *p, double grad) {
    double weight = p->bounds.of[BT_WEIGHT], g = grad + p->decay * weight;
    double velocity = self->momentum * p->bounds.of[BT_FIRST_MOMENT] + g;
    return (bt_bounds){{weight + (float)(self->rate * p->rate_scale) * (g + velocity), velocity}};
}

static const bt_method plain = {"SGD", {NULL}, sgd_update, sgd_bound};
static const bt_method with_momentum = {"SGD", {"momentum_buffer"}, sgd_update, sgd_bound};

baton_optimizer *baton_sgd(baton_layer *net, double rate, const baton_sgd_options *options) {
    if (!net) return BT_PASS_NULL();
    baton_sgd_options chosen = options ? *options : (baton_sgd_options){0};
    if (!bt_setting_fits("SGD", "a momentum", chosen.momentum, 1)) return NULL;
    if (chosen.nesterov && chosen.momentum == 0)
        return BT_FAIL_NULL(BATON_ERROR_ARGUMENT, "SGD: nesterov needs a momentum above 0");
    baton_optimizer *self = bt_optimizer_new(
        chosen.momentum > 0 ? &with_momentum : &plain, net,
        (bt_common_settings){rate, chosen.weight_decay, chosen.clip_norm, chosen.no_decay_on_norm_and_bias});
    if (!self) return NULL;
    self->momentum = chosen.momentum;
    self->nesterov = chosen.nesterov;
    return self;
}
