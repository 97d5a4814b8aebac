/* Building and training one network. */
#include "apps/lab/lab.h"
#include "base/memory.h"

#include <inttypes.h>
#include <stdlib.h>

bool check(laboratory *lab, bool succeeded) {
    if (!succeeded && !lab->status && baton_error_code() != BATON_ERROR_NUMERIC) lab->status = (int)baton_error_code();
    return succeeded && !lab->status;
}

static void fill_in_defaults(const laboratory *lab, trial *run) {
    if (!run->name) run->name = norm_titles[run->norm];
    if (!run->depth) run->depth = 3;
    if (run->init_std == 0) run->init_std = 0.1;
    if (run->lr == 0) run->lr = 0.1;
    if (!run->batch_size) run->batch_size = PAPER_BATCH;
    if (!run->steps) run->steps = lab->found->steps;
    if (!run->data) run->data = &lab->data;
}

static baton_layer *build(const trial *run) {
    baton_model_info info = baton_dataset_info(run->data->train);
    int64_t inputs = value_count(info.input);
    layer_stack stack = {run->norm, run->norm_options};
    stack_add(&stack, baton_nn_flatten());
    if (run->norm_on_input) stack_add(&stack, baton_nn_batchnorm1d(inputs, NULL));
    for (int hidden = 0; hidden < run->depth; hidden++, inputs = WIDTH) {
        stack_add_linear(&stack, inputs, WIDTH);
        if (run->after_norm) stack_add(&stack, run->after_norm());
        stack_add(&stack, baton_nn_sigmoid());
    }
    stack_add(&stack, baton_nn_linear(WIDTH, info.classes.count, NULL));
    baton_layer *net = stack_finish(&stack);
    baton_init_normal(net, run->init_std); /* fails only if the network did */
    return net;
}

static bt_run *add_summary_row(laboratory *lab, const trial *run) {
    if (!check(lab, !bt_reserve(&lab->runs, &lab->run_capacity, lab->run_count + 1, sizeof *lab->runs))) return NULL;
    bt_run *row = &lab->runs[lab->run_count++];
    *row = (bt_run){run->name, norm_names[run->norm],
                    .keys = {{"experiment", .text = lab->current->name},
                             {"seed", (double)lab->seed},
                             {"init_std", run->init_std},
                             {"hidden_layers", run->depth}}};
    return row;
}

void free_runs(laboratory *lab) {
    for (int64_t i = 0; i < lab->run_count; i++) baton_history_free(&lab->runs[i].history);
    free(lab->runs);
}

typedef struct {
    laboratory *lab;
    const trial *run;
    baton_layer *net;
} observer;

static int call_observer(const baton_record *record, void *context) {
    const observer *self = context;
    self->run->observe(self->lab, self->run, self->net, record);
    return self->lab->status;
}

baton_layer *trained_network(laboratory *lab, trial run) {
    fill_in_defaults(lab, &run);
    bt_run *row = add_summary_row(lab, &run);
    if (!row) return NULL;
    char label[128];
    snprintf(label, sizeof label, "%s: %s (rate %g, deviation %g, batch %" PRId64 ")", lab->current->name, run.name,
             run.lr, run.init_std, run.batch_size);

    baton_seed(lab->seed);
    baton_layer *net = build(&run);
    baton_optimizer *sgd = baton_sgd(net, run.lr, NULL);
    baton_fit_options options = {.steps = run.steps,
                                 .batch_size = run.batch_size,
                                 .record_every = run.observe ? round_interval(run.steps, 20) : run.steps,
                                 .test = run.data->test,
                                 .callback = run.observe ? call_observer : NULL,
                                 .context = &(observer){lab, &run, net},
                                 .label = label};
    baton_seed(lab->seed + 1); /* the same batches, whatever the network drew */
    bool trained = check(lab, !train_run(row, net, sgd, run.data->train, options));
    baton_optimizer_free(sgd);
    if (trained && row->history.ending == BATON_FIT_COMPLETED) return net;
    baton_layer_free(net);
    return NULL;
}

double trained_accuracy(laboratory *lab, trial run) {
    baton_layer_free(trained_network(lab, run));
    return lab->status ? NAN : bt_final_score(&lab->runs[lab->run_count - 1].history).accuracy;
}

void note_accuracy(laboratory *lab, const trial *run, baton_layer *net, const baton_record *record) {
    (void)net;
    note(lab->found, 0, run->line, (double)record->step, record->test.accuracy);
}

void note_accuracy_and_loss(laboratory *lab, const trial *run, baton_layer *net, const baton_record *record) {
    note_accuracy(lab, run, net, record);
    note(lab->found, 1, run->line, (double)record->step, record->train_loss);
}

double accuracy_on(laboratory *lab, const baton_layer *net, const baton_dataset *data) {
    baton_score score;
    return check(lab, !baton_evaluate(net, data, NULL, &score)) ? score.accuracy : NAN;
}
