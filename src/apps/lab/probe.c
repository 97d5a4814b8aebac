/* Looking inside a network, and trying out steps, without disturbing its training. */
#include "apps/lab/lab.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *type;
    baton_layer **layers;
    int count;
} layer_search;

static int add_if_of_type(const char *path, baton_layer *layer, void *context) {
    (void)path;
    layer_search *search = context;
    if (search->count < MAX_HIDDEN && !strcmp(baton_layer_type_name(layer), search->type))
        search->layers[search->count++] = layer;
    return 0;
}

int find_layers(const baton_layer *net, const char *type, baton_layer **layers) {
    layer_search search = {type, layers};
    baton_each_layer(net, add_if_of_type, &search);
    return search.count;
}

baton_tensor *watched_pass(laboratory *lab, const baton_layer *net, baton_batch batch) {
    baton_layer *layers[2 * MAX_HIDDEN];
    int count = find_layers(net, "Sigmoid", layers);
    count += find_layers(net, "BatchNorm1d", layers + count);
    baton_tape_begin(lab->tape, BATON_PROBE);
    for (int i = 0; i < count; i++)
        if (baton_watch(lab->tape, layers[i])) return NULL;
    return baton_cross_entropy(lab->tape, baton_forward(lab->tape, net, batch.x), batch.y, NULL);
}

/* A walk over a network's parameters as one row of numbers. Without `values`, it only counts them. */
typedef struct {
    enum { READ_WEIGHTS, WRITE_WEIGHTS, TAKE_GRADIENT } action;
    float *values;
    int64_t size;
} parameter_walk;

static int visit_parameter(const char *path, baton_tensor *tensor, bool is_parameter, void *context) {
    (void)path;
    parameter_walk *walk = context;
    if (!is_parameter) return 0;
    int status = 0;
    if (walk->values && walk->action == WRITE_WEIGHTS) status = baton_tensor_write(tensor, walk->values + walk->size);
    else if (walk->values)
        status =
            baton_tensor_read(walk->action == READ_WEIGHTS ? tensor : baton_grad(tensor), walk->values + walk->size);
    walk->size += baton_tensor_size(tensor);
    return status || walk->action != TAKE_GRADIENT ? status : baton_clear_grad(tensor);
}

int take_gradient(const baton_layer *net, float *values) {
    return baton_each_tensor(net, visit_parameter, &(parameter_walk){TAKE_GRADIENT, values});
}

double loss_and_gradient(laboratory *lab, const foothold *here, float *gradient) {
    baton_tensor *loss = watched_pass(lab, here->net, here->batch);
    return check(lab, !baton_backward(lab->tape, loss) && !take_gradient(here->net, gradient)) ? baton_item(loss) : NAN;
}

bool take_foothold(laboratory *lab, foothold *here, baton_layer *net, uint64_t seed) {
    parameter_walk count = {READ_WEIGHTS};
    baton_each_tensor(net, visit_parameter, &count);
    *here = (foothold){net, .size = count.size, .weights = bt_calloc(3 * count.size, sizeof(float))};
    if (!here->weights) return check(lab, false);
    here->gradient = here->weights + here->size;
    here->scratch = here->gradient + here->size;
    baton_each_tensor(net, visit_parameter, &(parameter_walk){READ_WEIGHTS, here->weights});
    here->loader = draw_batch(lab->data.train, PAPER_BATCH, seed, &here->batch);
    here->loss = check(lab, here->loader) ? loss_and_gradient(lab, here, here->gradient) : NAN;
    return isfinite(here->loss);
}

int step_from(foothold *here, double rate) {
    for (int64_t i = 0; i < here->size; i++) here->scratch[i] = (float)(here->weights[i] - rate * here->gradient[i]);
    return baton_each_tensor(here->net, visit_parameter, &(parameter_walk){WRITE_WEIGHTS, here->scratch});
}

void leave_foothold(foothold *here) {
    baton_each_tensor(here->net, visit_parameter, &(parameter_walk){WRITE_WEIGHTS, here->weights});
    baton_loader_free(here->loader);
    free(here->weights);
}
