/* An example's output depends on its batch-mates, and that noise is said to work against overfitting. */
#include "apps/lab/lab.h"

enum { ACCURACY_CHART, GAP_CHART };
enum { TEST = 0, TRAINING = 2 }; /* plus the norm, for a line of the first chart */
enum { EXAMPLES = 1000 };

static void observe(laboratory *lab, const trial *run, baton_layer *net, const baton_record *record) {
    double step = (double)record->step, training = accuracy_on(lab, net, run->data->train);
    note(lab->found, ACCURACY_CHART, TEST + run->line, step, record->test.accuracy);
    note(lab->found, ACCURACY_CHART, TRAINING + run->line, step, training);
    note(lab->found, GAP_CHART, run->line, step, training - record->test.accuracy);
}

static void measure(laboratory *lab) {
    data_pair few = {.train = baton_dataset_sample(lab->data.train, EXAMPLES, 0), .test = lab->data.test};
    for (norm_kind norm = NORM_NONE; norm <= NORM_BATCH && check(lab, few.train); norm++)
        trained_accuracy(lab, (trial){norm, .line = norm, .lr = 0.5, .data = &few, .observe = observe});
    baton_dataset_free(few.train);
}

/* A network that learns nothing has no gap either, so the test accuracy must not be behind. */
static void judge(results *found) {
    figure plain_gap = figure_near_end(found, GAP_CHART, NORM_NONE),
           gap = figure_near_end(found, GAP_CHART, NORM_BATCH);
    figure plain_test = figure_near_end(found, ACCURACY_CHART, TEST + NORM_NONE);
    figure test = figure_near_end(found, ACCURACY_CHART, TEST + NORM_BATCH);
    verdict narrower = both(above(plain_gap, gap, 0.01), opposite(ahead(plain_test, test)));
    conclude(found, if_learned(found, plain_test, narrower), "batch norm regularizes",
             "late in training, the gap from training to test accuracy is %s with it and %s without, "
             "at test accuracies of %s and %s",
             percent_points(gap).text, percent_points(plain_gap).text, percent(test).text, percent(plain_test).text);
}

static const line_style accuracy_lines[MAX_LINES] = {{"no normalization, on test data", BT_RED},
                                                     {"batch norm, on test data", BT_BLUE},
                                                     {"no normalization, on training data", BT_RED, true},
                                                     {"batch norm, on training data", BT_BLUE, true}};

const experiment regularization_experiment = {
    "regularization",
    "Does batch norm narrow the gap between training and test accuracy?",
    "Both networks train at rate 0.5 on at most 1,000 of the examples, few enough to learn by heart.",
    5000,
    measure,
    judge,
    {{"regularization", "Accuracy on the training and the test examples", "Both are measured in evaluation mode.",
      .x = {STEP_AXIS}, .y = {"Accuracy", .percent = true}, .lines = accuracy_lines},
     {"regularization-gap", "The gap between training and test accuracy",
      "Compare the ends: a network that has learned less has less gap.", .x = {STEP_AXIS},
      .y = {"Training minus test accuracy", .percent = true}, .lines = plain_and_batch}}};
