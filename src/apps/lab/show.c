#include "apps/lab/show.h"

#include "report/scale.h"

#include <string.h>

const line_style plain_and_batch[] = {{"no normalization", BT_RED}, {"batch norm", BT_BLUE}};

static int chart_count(const experiment *shown) {
    int count = 0;
    while (count < MAX_CHARTS && shown->charts[count].file) count++;
    return count;
}

static int line_count(const chart_style *style) {
    int count = 0;
    while (count < MAX_LINES && style->lines[count].name) count++;
    return count;
}

/* A run that diverged has a shorter line than the others. */
static const curve *longest_line(const results *found, int chart) {
    const curve *longest = found->curves[chart];
    for (int line = 1; line < MAX_LINES; line++)
        if (found->curves[chart][line].count > longest->count) longest = &found->curves[chart][line];
    return longest;
}

static bt_mark mark_of(const chart_style *style, const line_style *pen, int points) {
    if (style->x.categories && !style->y.log) return BT_BARS; /* a log axis has no zero for a bar to stand on */
    if (pen->scattered) return BT_POINTS;
    return points <= 10 && !pen->dashed ? BT_LINE_AND_POINTS : BT_LINE;
}

static void add_plot(bt_page *page, const laboratory *lab, int chart, bool as_file) {
    const chart_style *style = &lab->current->charts[chart];
    const curve *points = longest_line(lab->found, chart);
    double mean[MAX_LINES][MAX_POINTS], low[MAX_LINES][MAX_POINTS], high[MAX_LINES][MAX_POINTS];
    bt_series series[MAX_LINES];
    bt_plot plot = {style->title, style->x, style->y, series, line_count(style)};
    for (int line = 0; line < plot.count; line++) {
        for (int i = 0; i < points->count; i++) {
            figure value = figure_at(lab->found, chart, line, points->x[i]);
            mean[line][i] = value.mean;
            low[line][i] = lab->found->repeats > 1 ? value.low : NAN;
            high[line][i] = value.high;
        }
        const line_style *pen = &style->lines[line];
        bt_mark mark = mark_of(style, pen, points->count);
        series[line] = (bt_series){pen->name,  points->x, mean[line],  points->count, low[line],
                                   high[line], mark,      pen->colour, pen->dashed};
    }
    if (plot.x.log) {
        plot.x.ticks = points->x;
        plot.x.tick_count = points->count;
    }
    bt_page_plot(page, as_file ? style->file : NULL, &plot, style->caption);
}

static bt_table table_of(const laboratory *lab, int chart) {
    const chart_style *style = &lab->current->charts[chart];
    const curve *points = longest_line(lab->found, chart);
    int lines = line_count(style);
    bt_table table = {.columns = 1 + lines};
    bt_table_cell(&table, "%s", style->x.label);
    for (int line = 0; line < lines; line++) bt_table_cell(&table, "%s", style->lines[line].name);
    for (const double *x = points->x; x < points->x + points->count; x++) {
        if (style->x.categories) bt_table_cell(&table, "%s", style->x.categories[(int)*x]);
        else bt_table_cell(&table, style->x.percent ? "%g%%" : "%g", style->x.percent ? 100 * *x : *x);
        for (int line = 0; line < lines; line++) {
            const curve *noted = &lab->found->curves[chart][line];
            figure value = figure_at(lab->found, chart, line, *x);
            if (point_at(noted, *x) == noted->count) bt_table_number(&table, "%g", NAN);
            else bt_table_cell(&table, "%s", style->y.percent ? percent(value).text : number(value).text);
        }
    }
    return table;
}

void show_setting(bt_page *page, const laboratory *lab, int repeats) {
    char train[BT_LABEL_SIZE], test[BT_LABEL_SIZE];
    bt_page_text(page,
                 "The data is %s: %s examples to train on and %s to test on. Unless an experiment says otherwise, the "
                 "network has three hidden layers of 100 sigmoids and weights from N(0, 0.1²), and trains with plain "
                 "SGD at rate 0.1 on batches of 60.",
                 data_title(lab->data.path), bt_with_commas(baton_dataset_count(lab->data.train), train),
                 bt_with_commas(baton_dataset_count(lab->data.test), test));
    if (repeats == 1) bt_page_text(page, "All figures come from one seed; --repeats shows the spread over several.");
    else
        bt_page_text(
            page,
            "Figures are means over %d seeds. Bands, whiskers and brackets give their range. A figure counts as "
            "diverged if any seed did.",
            repeats);
}

void show_verdicts(bt_page *page, const laboratory *lab, bool as_files) {
    char steps[BT_LABEL_SIZE];
    bt_page_text(page, "%s A run's length is %s batches of %d.", lab->current->method,
                 bt_with_commas(lab->found->steps, steps), PAPER_BATCH);
    for (int chart = 0; chart < chart_count(lab->current); chart++) add_plot(page, lab, chart, as_files);
    for (const char *line = lab->found->conclusion.bytes; line && *line; line += strcspn(line, "\n") + 1)
        bt_page_text(page, "%.*s", (int)strcspn(line, "\n"), line);
}

int save_experiment(const laboratory *lab, int64_t first_run, const char *folder, bool print) {
    bt_page page = bt_page_start(folder, lab->current->question);
    show_setting(&page, lab, lab->found->repeats);
    show_verdicts(&page, lab, true);
    for (int chart = 0; chart < chart_count(lab->current); chart++) {
        const chart_style *style = &lab->current->charts[chart];
        bt_table table = table_of(lab, chart);
        bt_page_heading(&page, style->title);
        bt_page_text(&page, "%s:", style->y.label);
        bt_page_table(&page, &table);
        if (print) {
            printf("%s. %s:\n", style->title, style->y.label);
            bt_page_check(&page, bt_table_print(&table, stdout));
            putchar('\n');
        }
        bt_table_free(&table);
    }
    return bt_save_report(&page, lab->runs + first_run, lab->run_count - first_run);
}
