/* What the exports share: checking a network, and the shapes that pass through it. */
#ifndef BT_EXPORT_H
#define BT_EXPORT_H

#include "nn/kinds.h"

/* A tape, to free, that has watched one example go through `net`. Refuses a layer that is a user's own, mixes the
 * examples of a batch, or has a tensor that a model file would refuse. */
baton_tape *bt_export_trace(const baton_layer *net, baton_shape input);

/* A layer with the shapes that it takes and gives, for a batch of one. */
typedef struct {
    const baton_layer *layer;
    baton_shape in, out;
} bt_step;

bt_step bt_step_of(baton_tape *trace, const baton_layer *layer);

#endif
