#include "support/workspace.h"

#include "report/escape.h"
#include "report/pictures.h"
#include "report/progress.h"
#include "report/runs.h"

#include <math.h>
#include <string.h>

static baton_record records[] = {{10, 1, 0.1, 2.0, {1.5, 0.5, 100}, 1}, {20, 2, 0.1, 1.0, {0.75, 0.875, 100}, 2}};
static const baton_history history = {records, 2, 1, 20, 60, 0.1, 2.5, BATON_FIT_COMPLETED};

static void assert_escaped(void (*add)(bt_text *, const char *), const char *text, const char *want) {
    bt_text out = {0};
    add(&out, text);
    assert_string_equal(out.bytes, want);
    bt_text_free(&out);
}

static void text_stays_text(void **state) {
    (void)state;
    assert_escaped(bt_add_markup, "<b a='1'>&\"é", "&lt;b a=&#39;1&#39;&gt;&amp;&quot;é");
    assert_escaped(bt_add_markup, "a\x01\xC3z\xED\xA0\x80", "a��z���");
    assert_escaped(bt_add_csv_cell, "=1+1", "'=1+1");
    assert_escaped(bt_add_csv_cell, " @a", "' @a");
    assert_escaped(bt_add_csv_cell, "-1+a", "'-1+a");
    assert_escaped(bt_add_csv_cell, "-1.5", "-1.5");
    assert_escaped(bt_add_csv_cell, "-1.5e-07", "-1.5e-07");
    assert_escaped(bt_add_csv_cell, "a,\"b\"", "\"a,\"\"b\"\"\"");
    assert_escaped(bt_add_plain, "a\033[2J\nb", "a�[2J b");
}

static void names_stay_text_in_every_file(void **state) {
    (void)state;
    const char *names[] = {"<b>", "=1+1", "a,\"b\""};
    bt_run runs[3];
    for (int i = 0; i < 3; i++) runs[i] = (bt_run){names[i], .history = history};
    bt_page page = bt_page_start("names", "<b>");
    bt_table table = bt_runs_table(runs, 3, 0);
    bt_page_table(&page, &table);
    bt_table_free(&table);
    bt_page_curves(&page, runs, 3);
    bt_text svg = {0};
    bt_confusion_svg(&svg, "<b>", (int64_t[]){1, 2, 3, 4, 5, 6, 7, 8, 9}, 3, names);
    bt_page_picture(&page, "confusion", &svg, "<b>");
    bt_picture_grid_svg(&svg, "<b>", &(bt_thumbnail){(uint8_t[]){7}, "<b>", "<b>"}, 1, BATON_SHAPE(1, 1, 1));
    bt_page_picture(&page, "grid", &svg, NULL);
    assert_ok(bt_save_report(&page, runs, 3));

    const char *markup[] = {"names/report.html", "names/accuracy.svg", "names/confusion.svg", "names/grid.svg"};
    for (int i = 0; i < 4; i++) {
        assert_null(strstr(text_in(markup[i]), "<b>"));
        assert_holds(text_in(markup[i]), "&lt;b&gt;");
    }
    assert_holds(text_in("names/metrics.csv"), "\n0,<b>,", "\n1,'=1+1,", "\n2,\"a,\"\"b\"\"\",");
    json_t *listed = json_object_get(json_in("names/summary.json"), "runs");
    for (size_t i = 0; i < 3; i++)
        assert_string_equal(json_string_value(json_object_get(json_array_get(listed, i), "name")), names[i]);
}

static void a_diverged_run_has_a_null_accuracy_and_keys_are_kept(void **state) {
    (void)state;
    bt_run runs[] = {{"a", "batch", .history = history, .keys = {{"init_std", 0.5}}},
                     {"b", "none", .history = history, .keys = {{"init_std", 10}}}};
    runs[1].history.ending = BATON_FIT_DIVERGED;
    bt_page page = bt_page_start("keys", "Keys");
    assert_ok(bt_save_report(&page, runs, 2));
    double accuracy = 0, deviation = 0;
    int diverged[2], steps = 0;
    assert_int_equal(json_unpack(json_in("keys/summary.json"), "{s:[{s:f, s:b, s:i}, {s:n, s:b, s:f}]}", "runs",
                                 "test_accuracy", &accuracy, "diverged", &diverged[0], "steps", &steps, "test_accuracy",
                                 "diverged", &diverged[1], "init_std", &deviation),
                     0);
    assert_true(accuracy == 0.875 && steps == 20 && !diverged[0] && diverged[1] && deviation == 10);
    assert_holds(text_in("keys/metrics.csv"), "seconds,init_std\n", "\n0,a,batch,20,2,0.1,1,0.75,0.875,2,0.5\n");
}

static void the_table_gives_the_steps_to_the_baselines_best(void **state) {
    (void)state;
    bt_run runs[] = {{"plain", .history = history}, {"é", .history = history}};
    runs[1].history.count = 1;
    bt_table table = bt_runs_table(runs, 2, 0);
    FILE *stream = fopen("table", "w");
    assert_ok(bt_table_print(&table, stream));
    fclose(stream);
    bt_table_free(&table);
    assert_string_equal(text_in("table"), "Network  Rate  Steps  Test accuracy  Steps to 87.50%  Seconds\n"
                                          "plain     0.1     20         87.50%               20      2.5\n"
                                          "é         0.1     20         50.00%            never      2.5\n");
}

static void a_historys_report_stands_alone(void **state) {
    (void)state;
    assert_ok(baton_write_report(&history, "Digits", "a/b"));
    assert_holds(text_in("a/b/report.html"), "<h1>Digits</h1>", "87.50%", "<svg");
    assert_null(strstr(text_in("a/b/report.html"), "src="));
    assert_holds(text_in("a/b/loss.svg"), ">training<", ">test<");
    assert_ok(baton_write_report(&(baton_history){0}, "Nothing yet", "empty"));
    assert_refused(baton_write_report(&history, "Digits", "a/b/loss.svg/c"), "a/b/loss.svg");
}

static void progress_is_plain_lines_in_a_file_and_a_bar_on_a_terminal(void **state) {
    (void)state;
    FILE *stream = fopen("progress", "w");
    bt_progress progress = bt_progress_start(stream, "run", 0, 40);
    progress.started_at -= 25;
    bt_progress_show(&progress, 10, "loss 1");
    progress.on_terminal = true;
    bt_progress_show(&progress, 10, "loss 1");
    bt_progress_end(&progress);
    fclose(stream);
    assert_holds(text_in("progress"), "run: step 10/40  1:", " left  loss 1\n\rrun [######------------------] 10/40");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(text_stays_text),
                                       cmocka_unit_test(names_stay_text_in_every_file),
                                       cmocka_unit_test(a_diverged_run_has_a_null_accuracy_and_keys_are_kept),
                                       cmocka_unit_test(the_table_gives_the_steps_to_the_baselines_best),
                                       cmocka_unit_test(a_historys_report_stands_alone),
                                       cmocka_unit_test(progress_is_plain_lines_in_a_file_and_a_bar_on_a_terminal)};
    return cmocka_run_group_tests(tests, enter_workspace, leave_workspace);
}
