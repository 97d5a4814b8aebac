/* baton train DATA --out DIR */
#include "apps/baton/commands.h"

#include "apps/baton/default_network.h"
#include "apps/baton/task.h"
#include "apps/common/training.h"
#include "base/numbers.h"
#include "report/scale.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEW_EXAMPLES = 2000, USUAL_STEPS = 2000, FEWEST_EPOCHS = 5, MOST_EPOCHS = 100 };
enum { STEPS_TO_SETTLE = 100, EXAMPLES_TO_RECALIBRATE = 5000 };
static const double usual_rate = 3e-3, weight_decay = 0.01;

typedef struct {
    const char *path, *description;
    int norm; /* −1 unless given */
    pair_options reading;
    const char *ignored_columns[MAX_LIST];
    bt_text ignored; /* holds their names */
    baton_fit_options fit;
    char model_path[PATH_MAX], best_path[PATH_MAX], checkpoint_path[PATH_MAX];
    data_pair data;
    baton_layer *net;
    bt_run run;
} training;

static void list_ignored(training *self, const char *list) {
    baton_names *ignored = &self->reading.open.ignored;
    bt_text_add(&self->ignored, list);
    if (self->ignored.status) exit(exit_code(1));
    ignored->names = self->ignored_columns;
    char *rest = NULL;
    for (char *name = strtok_r(self->ignored.bytes, ",", &rest); name; name = strtok_r(NULL, ",", &rest)) {
        if (ignored->count == MAX_LIST) usage_error("--ignore: expected at most %d columns", MAX_LIST);
        self->ignored_columns[ignored->count++] = name + strspn(name, " ");
    }
}

static void read_flags(training *self, int argc, char **argv) {
    const char *ignored = NULL;
    baton_dataset_options *open = &self->reading.open;
    baton_fit_options *fit = &self->fit;
    const flag flags[] = {
        {"DATA", "pictures in a folder a class, a table, or IDX or CIFAR files", .text = &self->path},
        {"--epochs N", "how long to train (default: 5 to 100, for about 2000 steps)", .integer = &fit->epochs,
         .positive = true},
        {"--lr RATE", "the peak learning rate (default 0.003)", .number = &fit->schedule.rate, .positive = true},
        {"--batch-size N", "examples a step (default 64; 32 for little data, 128 for regression)",
         .integer = &fit->batch_size, .positive = true},
        {"--norm NAME", "the network's normalization (default batch)", .choice = &self->norm, .names = norm_names},
        {"--model FILE.json", "a description of your own network", .text = &self->description},
        {"--size N", "resize pictures to N × N", .integer = &open->size, .positive = true},
        {"--flip", "train on mirrored pictures too", .on = &fit->flip},
        {"--shift N", "train on pictures moved by up to N pixels too", .integer = &fit->shift},
        {"--label COLUMN", "the column to predict (default: label, class, target or the last)", .text = &open->label},
        {"--ignore A,B", "columns to leave out, such as those of text", .text = &ignored},
        {"--regression", "the label is a number to predict, not a class", .on = &open->regression},
        {"--in-order", "validate on the last rows, as data in time order needs", .on = &self->reading.in_order},
        decimal_mark_flag(),
        {"--limit N", "train on only this many examples", .integer = &self->reading.limit, .positive = true},
        {"--patience N", "stop after N epochs without gain, and keep best.safetensors", .integer = &fit->patience,
         .positive = true},
        {"--resume", "go on from the checkpoint in the folder for the results", .on = &fit->resume},
        {0}};
    start_training_program("baton train", "Trains a model, and writes model.safetensors and a report.", flags, NULL,
                           argc, argv);
    if (self->description && self->norm >= 0) usage_error("give --model or --norm, not both");
    open->decimal_mark = decimal_mark();
    if (ignored) list_ignored(self, ignored);
    fit->checkpoint_path = in_out_folder(self->checkpoint_path, "checkpoint.safetensors");
}

static int start_afresh(training *self) {
    if (self->description && !(self->net = baton_build_file(self->description))) return (int)baton_error_code();
    if (open_pair(&self->data, self->path, &self->reading)) return (int)baton_error_code();
    baton_model_info info = baton_dataset_info(self->data.train);
    if (!info.regression && info.classes.count < 2)
        return baton_fail(BATON_ERROR_ARGUMENT, "%s: expected two classes or more, got %d", self->path,
                          (int)info.classes.count);
    if (self->net && check_network_fits(self->net, &info)) return bt_error_prefix("%s", self->description);
    if (!self->net) self->net = default_network(self->norm < 0 ? NORM_BATCH : (norm_kind)self->norm, &info);

    baton_fit_options *fit = &self->fit;
    int64_t count = baton_dataset_count(self->data.train);
    /* A small batch's statistics are noisy, which classes shrug off but which blurs a predicted number. */
    if (!fit->batch_size && info.regression) fit->batch_size = 128;
    if (!fit->batch_size) fit->batch_size = count < FEW_EXAMPLES ? 32 : 64;
    int64_t batches = (count - 1) / fit->batch_size + 1;
    if (!fit->epochs) fit->epochs = bt_clamp(USUAL_STEPS / batches, FEWEST_EPOCHS, MOST_EPOCHS);
    /* Running statistics trail the weights by some tens of steps, and a regression may keep an early model. */
    if (info.regression || fit->epochs <= STEPS_TO_SETTLE / batches) fit->recalibrate = EXAMPLES_TO_RECALIBRATE;
    return self->net ? 0 : (int)baton_error_code();
}

static bool same_means(baton_scaling then, baton_scaling now) {
    bool same = then.count == now.count;
    for (int64_t i = 0; same && i < now.count; i++) same = fabs(then.mean[i] - now.mean[i]) <= 1e-9 * now.deviation[i];
    return same;
}

/* The checkpoint knows the network, how its data was read, and the run's settings. */
static int start_from_checkpoint(training *self) {
    if (!(self->net = baton_load(self->checkpoint_path))) return bt_error_prefix("cannot resume");
    if (self->norm >= 0 && self->norm != (int)norm_of(self->net))
        return baton_fail(BATON_ERROR_ARGUMENT, "cannot resume with another --norm: the run has %s",
                          norm_titles[norm_of(self->net)]);
    baton_model_info notes = baton_layer_info(self->net);
    pair_options reading = self->reading;
    reading.open.like = &notes;
    if (open_pair(&self->data, self->path, &reading)) return (int)baton_error_code();

    baton_model_info now = baton_dataset_info(self->data.train);
    if (same_means(notes.input_scaling, now.input_scaling) && same_means(notes.target_scaling, now.target_scaling))
        return 0;
    return baton_fail(BATON_ERROR_ARGUMENT, "cannot resume: these are not the examples that the run trained on. Give "
                                            "the same data, --label, --limit and --in-order");
}

/* A regression goes on to fit the noise of its examples, and its last model can be worse than guessing the mean. So it
 * keeps the best one instead. Classes lose little by that. */
static void choose_files(training *self) {
    in_out_folder(self->model_path, "model.safetensors");
    if (baton_dataset_info(self->data.train).regression) {
        self->fit.best_model_path = self->model_path;
        return;
    }
    self->fit.model_path = self->model_path;
    if (self->fit.patience) self->fit.best_model_path = in_out_folder(self->best_path, "best.safetensors");
}

static int train(training *self) {
    choose_files(self);
    self->run = run_with_norm(norm_of(self->net));
    self->fit.schedule.kind = BATON_SCHEDULE_ONE_CYCLE;
    self->fit.test = self->data.test;
    self->fit.label = "training";
    self->fit.save_seconds = 2;
    baton_optimizer *adamw =
        baton_adamw(self->net, usual_rate, weight_decay, &(baton_adam_options){.no_decay_on_norm_and_bias = true});
    int status = train_run(&self->run, self->net, adamw, self->data.train, self->fit);
    baton_optimizer_free(adamw);
    if (status || self->fit.model_path || self->run.history.ending == BATON_FIT_DIVERGED) return status;
    baton_layer_free(self->net);
    self->net = baton_load(self->model_path);
    return self->net ? 0 : (int)baton_error_code();
}

static void show_scores(const training *self, bt_page *page) {
    const baton_history *history = &self->run.history;
    const baton_record *best = &history->records[history->best];
    if (self->fit.model_path) {
        fputs(self->data.held_out ? "Validation: " : "Test: ", stdout);
        print_score_line(self->net, bt_final_score(history));
    } else {
        bt_page_text(page, "The saved model is the best one, from epoch %.0f. Its test loss is %.4g.", best->epoch,
                     best->test.loss);
    }
    if (!self->fit.best_model_path) return;
    printf("%s at its best, in epoch %.0f: ", self->data.held_out ? "Validation" : "Test", best->epoch);
    print_score_line(self->net, best->test);
}

static int report(const training *self) {
    char train_count[BT_LABEL_SIZE];
    bt_page page = bt_page_start(common.out, "Training report");
    bt_page_text(&page, "Trained with AdamW on %s examples of %s, and tested on %s.",
                 bt_with_commas(baton_dataset_count(self->data.train), train_count), data_title(self->path),
                 self->data.held_out ? "others that were held out" : "its test split");
    bt_table table = bt_runs_table(&self->run, 1, -1);
    bt_page_table(&page, &table);
    bt_table_free(&table);
    bool scored = self->run.history.ending != BATON_FIT_DIVERGED && self->run.history.best >= 0;
    if (scored) show_scores(self, &page);
    bt_page_curves(&page, &self->run, 1);
    if (scored) add_mistakes(&page, self->net, self->data.test);
    show_findings(&page, &self->run, &self->net, 1, self->data.test);
    return bt_save_report(&page, &self->run, 1);
}

static int conclude(const training *self) {
    char path[PATH_MAX];
    in_out_folder(path, "report.html");
    if (self->run.history.ending == BATON_FIT_DIVERGED)
        return baton_fail(BATON_ERROR_NUMERIC, "the run diverged; try a lower --lr. Its report is %s", path);
    printf("\nModel: %s\n", self->model_path);
    if (*self->best_path) printf("Best model: %s\n", self->best_path);
    printf("Report: %s\n", path);
    return 0;
}

int run_train(int argc, char **argv) {
    training self = {.norm = -1, .reading.standardize = true};
    read_flags(&self, argc, argv);
    bool failed = (self.fit.resume ? start_from_checkpoint(&self) : start_afresh(&self)) || describe_task(&self.data) ||
                  train(&self) || report(&self) || conclude(&self);
    baton_history_free(&self.run.history);
    baton_layer_free(self.net);
    free_pair(&self.data);
    bt_text_free(&self.ignored);
    return exit_code(failed);
}
