/* Running statistics describe the training data. When the data drifts they go stale, but new ones need no labels. */
#include "apps/lab/lab.h"

enum { FADE_CHART, EXAMPLES_CHART };
enum { STALE, RECALIBRATED, PLAIN, BLENDED = PLAIN, UNFADED };
enum { TEST_EXAMPLES = 10000, MOST_EXAMPLES = 1000, PRIOR = 16 };
static const double fades[] = {0, 0.2, 0.4, 0.6, 0.8}, studied_fade = 0.6; /* which is 0.4·x + 0.3 */

static double fade_to_grey(double value, int64_t feature, double share) {
    (void)feature;
    return (1 - share) * value + share * 0.5;
}

/* The accuracy with statistics from `count` examples of faded->train. The old ones are then put back. */
static double recalibrated(laboratory *lab, baton_layer *net, const data_pair *faded, int64_t count, double prior) {
    baton_layer *norms[MAX_HIDDEN];
    float means[MAX_HIDDEN][WIDTH], variances[MAX_HIDDEN][WIDTH];
    int layers = find_layers(net, "BatchNorm1d", norms);
    for (int i = 0; i < layers; i++) {
        check(lab, !baton_tensor_read(baton_layer_tensor(norms[i], "running_mean"), means[i]));
        check(lab, !baton_tensor_read(baton_layer_tensor(norms[i], "running_var"), variances[i]));
    }
    baton_recalibrate_options options = {.examples = count, .prior = prior, .seed = lab->seed};
    double accuracy = NAN;
    if (check(lab, !baton_recalibrate(net, faded->train, &options))) accuracy = accuracy_on(lab, net, faded->test);
    for (int i = 0; i < layers; i++) {
        check(lab, !baton_tensor_write(baton_layer_tensor(norms[i], "running_mean"), means[i]));
        check(lab, !baton_tensor_write(baton_layer_tensor(norms[i], "running_var"), variances[i]));
    }
    return accuracy;
}

static void vary_examples(laboratory *lab, baton_layer *net, const data_pair *faded, double stale, double unfaded) {
    static const int counts[] = {1, 2, 4, 10, 30, 100, 300, MOST_EXAMPLES};
    for (int i = 0; i < BT_COUNT(counts); i++) {
        int64_t count = bt_min(counts[i], baton_dataset_count(faded->train));
        note(lab->found, EXAMPLES_CHART, STALE, (double)count, stale);
        note(lab->found, EXAMPLES_CHART, UNFADED, (double)count, unfaded);
        note(lab->found, EXAMPLES_CHART, BLENDED, (double)count, recalibrated(lab, net, faded, count, PRIOR));
        if (count > 1) /* one example has no variance */
            note(lab->found, EXAMPLES_CHART, RECALIBRATED, (double)count, recalibrated(lab, net, faded, count, 0));
    }
}

static void measure(laboratory *lab) {
    baton_layer *plain = trained_network(lab, (trial){NORM_NONE, .lr = 0.5});
    baton_layer *net = trained_network(lab, (trial){NORM_BATCH, .lr = 0.5});
    double unfaded = NAN;
    for (int i = 0; i < BT_COUNT(fades); i++) {
        data_pair faded = {.train = altered(lab->data.train, MOST_EXAMPLES, fade_to_grey, fades[i]),
                           .test = altered(lab->data.test, TEST_EXAMPLES, fade_to_grey, fades[i])};
        if (check(lab, faded.train && faded.test) && plain)
            note(lab->found, FADE_CHART, PLAIN, fades[i], accuracy_on(lab, plain, faded.test));
        if (!lab->status && net) {
            double stale = accuracy_on(lab, net, faded.test);
            note(lab->found, FADE_CHART, STALE, fades[i], stale);
            note(lab->found, FADE_CHART, RECALIBRATED, fades[i], recalibrated(lab, net, &faded, MOST_EXAMPLES, 0));
            if (fades[i] == 0) unfaded = stale;
            if (fades[i] == studied_fade) vary_examples(lab, net, &faded, stale, unfaded);
        }
        free_pair(&faded);
    }
    baton_layer_free(plain);
    baton_layer_free(net);
}

static void judge(results *found) {
    figure unfaded = figure_at(found, FADE_CHART, STALE, 0), stale = figure_at(found, FADE_CHART, STALE, studied_fade);
    figure fresh = figure_at(found, FADE_CHART, RECALIBRATED, studied_fade);
    figure mostly_back = exactly(unfaded.mean - 0.1 * (unfaded.mean - stale.mean));
    bool costly = above(unfaded, stale, 0.01) == HOLDS; /* or there is nothing to win back */
    conclude(found, costly ? above(fresh, mostly_back, 0) : UNSETTLED,
             "new statistics win back nine tenths of what drift costs",
             "a fade of %.0f%% takes accuracy from %s to %s, and recalibrating takes it to %s", 100 * studied_fade,
             percent(unfaded).text, percent(stale).text, percent(fresh).text);

    const curve *counts = &found->curves[EXAMPLES_CHART][RECALIBRATED];
    for (int i = 0; costly && i < counts->count; i++) {
        fresh = figure_at(found, EXAMPLES_CHART, RECALIBRATED, counts->x[i]);
        if (above(fresh, mostly_back, 0) != HOLDS) continue;
        bt_text_printf(&found->conclusion,
                       "Of the numbers tried, %g examples are the fewest that do it: they give %s.\n", counts->x[i],
                       percent(fresh).text);
        break;
    }
}

static const line_style fade_lines[MAX_LINES] = {
    {"batch norm, stale", BT_SKY}, {"batch norm, recalibrated", BT_BLUE}, {"no normalization", BT_RED, true}};
static const line_style example_lines[MAX_LINES] = {{"stale", BT_SKY, true},
                                                    {"recalibrated", BT_BLUE},
                                                    {"with a prior of 16", BT_GREEN},
                                                    {"before the fade", BT_GREY, true}};

const experiment shift_experiment = {
    "shift",
    "When the data drifts, how many examples repair the statistics?",
    "The networks train at rate 0.5. Then the pictures fade toward grey, and batch norm's statistics are computed anew "
    "from faded training examples, without their labels. No weight changes.",
    3000,
    measure,
    judge,
    {{"shift", "Accuracy as the pictures fade", "A fade of f turns x into (1 − f)·x + f/2.",
      .x = {"Fade toward grey", .percent = true}, .y = {FULL_ACCURACY_AXIS}, .lines = fade_lines},
     {"shift-examples", "Recalibrating after a fade of 60%",
      "With the prior, the old statistics count as 16 examples. Without it, one example gives no variance.",
      .x = {"Examples to recalibrate on", .log = true}, .y = {FULL_ACCURACY_AXIS}, .lines = example_lines}}};
