/* The tape: a list of nodes in the order in which their ops ran. That order is already topological, so backward is
 * one loop from the end. Ops use autograd/op.h; this header is for containers and for what looks at a whole pass. */
#ifndef BT_TAPE_H
#define BT_TAPE_H

#include "autograd/tensor.h"
#include "base/index.h"

/* Passes dy, the gradient of the op's result, on to its inputs. Returns a status. */
typedef int bt_backward(const void *state, baton_tensor *dy);

typedef struct {
    baton_tensor *tensor; /* NULL for an optional input that was not given */
    uint64_t version;
    bool needed_grad; /* when the op ran */
    bool late;        /* it needs one only since then */
} bt_node_input;

typedef struct {
    bt_storage *storage;
    uint64_t version;
} bt_kept;

typedef struct bt_node {
    struct bt_node *previous;
    const char *op;
    bt_backward *backward; /* NULL where no gradient flows, and the node is only there to be printed */
    baton_tensor *output;
    uint64_t output_version;
    bt_node_input *inputs;
    bt_kept *kept; /* the values that backward reads */
    int64_t input_count, kept_count;
    _Alignas(max_align_t) unsigned char state[];
} bt_node;

/* The `op` of a node that changes only the order in memory. */
extern const char bt_layout_op[];

/* A growing list that holds a reference to each tensor. */
typedef struct {
    baton_tensor **items;
    int64_t count, capacity;
} bt_tensor_list;

typedef struct {
    baton_tensor *input, *output;
} bt_watch;

/* Something derived from a tensor's values, such as packed weights. It lasts across passes. */
typedef struct {
    uint64_t key; /* a hash of the storage's id, the recipe and the variant */
    uint64_t storage_id, version;
    const void *recipe;
    int64_t variant;
    int64_t last_pass;
    float *values;
} bt_cached;

/* Where an evaluation in slices stands. Inside a user's layer that allows slices, nobody else is asked. */
typedef enum { BT_WHOLE_BATCH, BT_IN_SLICES, BT_VOUCHED_FOR, BT_NEEDS_WHOLE_BATCH } bt_slicing;

/* Sees the statistics by which each batch norm is about to normalize, and may replace them; but a convolution in
 * BATON_EVAL that takes on its batch norm passes it by. It fails as an op does. See ops/normalize.h for the types. */
struct bt_norm;
struct bt_statistics;
typedef struct {
    bool (*call)(baton_tape *tape, const struct bt_norm *norm, struct bt_statistics *statistics, void *context);
    void *context;
} bt_statistics_hook;

/* Makes a batch norm's statistics, and the sums of its backward, those of all ranks. team/norm.c fills it in. */
typedef struct {
    struct baton_team *team; /* NULL for a process that works alone */
    int (*merge)(struct baton_team *team, struct bt_statistics *statistics, int64_t channels);
    int (*sum)(struct baton_team *team, void *doubles, int64_t count);
} bt_team_hook;

struct baton_tape {
    baton_mode mode;
    baton_tape_options options;
    baton_stream stream;
    bt_team_hook team;
    int64_t passes;      /* how many have begun */
    int64_t random_ops;  /* in this pass so far: each takes its own stream */
    const char *op;      /* the running op's name */
    bool failed;         /* an op has failed in this pass */
    bool failure_placed; /* and a layer has put its path in the message */
    bool backward_done;
    int forward_depth; /* of baton_forward calls */
    bt_slicing slicing;
    bt_statistics_hook statistics_hook; /* lasts across passes */
    bt_node *last_node;
    bt_tensor_list tensors;  /* all that this pass has made */
    bt_tensor_list leaves;   /* those to which backward has given a gradient, in any pass */
    bt_tensor_list deferred; /* pairs of a buffer and its next values */
    bt_watch *watches;
    int64_t watch_count, watch_capacity;
    bt_cached *cache;
    int64_t cache_count, cache_capacity;
    bt_index deferred_index, watch_index, cache_index;
};

/* baton_tape_new with this seed for its dropout, so that it draws nothing from the thread's generator. */
baton_tape *bt_tape_new(uint64_t seed);

/* Adds a reference to `tensor` to the list; and drops those from `count` on. */
int bt_list_add(bt_tensor_list *list, baton_tensor *tensor);
void bt_list_truncate(bt_tensor_list *list, int64_t count);

/* Drops the leaves whose gradients are gone, or that nobody else holds. */
void bt_forget_settled_leaves(baton_tape *tape);

/* Lets go of the values that a node kept for its backward. */
void bt_node_release_values(bt_node *node);

/* Lets go of a tape tensor's values, unless a caller has seen it. Nodes keep theirs. */
void bt_release_unseen(baton_tensor *tensor);

/* Writes what bt_deferred_values has held back, if the pass is unspoiled and no forward is running. */
void bt_commit_deferred(baton_tape *tape);

/* Frees the cached values that no pass since `oldest_pass` has used. */
void bt_cache_evict(baton_tape *tape, int64_t oldest_pass);

#endif
