#include "apps/common/training.h"

#include "report/scale.h"

#include <inttypes.h>
#include <unistd.h>

static const char *file_of(char *path, int norm, const char *ending) {
    char name[64];
    snprintf(name, sizeof name, "%s%s", norm_names[norm], ending);
    return in_out_folder(path, name);
}

static const char *checkpoint_of(char *path, int norm) { return file_of(path, norm, "-checkpoint.safetensors"); }

/* A fresh start drops the checkpoints of the runs to come, or resuming it would mix it with an earlier comparison. */
static int prepare_checkpoints(const comparison *self) {
    char path[PATH_MAX];
    bool any = false;
    for (int i = 0; i < self->norms.count; i++) {
        checkpoint_of(path, self->norms.items[i]);
        if (!self->resume && i) unlink(path);
        any |= path_exists(path);
    }
    return !self->resume || any ? 0 : baton_fail(BATON_ERROR_IO, "%s has no checkpoint to resume from", common.out);
}

int train_compared(comparison *self, int index, baton_optimizer *optimizer, baton_fit_options options) {
    int norm = self->norms.items[index], status = index || !optimizer ? 0 : prepare_checkpoints(self);
    char model[PATH_MAX], checkpoint[PATH_MAX];
    options.test = self->data.test;
    options.model_path = file_of(model, norm, ".safetensors");
    options.checkpoint_path = checkpoint_of(checkpoint, norm);
    options.save_seconds = 10;
    options.resume = self->resume && path_exists(checkpoint);
    self->runs[index] = run_with_norm((norm_kind)norm);
    baton_seed((uint64_t)common.seed + 1); /* the same batches, whatever the network drew */
    if (!status) status = train_run(&self->runs[index], self->nets[index], optimizer, self->data.train, options);
    baton_optimizer_free(optimizer);
    return status;
}

static bt_table table_of(const comparison *self) {
    int plain = self->norms.count - 1;
    while (plain >= 0 && self->norms.items[plain] != NORM_NONE) plain--;
    return bt_runs_table(self->runs, self->norms.count, plain);
}

bt_page start_comparison_report(const comparison *self, const char *title, const char *recipe) {
    char train[BT_LABEL_SIZE], test[BT_LABEL_SIZE];
    bt_page page = bt_page_start(common.out, title);
    bt_page_text(&page, "%s The data is %s: %s examples to train on, in batches of %" PRId64 ", and %s %s.%s", recipe,
                 data_title(self->data.path), bt_with_commas(baton_dataset_count(self->data.train), train),
                 self->runs[0].history.batch_size, bt_with_commas(baton_dataset_count(self->data.test), test),
                 self->data.held_out ? "held out to test on" : "to test on",
                 self->norms.count > 1 ? " Every run starts from the same weights and sees the same batches." : "");
    bt_table table = table_of(self);
    bt_page_table(&page, &table);
    bt_table_free(&table);
    bt_page_curves(&page, self->runs, self->norms.count);
    return page;
}

int finish_comparison_report(const comparison *self, bt_page *page) {
    bt_table table = table_of(self);
    int printed = bt_table_print(&table, stdout);
    bt_table_free(&table);
    show_findings(page, self->runs, self->nets, self->norms.count, self->data.test);
    int saved = bt_save_report(page, self->runs, self->norms.count);
    char path[PATH_MAX];
    if (!saved) printf("\nReport: %s\n", in_out_folder(path, "report.html"));
    return saved ? saved : printed;
}

void free_comparison(comparison *self) {
    for (int i = 0; i < self->norms.count; i++) {
        baton_layer_free(self->nets[i]);
        baton_history_free(&self->runs[i].history);
    }
    free_pair(&self->data);
}
