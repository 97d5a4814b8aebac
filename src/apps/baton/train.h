/* A run of `baton train`. train.c starts and trains it, resume.c and fine_tune.c start it in their own ways, and
 * results.c tells how it went. */
#ifndef CLI_TRAIN_H
#define CLI_TRAIN_H

#include "apps/baton/commands.h"
#include "apps/common/training.h"

enum { EXAMPLES_TO_RECALIBRATE = 5000 };

enum { SAVE_LAST, SAVE_BEST };

typedef struct {
    /* From the command line */
    const char *path, *description, *from, *label;
    int64_t size;
    int norm, save; /* −1 unless given */
    bool regression, balance, freeze, no_recalibrate, as_json;
    pair_options reading;
    baton_fit_options fit;

    char model_path[PATH_MAX], best_path[PATH_MAX], checkpoint_path[PATH_MAX];
    data_pair data;
    baton_layer *net;
    bool new_head; /* of a model that is fine-tuned */
    bt_run run;
    bt_text recalibrations; /* sentences for the report */
} training;

/* How the command line says to open the data. */
pair_options training_pair_options(const training *self);

/* Fails if --size is given, and is not that of the network. `whose` is such as "the run's". */
int check_size(const training *self, const char *whose);

/* Each makes the network and opens the data. */
int start_from_checkpoint(training *self);
int start_from_model(training *self);

/* What `baton train` trains with. */
baton_optimizer *default_optimizer(baton_layer *net);

/* For --balance: sets the loss. */
int balance_classes(training *self);
void free_class_weights(void);

/* For --freeze: leaves only the head trainable. */
int freeze_body(baton_layer *net);

/* For --from. Each recalibrates if the statistics are stale and it is the time to, and says what that gained. */
int recalibrate_before_training(training *self);
int recalibrate_after_training(training *self);

/* Prints the scores and the findings, writes the report, and says where it is. Fails for a run that diverged. */
int show_results(training *self);

#endif
