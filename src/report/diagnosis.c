#include "report/diagnosis.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "report/escape.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_WIDTH = 100, MOST_PLOTTED = 8 };

static const struct {
    const char *key, *title;
} kinds[] = {[BATON_STALE_STATISTICS] = {"stale_statistics", "Stale statistics"},
             [BATON_UNTRAINED_STATISTICS] = {"untrained_statistics", "Statistics never trained"},
             [BATON_REDUNDANT_BIAS] = {"redundant_bias", "Redundant bias"},
             [BATON_TOO_FEW_VALUES] = {"too_few_values", "Too few values a channel"},
             [BATON_SATURATION] = {"saturation", "Saturation"}};

/* A network that is one layer has the empty path. */
static const char *shown(const char *path) { return *path ? path : "-"; }

/* ---- Text ---- */

/* Adds the words of `text` from that column on, and ends the line. Further lines are indented. */
static void add_wrapped(bt_text *out, int64_t column, const char *text) {
    while (*text) {
        int64_t length = (int64_t)strcspn(text, " ");
        if (column + 1 + length > LINE_WIDTH) {
            bt_text_add(out, "\n   ");
            column = 3;
        }
        bt_text_printf(out, " %.*s", (int)length, text);
        column += 1 + length;
        text += length + (text[length] == ' ');
    }
    bt_text_add(out, "\n");
}

void bt_add_findings(bt_text *out, const baton_diagnosis *diagnosis) {
    for (baton_finding_kind kind = 0; kind < BT_COUNT(kinds); kind++) {
        const char *remedy = NULL;
        for (int64_t i = 0; i < diagnosis->count; i++) {
            const baton_finding *finding = &diagnosis->findings[i];
            if (finding->kind != kind) continue;
            if (!remedy) bt_text_printf(out, "\n%s\n", kinds[kind].title);
            remedy = finding->remedy;
            int64_t start = out->size;
            bt_text_add(out, "  Layer ");
            bt_add_plain(out, shown(finding->layer));
            bt_text_add(out, ":");
            add_wrapped(out, out->size - start, finding->evidence);
        }
        if (!remedy) continue;
        bt_text_add(out, "  Remedy:");
        add_wrapped(out, (int64_t)strlen("  Remedy:"), remedy);
    }
}

/* ---- JSON ---- */

static json_t *finding_json(const baton_diagnosis *diagnosis, const baton_finding *finding) {
    json_t *object =
        json_pack("{s:s, s:o, s:o, s:o, s:s, s:s}", "kind", kinds[finding->kind].key, "layer",
                  bt_json_mended_string(finding->layer), "value", bt_json_number_or_null(finding->value), "limit",
                  bt_json_number_or_null(finding->limit), "evidence", finding->evidence, "remedy", finding->remedy);
    if (finding->kind != BATON_STALE_STATISTICS && finding->kind != BATON_UNTRAINED_STATISTICS) return object;
    if (json_object_set_new(object, "accuracy", bt_json_number_or_null(diagnosis->accuracy)) ||
        json_object_set_new(object, "recalibrated_accuracy", bt_json_number_or_null(diagnosis->recalibrated_accuracy)))
        return json_decref(object), NULL;
    return object;
}

static json_t *norm_json(const baton_norm_drift *norm) {
    return json_pack("{s:o, s:o, s:o}", "layer", bt_json_mended_string(norm->layer), "drift",
                     bt_json_number_or_null(norm->drift), "limit", bt_json_number_or_null(norm->limit));
}

json_t *bt_diagnosis_json(const baton_diagnosis *diagnosis) {
    json_t *findings = json_array(), *norms = json_array();
    json_t *object =
        json_pack("{s:o, s:I, s:o, s:o, s:o}", "findings", findings, "examples", (json_int_t)diagnosis->examples,
                  "accuracy", bt_json_number_or_null(diagnosis->accuracy), "recalibrated_accuracy",
                  bt_json_number_or_null(diagnosis->recalibrated_accuracy), "batch_norms", norms);
    bool failed = !object;
    for (int64_t i = 0; !failed && i < diagnosis->count; i++)
        failed = json_array_append_new(findings, finding_json(diagnosis, &diagnosis->findings[i]));
    for (int64_t i = 0; !failed && i < diagnosis->norm_count; i++)
        failed = json_array_append_new(norms, norm_json(&diagnosis->norms[i]));
    return failed ? (json_decref(object), NULL) : object;
}

/* ---- The page ---- */

void bt_page_findings(bt_page *page, const baton_diagnosis *diagnosis) {
    if (!diagnosis->count) return;
    bt_table table = bt_table_start(4, (const char *[]){"Finding", "Layer", "Evidence", "Remedy"});
    for (int64_t row = 0; row < diagnosis->count; row++) {
        const baton_finding *finding = &diagnosis->findings[row];
        const char *cells[] = {kinds[finding->kind].title, shown(finding->layer), finding->evidence, finding->remedy};
        for (int i = 0; i < BT_COUNT(cells); i++) bt_table_cell(&table, "%s", cells[i]);
    }
    bt_page_table(page, &table);
    bt_table_free(&table);
}

static void plot_drift(bt_page *page, const baton_norm_drift *norms, int64_t count) {
    double *drifts = bt_calloc(2 * count, sizeof *drifts);
    const char **names = drifts ? (const char **)bt_calloc(count, sizeof *names) : NULL;
    if (names) {
        double *limits = drifts + count;
        for (int64_t i = 0; i < count; i++) {
            drifts[i] = norms[i].drift;
            limits[i] = norms[i].limit;
            names[i] = shown(norms[i].layer);
        }
        bt_series series[] = {
            {"measured", NULL, drifts, count, .mark = BT_BARS, .colour = BT_BLUE},
            {"limit", NULL, limits, count, .mark = BT_LINE_AND_POINTS, .colour = BT_RED, .dashed = true}};
        bt_plot plot = {"Drift of each batch norm", .x = {"Layer", .categories = names, .tick_count = count},
                        .y = {"Standard deviations"}, series, BT_COUNT(series)};
        bt_page_plot(page, "drift", &plot, "How far the stored statistics are from the data's, over all channels.");
    }
    bt_page_check(page, names ? 0 : BATON_ERROR_MEMORY);
    free((void *)names);
    free(drifts);
}

static void plot_channels(bt_page *page, const char *what, int64_t number, const baton_norm_drift *norm,
                          const double *measured, const double *stored) {
    double ends[] = {INFINITY, -INFINITY};
    for (int64_t c = 0; c < norm->channels; c++) {
        ends[0] = fmin(ends[0], fmin(measured[c], stored[c]));
        ends[1] = fmax(ends[1], fmax(measured[c], stored[c]));
    }
    char name[64], *title = bt_format("Layer %s: %s", shown(norm->layer), what);
    snprintf(name, sizeof name, "%s-%" PRId64, what, number);
    bt_series series[] = {{"stored = measured", ends, ends, 2, .colour = BT_GREY, .dashed = true},
                          {"a channel", measured, stored, norm->channels, .mark = BT_POINTS, .colour = BT_BLUE}};
    bt_plot plot = {title, .x = {"Measured on the data"}, .y = {"Stored in the model"}, series, BT_COUNT(series)};
    if (title) bt_page_plot(page, name, &plot, NULL);
    else bt_page_check(page, BATON_ERROR_MEMORY);
    free(title);
}

void bt_page_drift(bt_page *page, const baton_diagnosis *diagnosis) {
    const baton_norm_drift *norms = diagnosis->norms;
    int64_t count = diagnosis->norm_count;
    if (!count) return;
    bt_page_heading(page, "Stored against measured statistics");
    plot_drift(page, norms, count);
    bt_page_text(page, "Below, a channel whose stored statistics fit the data lies on the dashed line.");
    if (count > MOST_PLOTTED) bt_page_text(page, "These are the %d layers that drift most.", MOST_PLOTTED);
    for (int64_t i = 0; i < count; i++) {
        int64_t ahead = 0;
        for (int64_t k = 0; k < count; k++)
            ahead += norms[k].drift > norms[i].drift || (norms[k].drift == norms[i].drift && k < i);
        if (ahead >= MOST_PLOTTED) continue;
        plot_channels(page, "means", i + 1, &norms[i], norms[i].measured_mean, norms[i].stored_mean);
        plot_channels(page, "deviations", i + 1, &norms[i], norms[i].measured_deviation, norms[i].stored_deviation);
    }
}
