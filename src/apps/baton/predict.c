/* baton predict MODEL FILE... */
#include "apps/baton/commands.h"

#include "base/memory.h"
#include "evaluate/evaluate.h"
#include "report/table.h"

#include <inttypes.h>
#include <stdlib.h>

/* Predictions gather in the table or, for --json, in the list. */
typedef struct {
    baton_model_info notes;
    bt_table table;
    json_t *list;
} results;

/* `row` counts a file's examples from 1. */
typedef struct {
    const char *file;
    int64_t row;
    const float *outputs;
    int64_t count;
} answer;

static const char *class_name(const baton_model_info *notes, int32_t label, char *number, size_t size) {
    snprintf(number, size, "%" PRId32, label);
    return label < notes->classes.count ? notes->classes.names[label] : number;
}

static int add_to_table(results *all, answer one) {
    bt_table_cell(&all->table, "%s", one.file);
    bt_table_cell(&all->table, "%" PRId64, one.row);
    if (all->notes.regression) {
        bt_text values = {0};
        for (int64_t i = 0; i < one.count; i++) bt_text_printf(&values, "%s%.7g", i ? " " : "", one.outputs[i]);
        int status = values.status;
        if (!status) bt_table_cell(&all->table, "%s", values.bytes);
        bt_text_free(&values);
        return status;
    }
    char number[16];
    int32_t label = bt_largest(one.outputs, one.count);
    bt_table_cell(&all->table, "%s", class_name(&all->notes, label, number, sizeof number));
    bt_table_number(&all->table, "%.4f", one.outputs[label]);
    return 0;
}

static int add_to_list(results *all, answer one) {
    json_t *outputs = json_array(), *object;
    int failed = 0;
    for (int64_t i = 0; i < one.count; i++) failed |= json_array_append_new(outputs, json_real(one.outputs[i]));
    object = json_pack("{s:o, s:I}", "file", bt_json_text(one.file), "row", (json_int_t)one.row);
    if (all->notes.regression) {
        failed |= json_object_set_new(object, "prediction", json_real(one.outputs[0]));
    } else {
        char number[16];
        int32_t label = bt_largest(one.outputs, one.count);
        failed |= json_object_set_new(object, "prediction",
                                      bt_json_text(class_name(&all->notes, label, number, sizeof number)));
        failed |= json_object_set_new(object, "probability", json_real(one.outputs[label]));
    }
    failed |= json_object_set_new(object, "outputs", outputs);
    failed |= json_array_append_new(all->list, object);
    return failed ? baton_fail(BATON_ERROR_MEMORY, "out of memory while writing JSON") : 0;
}

static int predict_file(const baton_layer *net, const char *path, results *all) {
    baton_dataset *data = open_for_model(net, path, BATON_SPLIT_ALL, true);
    baton_tensor *predicted = baton_predict(net, data);
    float *values = predicted ? bt_calloc(baton_tensor_size(predicted), sizeof *values) : NULL;
    int status = values ? baton_tensor_read(predicted, values) : (int)baton_error_code();
    if (status && data) bt_error_prefix("%s", path);
    for (int64_t i = 0; values && !status && i < baton_dataset_count(data); i++) {
        int64_t width = baton_tensor_shape(predicted).dims[1];
        const char *picture = baton_dataset_example(data, i).file;
        answer one = {picture ? picture : path, picture ? 1 : i + 1, values + i * width, width};
        status = all->list ? add_to_list(all, one) : add_to_table(all, one);
    }
    free(values);
    baton_tensor_free(predicted);
    baton_dataset_free(data);
    return status;
}

static int print_results(results *all, bool as_csv) {
    if (all->list) return print_json(json_pack("{s:O}", "predictions", all->list));
    if (all->table.count == all->table.columns) return 0;
    if (!as_csv) return bt_table_print(&all->table, stdout);
    bt_text csv = {0};
    bt_table_csv(&csv, &all->table);
    return print_text(&csv);
}

int run_predict(int argc, char **argv) {
    const char *model = NULL;
    word_list files = {0};
    bool as_json = false, as_csv = false;
    const flag flags[] = {{"MODEL", "a model file", .text = &model},
                          {"FILE...", "pictures, folders of them, or tables", .words = &files},
                          {"--csv", "print CSV", .on = &as_csv},
                          {"--json", "print JSON, with every class's probability", .on = &as_json},
                          {0}};
    parse_flags(
        &(program){"baton predict", "Applies a model to each picture, or each row of a table.", flags, data_flags},
        argc, argv);
    if (as_csv && as_json) usage_error("give --csv or --json, not both");
    baton_layer *net = use_data_flags() ? NULL : baton_load(model);
    if (!net) return exit_code(1);

    results all = {baton_layer_info(net), .list = as_json ? json_array() : NULL};
    all.table =
        bt_table_start(all.notes.regression ? 3 : 4, (const char *[]){"file", "row", "prediction", "probability"});
    int code = 0;
    for (int i = 0; i < files.count; i++) /* one bad file does not cost the others their answers */
        code |= exit_code(predict_file(net, files.items[i], &all));
    code |= exit_code(print_results(&all, as_csv));
    json_decref(all.list);
    bt_table_free(&all.table);
    baton_layer_free(net);
    return code;
}
