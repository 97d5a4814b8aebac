/* Trains one network on MNIST with and without batch norm, from the same weights and on the same batches. */
#include "apps/common/training.h"
#include "apps/mnist/unit.h"

enum { PAPER, CNN };
static const char *const model_names[] = {"paper", "cnn", NULL};
static const char *const recipes[] = {
    "The network of Ioffe and Szegedy's section 4.1, three hidden layers of 100 sigmoids, trained with plain SGD.",
    "Two convolutions and a hidden layer of 128 ReLUs, trained with Adam on a one-cycle schedule."};

static comparison compared = {.norms = {{NORM_NONE, NORM_BATCH}, 2}};
static unit_history units[NORM_COUNT];
static int model = PAPER;
static const char *folder;
static int64_t steps, epochs, batch_size;
static double lr;

static const flag flags[] = {
    {"--data PATH", "the data (default: data/mnist if it has been fetched, or else the bundled sample)",
     .text = &folder},
    {"--norm A,B", "a run for each of", .choices = &compared.norms, .names = norm_names},
    {"--model NAME", "the network", .choice = &model, .names = model_names, .kept = true},
    {"--steps N", "how long to train (default: for paper 50000, or 2000 on the sample)", .integer = &steps,
     .positive = true},
    {"--epochs N", "the same in epochs (default: for cnn 2)", .integer = &epochs, .positive = true, .most = 1e6},
    {"--lr RATE", "the learning rate (default: for paper 0.1, for cnn up to 0.004)", .number = &lr, .positive = true},
    {"--batch-size N", "examples a step (default: for paper 60, for cnn 64)", .integer = &batch_size, .positive = true},
    {"--resume", "go on from the checkpoints in the folder for the results", .on = &compared.resume},
    {0}};

static void fill_in_defaults(void) {
    if (lr == 0) lr = model == PAPER ? 0.1 : 4e-3;
    if (!batch_size) batch_size = model == PAPER ? 60 : 64;
    if (!steps && !epochs && model == PAPER) steps = is_sample(compared.data.path) ? 2000 : 50000;
    if (!steps && !epochs) epochs = 2;
}

static int train(int index) {
    baton_model_info info = baton_dataset_info(compared.data.train);
    norm_kind norm = (norm_kind)compared.norms.items[index];
    baton_seed((uint64_t)common.seed);
    baton_layer *net = (model == PAPER ? paper_network : small_cnn)(norm, info.input, info.classes.count);
    compared.nets[index] = net;
    units[index] = (unit_history){.net = net, .test = compared.data.test};

    int64_t most_steps = steps ? steps : epochs * ((baton_dataset_count(compared.data.train) - 1) / batch_size + 1);
    /* Each record scores the whole test set, which costs the CNN as much as dozens of steps. */
    int64_t most_records = model == PAPER ? MAX_RECORDS : 8;
    baton_fit_options options = {.steps = steps,
                                 .epochs = epochs,
                                 .batch_size = batch_size,
                                 .schedule = {model == PAPER ? BATON_SCHEDULE_CONSTANT : BATON_SCHEDULE_ONE_CYCLE, lr},
                                 .record_every = round_interval(most_steps, most_records),
                                 .callback = watch_unit,
                                 .context = &units[index]};
    return train_compared(&compared, index, model == PAPER ? baton_sgd(net, lr, NULL) : baton_adam(net, lr, NULL),
                          options);
}

static int report(void) {
    bt_page page = start_comparison_report(&compared, "What normalization does to training", recipes[model]);
    add_unit_plots(&page, &compared, units);
    return end_comparison_report(&compared, &page);
}

int main(int argc, char **argv) {
    start_training_program("baton-mnist", "Trains one network once for each normalization, and reports on the runs.",
                           flags, "runs/mnist", argc, argv);
    if (steps && epochs) usage_error("give --steps or --epochs, not both");
    for (int i = 0; i < compared.norms.count; i++)
        if (batch_size == 1 && compared.norms.items[i] == NORM_BATCH)
            usage_error("batch norm needs a --batch-size of 2 or more; for 1, try --norm none,layer,group");
    if (resume_comparison(&compared)) return exit_code(1);

    int status = open_pair(&compared.data, mnist_folder(folder),
                           &(pair_options){.standardize = model == CNN, .need_classes = true});
    fill_in_defaults();
    for (int i = 0; !status && i < compared.norms.count; i++) status = train(i);
    if (!status) status = report();
    free_comparison(&compared);
    return exit_code(status);
}
