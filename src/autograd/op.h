/* How to write an op. Its forward checks, computes and records; its backward stands right below:
 *
 *     typedef struct { baton_tensor *x; const float *y; } exp_state;
 *     static bt_backward exp_backward;
 *
 *     baton_tensor *baton_exp(baton_tape *tape, baton_tensor *x) {
 *         if (!bt_op_begin(tape, "exp", BT_INPUTS(x))) return NULL;
 *         baton_tensor *y = bt_output(tape, x->shape, x->layout);
 *         if (!y) return NULL;
 *         ... fill bt_floats(y) ...
 *         exp_state *state = bt_record(tape, y, exp_backward, sizeof *state, BT_INPUTS(x));
 *         if (state) *state = (exp_state){x, bt_keep(tape, y)};
 *         return bt_op_end(tape, y);
 *     }
 *
 * Every function here that fails also spoils the tape. */
#ifndef BT_OP_H
#define BT_OP_H

#include "autograd/tape.h"
#include "base/error.h"

/* An array of tensors and its count, as two arguments. */
#define BT_INPUTS(...)                                                                                                 \
    (baton_tensor *const[]){__VA_ARGS__}, (int64_t)(sizeof((baton_tensor *[]){__VA_ARGS__}) / sizeof(baton_tensor *))

/* ---- Forward ---- */

/* Whether the op may run: a pass is under way and unspoiled, and the inputs are there and hold floats. */
bool bt_op_begin(baton_tape *tape, const char *op, baton_tensor *const *inputs, int64_t count);

/* Whether an optional input is NULL, or holds floats of that shape. `role` names it in the message. */
bool bt_op_optional(baton_tape *tape, const char *role, baton_tensor *tensor, baton_shape shape);

/* Fail with "op: …", or with the message that a lower call has just set. Both return NULL. */
void *bt_op_fail(baton_tape *tape, baton_status code, const char *format, ...) BT_PRINTF(3, 4);
void *bt_op_abandon(baton_tape *tape);

/* A tensor that the tape owns: uninitialized floats; x's storage under another shape; or a new tensor (NULL if making
 * it failed), which the tape takes over. */
baton_tensor *bt_output(baton_tape *tape, baton_shape shape, bt_layout layout);
baton_tensor *bt_output_view(baton_tape *tape, baton_tensor *x, baton_shape shape, bt_layout layout);
baton_tensor *bt_output_adopt(baton_tape *tape, baton_tensor *tensor);

/* Uninitialized bytes for the op's own use, as a tensor so that bt_keep can hold them. */
baton_tensor *bt_scratch(baton_tape *tape, int64_t bytes);

/* x with `layout` as its layout: x itself, or a recorded view or copy. NULL passes through. */
baton_tensor *bt_as_layout(baton_tape *tape, baton_tensor *x, bt_layout layout);

/* Adds a node for y and returns its zeroed state. NULL if no gradient flows here, or on failure. Inputs may be NULL.
 * The state may point to the inputs, whose shapes last; their values last only through bt_keep. */
void *bt_record(baton_tape *tape, baton_tensor *y, bt_backward *backward, size_t state_size,
                baton_tensor *const *inputs, int64_t count);

/* Holds a tensor's values for the node just recorded, until its backward has run. NULL gives NULL. A node has room
 * for its inputs and three more. */
const void *bt_keep(baton_tape *tape, baton_tensor *tensor);

/* y, or NULL if the op has failed on the way. */
static inline baton_tensor *bt_op_end(const baton_tape *tape, baton_tensor *y) { return tape->failed ? NULL : y; }

/* Where to put a buffer's next values, which start as its latest ones. The buffer gets them once the outermost
 * forward has succeeded. */
void *bt_deferred_values(baton_tape *tape, baton_tensor *buffer);

/* The tape's place for values derived from `source` by a variant of `recipe`. If it holds NULL, because they are new or
 * `source` has changed, put a block from the pool there. */
float **bt_cache_slot(baton_tape *tape, const baton_tensor *source, const void *recipe, int64_t variant);

/* ---- Backward ---- */

static inline bool bt_needs_grad(const baton_tensor *tensor) { return tensor && tensor->needs_grad; }

/* Where the gradient of x goes, in x's layout; NULL on failure. Add to it if *add comes back true. Otherwise it is
 * the first, and uninitialized: write all of it. */
float *bt_grad_target(baton_tensor *x, bool *add);

/* The same for a backward that always adds: the first starts as zeros. */
float *bt_grad_sum(baton_tensor *x);

/* Adds `gradient`, whose values lie in x's order, to the gradient of x if that needs one. Shares storage if it can. */
int bt_grad_pass(baton_tensor *x, baton_tensor *gradient);

/* For a bias, whose values lie along dy's innermost axis in memory: adds the sum of dy's rows to its gradient. */
int bt_grad_from_rows(baton_tensor *bias, const baton_tensor *dy);

/* Whether a backward may overwrite dy, because nobody else will read it. */
static inline bool bt_grad_is_spare(const baton_tensor *dy) { return !dy->seen && dy->storage->references == 1; }

#endif
