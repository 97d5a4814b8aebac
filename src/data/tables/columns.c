/* Which of a table's columns are the inputs, and which is the target. */
#include "data/tables/table.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* pandas and R write row numbers under no name. */
static bool is_unnamed(const char *name) { return !*name || !strcmp(name, "Unnamed: 0"); }

/* "id", "index", "user_id" or "PassengerId", but not "acid" or "COVID". */
static bool is_id_name(const char *name) {
    size_t length = strlen(name);
    if (length < 3 || !bt_same_word(name + length - 2, "id")) return bt_is_one_of(name, BT_WORDS("id", "index"));
    char before = name[length - 3];
    return strchr(" _-.", before) || (name[length - 2] == 'I' && before >= 'a' && before <= 'z');
}

/* Whether the first rows hold no fraction, and no value twice. */
static int tells_rows_apart(const bt_table_reader *table, int64_t column, bool *tells) {
    bt_cells row = table->start;
    bt_names seen = {0};
    int64_t index = 0;
    for (*tells = true; *tells && seen.count < BT_ROWS_JUDGED && bt_next_row(&row);) {
        const char *cell = bt_cell(&row, column);
        int64_t count = seen.count;
        index = bt_names_intern(&seen, cell);
        *tells = index == count && !(strpbrk(cell, ".,") && bt_is_number(cell));
    }
    bt_names_free(&seen);
    bt_cells_free(&row);
    return index < 0 ? BATON_ERROR_MEMORY : row.status;
}

/* The column of this name, or else the only one that differs in case alone; −1 if there is none. */
static int64_t find_column(const bt_table_reader *table, const char *name) {
    int64_t found = -1, matches = 0;
    for (int64_t i = 0; i < table->width; i++) {
        if (!strcmp(table->names.items[i], name)) return i;
        if (bt_same_word(table->names.items[i], name)) found = i, matches++;
    }
    return matches == 1 ? found : -1;
}

static int fail_on_column(const bt_table_reader *table, const char *name, const char *whose) {
    return baton_fail(BATON_ERROR_FORMAT, "there is no column '%.100s'%s; the columns are %s", name, whose,
                      BT_NAMES_TEXT(&table->names));
}

/* Marks the columns that are ignored, and those of ids: in a table that is sorted by class, an id gives the answer
 * away, and the model learns nothing that holds for new rows. */
static int mark_unused(const bt_table_reader *table, const baton_dataset_options *options, bool *unused) {
    enum { MOST_ID_COLUMNS = 8 }; /* each costs a reading of the first rows */
    int status = 0;
    for (int64_t i = 0, tried = 0; !status && !options->like && i < table->width; i++)
        if (is_id_name(table->names.items[i]) && tried++ < MOST_ID_COLUMNS)
            status = tells_rows_apart(table, i, &unused[i]);
    if (status || !options->ignored.count || (options->like && options->like->columns.count)) return status;
    if (!table->has_header)
        return baton_fail(BATON_ERROR_FORMAT, "columns are ignored by name, but the table has no header");
    for (int64_t i = 0; i < options->ignored.count; i++) {
        const char *name = options->ignored.names ? options->ignored.names[i] : NULL;
        int64_t column = name ? find_column(table, name) : -1;
        if (column < 0) return fail_on_column(table, name ? name : "", " to ignore");
        unused[column] = true;
    }
    return 0;
}

/* A column that is called what labels are called, or else the last. */
static int64_t usual_target(const bt_table_reader *table, const int64_t *places, int64_t count) {
    for (int64_t i = count - 1; i >= 0; i--)
        if (bt_is_target_name(table->names.items[places[i]])) return places[i];
    return count ? places[count - 1] : -1;
}

/* A model knows its target by name, not by place. Without a header, only words set that column apart. */
static int check_last_is_target(const bt_table_reader *table, const char *known) {
    bt_cells row = table->start;
    bool is_number = bt_next_row(&row) && bt_is_number(bt_cell(&row, table->width - 1));
    bt_cells_free(&row);
    if (!is_number) return row.status;
    return baton_fail(BATON_ERROR_FORMAT, "the table has no header, so any column could be '%.100s'; add the header",
                      known);
}

/* The option may also count columns from 1. With a model, a table that has only its inputs has no target. */
static int choose_target(bt_table_reader *table, const baton_dataset_options *options, const int64_t *places,
                         int64_t named_columns) {
    const baton_model_info *like = options->like;
    const char *known = like && like->targets.count == 1 && like->targets.names ? like->targets.names[0] : NULL;
    int64_t inputs = like && like->input.rank ? bt_example_size(like->input) : -1;
    table->target = -1;
    if (options->unlabeled && named_columns == inputs) return 0;
    if (options->label) {
        char *end;
        int64_t number = strtoll(options->label, &end, 10);
        table->target = find_column(table, options->label);
        if (table->target < 0 && !*end && number >= 1 && number <= table->width) table->target = number - 1;
        return table->target < 0 && !options->unlabeled ? fail_on_column(table, options->label, "") : 0;
    }
    if (known) table->target = find_column(table, known);
    if (table->target >= 0 || (options->unlabeled && inputs < 0)) return 0;
    if (known && table->has_header && !bt_starts_with(known, "column "))
        return options->unlabeled ? 0 : fail_on_column(table, known, ", which the model predicts");
    if (named_columns == inputs)
        return baton_fail(BATON_ERROR_FORMAT, "expected a column of labels beside the model's %" PRId64 " inputs",
                          inputs);
    bool one_more = known && named_columns == inputs + 1;
    int64_t number = one_more && bt_starts_with(known, "column ") ? strtoll(known + strlen("column "), NULL, 10) : 0;
    table->target =
        number >= 1 && number <= named_columns ? places[number - 1] : usual_target(table, places, named_columns);
    return one_more && !number && !table->has_header ? check_last_is_target(table, known) : 0;
}

/* `places` maps the names in `named` to columns. */
static int match_inputs(bt_table_reader *table, const bt_names *wanted, const bt_names *named, const int64_t *places) {
    enum { MOST_SEARCHES = 1000 }; /* for names in another case, each of which walks all columns */
    for (int64_t i = 0, searches = 0; i < wanted->count; i++) {
        int64_t index = bt_names_find(named, wanted->items[i]);
        int64_t column = index >= 0 ? places[index] : -1;
        if (column < 0 && searches++ < MOST_SEARCHES) column = find_column(table, wanted->items[i]);
        if (column < 0 || i == table->width) return fail_on_column(table, wanted->items[i], ", which the model takes");
        table->inputs[table->input_count++] = column;
    }
    return 0;
}

/* By name where both the table and the model have names, and otherwise in order. */
static int choose_inputs(bt_table_reader *table, const baton_model_info *like, const bt_names *named,
                         const int64_t *places, bt_names *columns) {
    int status = like ? bt_names_copy(columns, like->columns, "column") : 0;
    if (status) return status;
    bool known = columns->count > 0;
    if (known && table->has_header && !bt_starts_with(columns->items[0], "column "))
        return match_inputs(table, columns, named, places);
    for (int64_t i = 0; i < named->count; i++) {
        if (places[i] == table->target) continue;
        table->inputs[table->input_count++] = places[i];
        if (!known && bt_names_take(columns, bt_strdup(named->items[i]))) return BATON_ERROR_MEMORY;
    }
    if (!table->input_count)
        return baton_fail(BATON_ERROR_FORMAT,
                          "expected columns of inputs beside the labels, found the one column %s; "
                          "are the cells set apart by commas, semicolons or tabs?",
                          BT_NAMES_TEXT(named));
    if (table->input_count == columns->count) return 0;
    return baton_fail(BATON_ERROR_FORMAT, "the model takes %" PRId64 " columns, but the table has %" PRId64,
                      columns->count, table->input_count);
}

static int list_named(const bt_table_reader *table, const bool *unused, bt_names *named, int64_t *places) {
    for (int64_t i = 0; i < table->width; i++) {
        const char *name = table->names.items[i];
        if (is_unnamed(name) || unused[i]) continue;
        int64_t before = bt_names_find(named, name);
        if (before >= 0)
            return baton_fail(BATON_ERROR_FORMAT, "columns %" PRId64 " and %" PRId64 " are both named '%.100s'",
                              places[before] + 1, i + 1, name);
        places[named->count] = i;
        if (bt_names_intern(named, name) < 0) return BATON_ERROR_MEMORY;
    }
    return 0;
}

int bt_choose_columns(bt_table_reader *table, const baton_dataset_options *options, bt_examples *examples) {
    bt_names named = {0};
    int64_t *places = bt_calloc(table->width, sizeof *places);
    table->inputs = bt_calloc(table->width, sizeof *table->inputs);
    bool *unused = bt_calloc(table->width, sizeof *unused);
    int status = places && table->inputs && unused ? mark_unused(table, options, unused) : BATON_ERROR_MEMORY;
    if (!status) status = list_named(table, unused, &named, places);
    if (!status) status = choose_target(table, options, places, named.count);
    if (!status) status = choose_inputs(table, options->like, &named, places, &examples->columns);
    if (options->unlabeled) table->target = -1;
    if (!status && table->target >= 0)
        status = bt_names_take(&examples->targets, bt_strdup(table->names.items[table->target]));
    bt_names_free(&named);
    free(unused);
    free(places);
    return status;
}
