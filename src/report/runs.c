#include "report/runs.h"

#include "base/memory.h"
#include "report/scale.h"

#include <math.h>
#include <stdlib.h>

void baton_history_free(baton_history *history) {
    if (!history) return;
    free(history->records);
    *history = (baton_history){.best = -1};
}

baton_score bt_final_score(const baton_history *history) {
    if (!history->count || history->ending == BATON_FIT_DIVERGED) return (baton_score){NAN, NAN, 0};
    return history->records[history->count - 1].test;
}

static double best_accuracy(const baton_history *history) {
    double best = NAN;
    for (int64_t i = 0; i < history->count; i++) best = fmax(best, history->records[i].test.accuracy);
    return best;
}

static bool has_accuracy(const bt_run *runs, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (isfinite(best_accuracy(&runs[i].history))) return true;
    return false;
}

static void add_steps_to(bt_table *table, const baton_history *history, double accuracy) {
    int64_t i = 0;
    while (i < history->count && !(history->records[i].test.accuracy >= accuracy)) i++;
    char steps[BT_LABEL_SIZE];
    bt_table_cell(table, "%s", i < history->count ? bt_with_commas(history->records[i].step, steps) : "never");
}

bt_table bt_runs_table(const bt_run *runs, int64_t count, int64_t baseline) {
    bool classes = has_accuracy(runs, count);
    double goal = count > 1 && baseline >= 0 ? best_accuracy(&runs[baseline].history) : NAN;
    bt_table table = {.columns = isfinite(goal) ? 6 : 5};
    bt_table_cell(&table, "Network");
    bt_table_cell(&table, "Rate");
    bt_table_cell(&table, "Steps");
    bt_table_cell(&table, "Test %s", classes ? "accuracy" : "loss");
    if (isfinite(goal)) bt_table_cell(&table, "Steps to %.2f%%", 100 * goal);
    bt_table_cell(&table, "Seconds");
    for (const bt_run *run = runs; run < runs + count; run++) {
        baton_score score = bt_final_score(&run->history);
        char steps[BT_LABEL_SIZE];
        bt_table_cell(&table, "%s", run->name);
        bt_table_number(&table, "%g", run->history.rate);
        bt_table_cell(&table, "%s", bt_with_commas(run->history.steps, steps));
        if (run->history.ending == BATON_FIT_DIVERGED) bt_table_cell(&table, "diverged");
        else bt_table_number(&table, classes ? "%.2f%%" : "%.4g", classes ? 100 * score.accuracy : score.loss);
        if (isfinite(goal)) add_steps_to(&table, &run->history, goal);
        bt_table_number(&table, "%.1f", run->history.seconds);
    }
    return table;
}

/* Each run's records as columns of `values`, and a series of each kind for each run. */
enum { STEP, TRAIN_LOSS, TEST_LOSS, ACCURACY, KINDS };
static void fill_series(const bt_run *runs, int64_t count, double *values, bt_series *series) {
    for (int64_t r = 0; r < count; r++) {
        int64_t n = runs[r].history.count;
        for (int64_t i = 0; i < n; i++) {
            const baton_record *record = &runs[r].history.records[i];
            double row[KINDS] = {(double)record->step, record->train_loss, record->test.loss, record->test.accuracy};
            for (int kind = 0; kind < KINDS; kind++) values[kind * n + i] = row[kind];
        }
        for (int kind = TRAIN_LOSS; kind < KINDS; kind++)
            series[kind * count + r] = (bt_series){runs[r].name,
                                                   values,
                                                   values + kind * n,
                                                   n,
                                                   .colour = runs[r].colour,
                                                   .mark = n <= 12 ? BT_LINE_AND_POINTS : BT_LINE};
        values += KINDS * n;
    }
}

/* In a long run, the first few records would squeeze the rest into a sliver at the top, so the axis leaves them out. */
static bt_plot_axis accuracy_axis(const bt_series *series, int64_t count) {
    double lowest = 1, lowest_later = 1;
    for (const bt_series *one = series; one < series + count; one++) {
        for (int64_t i = 0; i < one->count; i++) {
            lowest = fmin(lowest, one->y[i]);
            if (i >= one->count / 25) lowest_later = fmin(lowest_later, one->y[i]);
        }
    }
    bool zoom = 1 - lowest_later < (1 - lowest) / 2;
    return (bt_plot_axis){"Accuracy", .percent = true, .low = zoom ? fmin(floor(lowest_later * 20) / 20, 0.95) : 0,
                          .high = zoom};
}

static void plot_curves(bt_page *page, const bt_run *runs, int64_t count, bt_series *series) {
    bt_plot_axis steps = {"Training step", .whole = true};
    for (int64_t r = 0; r < count; r++) steps.high = fmax(steps.high, (double)runs[r].history.steps);
    bt_plot accuracy = {"Test accuracy", steps, accuracy_axis(series + ACCURACY * count, count),
                        series + ACCURACY * count, count};
    bt_plot loss = {"Training loss", steps, {"Loss (log scale)", .log = true}, series + TRAIN_LOSS * count, count};
    if (count == 1) series[ACCURACY].name = NULL;
    if (count == 1 && runs->history.best >= 0) { /* there is room for the test loss too */
        loss.title = "Loss";
        loss.count = 2;
        series[TRAIN_LOSS].name = "training";
        series[TEST_LOSS].name = "test";
        series[TEST_LOSS].colour = BT_ORANGE;
    }
    if (has_accuracy(runs, count))
        bt_page_plot(page, "accuracy", &accuracy,
                     accuracy.y.high > 0
                         ? "On examples that training has not seen. The first steps lie below this range."
                         : "On examples that training has not seen.");
    bt_page_plot(page, "loss", &loss, "Each point of the training loss is the mean since the point before.");
}

void bt_page_curves(bt_page *page, const bt_run *runs, int64_t count) {
    int64_t records = 0;
    for (int64_t r = 0; r < count; r++) records += runs[r].history.count;
    double *values = bt_calloc(KINDS * records, sizeof *values);
    bt_series *series = bt_calloc(KINDS * count, sizeof *series);
    if (values && series) {
        fill_series(runs, count, values, series);
        plot_curves(page, runs, count, series);
    } else {
        bt_page_check(page, BATON_ERROR_MEMORY);
    }
    free(values);
    free(series);
}

int baton_write_report(const baton_history *history, const char *title, const char *folder) {
    if (!history || !title || !folder) return BT_GOT_NULL();
    bt_run run = {.name = title, .history = *history};
    bt_page page = bt_page_start(folder, title);
    bt_table table = bt_runs_table(&run, 1, -1);
    bt_page_table(&page, &table);
    bt_table_free(&table);
    bt_page_curves(&page, &run, 1);
    return bt_save_report(&page, &run, 1);
}
