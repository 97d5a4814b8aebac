/* Your own ops, and a check of any gradient against finite differences. baton/layer.h has your own layers. */
#ifndef BATON_CUSTOM_H
#define BATON_CUSTOM_H

#include <baton/layer.h>

#define BATON_MAX_OP_INPUTS 8

BATON_BEGIN_DECLARATIONS

/* A tensor as an op sees it: plain floats in row-major order, lent for the call. */
typedef struct baton_array {
    baton_shape shape;
    int64_t size;
    const float *values;
} baton_array;

/* Both functions return 0, or what baton_fail returns. */
typedef struct baton_op {
    const char *name;
    /* Fills y, which starts as zeros, from the inputs x[0], x[1], … */
    int (*forward)(const baton_array *x, float *y, void *context);
    /* Fills dx[i] = d loss / d x[i] from dy = d loss / d y. Each dx[i] starts as zeros, or is NULL if x[i] needs no
     * gradient. An op without a backward fails the baton_backward that reaches it. */
    int (*backward)(const baton_array *x, const baton_array *y, const float *dy, float *const *dx, void *context);
} baton_op;

/* Runs and records an op whose result has that shape. The name's text and `context` must last as long as the pass. */
BATON_API baton_tensor *baton_apply(baton_tape *tape, const baton_op *op, baton_tensor *const *inputs, int64_t count,
                                    baton_shape shape, void *context);

typedef struct baton_check_options {
    double tolerance;        /* as a share of a tensor's largest gradient; default 0.002 */
    int64_t samples;         /* how many elements of each tensor to try; default 64 */
    bool running_statistics; /* check in BATON_EVAL_GRAD, not BATON_PROBE */
} baton_check_options;

typedef baton_tensor *baton_function(baton_tape *tape, baton_tensor *const *inputs, void *context);

/* Checks the gradient of each float input of `function`, whose result may have any shape; or those of x and of each
 * parameter of `layer` that is not frozen. A wrong one is a BATON_ERROR_NUMERIC that names the tensor, the element
 * and both values. An element at a kink, such as ReLU's, is passed over. Each tensor is also shifted and stretched as a
 * whole, which shows a slip in a term that its elements share, such as m − 1 for m in a norm. Values are nudged in
 * place meanwhile; afterwards values, gradients and statistics are as they were. */
BATON_API int baton_check_gradients(baton_function *function, baton_tensor *const *inputs, int64_t count, void *context,
                                    const baton_check_options *options);
BATON_API int baton_check_layer_gradients(baton_layer *layer, baton_tensor *x, const baton_check_options *options);

BATON_END_DECLARATIONS
#endif
