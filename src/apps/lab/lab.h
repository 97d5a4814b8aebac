/* What an experiment is, and the tools that it works with. */
#ifndef LAB_LAB_H
#define LAB_LAB_H

#include "apps/common/training.h"
#include "apps/lab/results.h"
#include "base/numbers.h"

#include <math.h>

typedef struct {
    const char *name;
    bt_colour colour;
    bool dashed;
    bool scattered; /* points in no order, which a line should not join */
} line_style;

typedef struct {
    const char *file, *title, *caption;
    bt_plot_axis x, y;       /* a logarithmic x gets a tick at each point, */
    const line_style *lines; /* [MAX_LINES] */
} chart_style;

extern const line_style plain_and_batch[MAX_LINES];

#define STEP_AXIS "Training step", .whole = true
#define ACCURACY_AXIS "Test accuracy", .percent = true
#define FULL_ACCURACY_AXIS "Test accuracy", .percent = true, .high = 1

typedef struct laboratory laboratory;

typedef struct {
    const char *name, *question, *method;
    int64_t steps;                    /* of each run, unless --steps is given */
    void (*measure)(laboratory *lab); /* with one seed */
    void (*judge)(results *found);    /* after the last seed */
    chart_style charts[MAX_CHARTS];
} experiment;

enum { EXPERIMENT_COUNT = 11 };
extern const experiment *const experiments[EXPERIMENT_COUNT];

struct laboratory {
    const experiment *current;
    results *found;
    data_pair data;
    uint64_t seed;
    baton_tape *tape; /* for measuring */
    bt_run *runs;     /* all so far */
    int64_t run_count, run_capacity;
    int status; /* the first failure, after which the tools below do nothing */
};

/* Keeps a failure, unless it is that numbers have diverged, which is a result. Returns whether all is well. */
bool check(laboratory *lab, bool succeeded);

/* ---- Training (trial.c) ---- */

enum { WIDTH = 100, MAX_HIDDEN = 10, PAPER_BATCH = 60 };

/* One run of plain SGD on a network of sigmoids. A zero field is as in baton-mnist. */
typedef struct trial {
    norm_kind norm;
    const char *name;                 /* default: the norm's */
    int line;                         /* of the charts; for the experiment's own use */
    baton_norm_options norm_options;  /* of the hidden layers */
    bool norm_on_input;               /* a batch norm before the first layer too */
    baton_layer *(*after_norm)(void); /* makes a layer to go before each sigmoid */
    int depth;                        /* default 3 hidden layers */
    double init_std, lr;              /* both default to 0.1 */
    int64_t batch_size, steps;        /* default 60, and the experiment's */
    const data_pair *data;            /* default: the laboratory's */
    /* Called up to 20 times, at even intervals. It must leave the network as it was. */
    void (*observe)(laboratory *lab, const struct trial *run, baton_layer *net, const baton_record *record);
} trial;

/* Both add the run to the summary. The first returns the test accuracy, which is NaN if the run diverged; the second
 * the network, which is yours to free, or NULL. With one seed, runs start from the same weights and see the same
 * batches. */
double trained_accuracy(laboratory *lab, trial run);
baton_layer *trained_network(laboratory *lab, trial run);
void free_runs(laboratory *lab);

/* For `observe`: the test accuracy goes into the first chart, and the training loss into the second. */
void note_accuracy(laboratory *lab, const trial *run, baton_layer *net, const baton_record *record);
void note_accuracy_and_loss(laboratory *lab, const trial *run, baton_layer *net, const baton_record *record);
double accuracy_on(laboratory *lab, const baton_layer *net, const baton_dataset *data);

/* ---- Examples to measure on (samples.c) ---- */

/* One batch of `count` examples drawn by `seed`, or all if there are fewer. Free the loader, which lends it. */
baton_loader *draw_batch(const baton_dataset *data, int64_t count, uint64_t seed, baton_batch *batch);

/* A new set of up to `count` of the examples, in which value i of each has become alter(value, i, amount). */
typedef double alteration(double value, int64_t index, double amount);
baton_dataset *altered(const baton_dataset *data, int64_t count, alteration *alter, double amount);

/* ---- Looking inside a network (probe.c) ---- */

/* Lists up to MAX_HIDDEN layers of a type, such as "Sigmoid", and returns how many. */
int find_layers(const baton_layer *net, const char *type, baton_layer **layers);

/* Begins a pass under the batch's statistics in which each sigmoid and batch norm is watched. Returns the loss. */
baton_tensor *watched_pass(laboratory *lab, const baton_layer *net, baton_batch batch);

/* Reads all parameters' gradients in a row into `values`, unless that is NULL, and clears them. */
int take_gradient(const baton_layer *net, float *values);

/* A network's weights and their gradient on one training batch, from where steps can be tried out. */
typedef struct {
    baton_layer *net;
    baton_loader *loader;
    baton_batch batch;
    double loss;
    int64_t size;
    float *weights, *gradient, *scratch; /* [size] */
} foothold;

/* `seed` picks the batch. Leaving puts the weights back; do so also on failure. */
bool take_foothold(laboratory *lab, foothold *here, baton_layer *net, uint64_t seed);
void leave_foothold(foothold *here);

/* Sets the network's weights to the foothold's − rate·gradient. */
int step_from(foothold *here, double rate);

/* The loss on the foothold's batch at the network's present weights, or NaN. The gradient goes into `gradient`. */
double loss_and_gradient(laboratory *lab, const foothold *here, float *gradient);

#endif
