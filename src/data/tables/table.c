/* CSV and TSV tables: a row is an example, and all its inputs are numbers. */
#include "data/tables/table.h"

#include "base/memory.h"
#include "data/content.h"
#include "data/readers.h"
#include "io/decode.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    bt_table_reader table;
    bool regression, guessed_target, known_columns;
    int64_t first_line;
    char mark;
    int64_t input_capacity, target_capacity;
} reading;

static int fail_on_cell(const bt_table_reader *table, const bt_cells *row, int64_t column, const char *problem) {
    const char *name = table->has_header && column < table->width ? table->names.items[column] : "";
    const char *cell = bt_cell(row, column), *found = column < row->count ? "an empty cell" : "the end of the row";
    return baton_fail(BATON_ERROR_FORMAT, "line %" PRId64 ", column %" PRId64 "%s%.100s%s: %s %s%.100s%s", row->line,
                      column + 1, *name ? " (" : "", name, *name ? ")" : "", problem, *cell ? "'" : found, cell,
                      *cell ? "'" : "");
}

/* Passes over comments, and over the header where files were joined. */
static bool next_data_row(const bt_table_reader *table, bt_cells *row) {
    while (bt_next_row(row)) {
        int64_t same = 0;
        while (table->has_header && same < table->width && !strcmp(bt_cell(row, same), table->names.items[same]))
            same++;
        bool header = same == table->width && !bt_is_number(bt_cell(row, same - 1));
        if (!header && !(row->width == 1 && *bt_cell(row, 0) == '#')) return true;
    }
    return false;
}

/* The first cell that only one mark can explain settles it for the file. If all are like 1,234, it stays open; so it
 * does for 1.234 between semicolons, which are the sign of a decimal comma. */
static int find_decimal_mark(reading *r) {
    const bt_table_reader *table = &r->table;
    bt_cells row = table->start;
    int64_t open_line = 0, open_column = 0;
    char open_cell[16] = "";
    while (!r->mark && next_data_row(table, &row))
        for (int64_t i = 0; !r->mark && i < table->input_count + r->regression; i++) {
            int64_t column = i < table->input_count ? table->inputs[i] : table->target;
            const char *cell = bt_cell(&row, column);
            if (!strpbrk(cell, ".,")) continue;
            bool point = !isnan(bt_parse_number(cell, '.')), comma = !isnan(bt_parse_number(cell, ','));
            if (point != comma) r->mark = point ? '.' : ',';
            if (!point || open_line || (strchr(cell, '.') && row.delimiter != ';')) continue;
            open_line = row.line, open_column = column + 1;
            snprintf(open_cell, sizeof open_cell, "%.15s", cell);
        }
    bt_cells_free(&row);
    if (r->mark || row.status) return row.status;
    r->mark = '.';
    if (!open_line) return 0;
    return baton_fail(BATON_ERROR_FORMAT,
                      "line %" PRId64 ", column %" PRId64 ": '%s' may have decimals or thousands; "
                      "give the decimal mark, or save the numbers with more digits and no separators",
                      open_line, open_column, open_cell);
}

static int read_number(const reading *r, const bt_cells *row, int64_t column, float *value) {
    double number = bt_parse_number(bt_cell(row, column), r->mark);
    if (fabs(number) <= FLT_MAX) return *value = (float)number, 0;
    const char *problem = "expected a number, got";
    if (!isnan(number)) problem = "expected a number that fits a float, got";
    else if (bt_is_number(bt_cell(row, column)))
        problem = r->mark == '.' ? "expected a decimal point, as elsewhere, got"
                                 : "expected a decimal comma, as elsewhere, got";
    int status = fail_on_cell(&r->table, row, column, problem);
    const char *cell = bt_cell(row, column);
    if (r->known_columns || row->line > r->first_line || !*cell || bt_is_number(cell)) return status;
    if (column == r->table.target)
        return baton_fail(BATON_ERROR_FORMAT, "%s; a regression needs a label column of numbers", baton_error());
    return baton_fail(BATON_ERROR_FORMAT, "%s; ignore a column of text%s", baton_error(),
                      r->guessed_target ? ", or name it as the label column" : "");
}

/* A class that is a number has one name however it was saved: 1, 1.0 and 1,00 are "1". */
static int read_label(const reading *r, const bt_cells *row, bt_names *classes, int32_t *label) {
    const char *name = bt_cell(row, r->table.target);
    if (!*name) return fail_on_cell(&r->table, row, r->table.target, "expected a label, got");
    char plain[32];
    double number = bt_parse_number(name, r->mark);
    if (isnan(number)) number = bt_parse_number(name, r->mark == '.' ? ',' : '.');
    if (isfinite(number) && strpbrk(name, ".,")) snprintf(plain, sizeof plain, "%.15g", number), name = plain;
    *label = (int32_t)bt_names_intern(classes, name);
    if (*label < 0) return BATON_ERROR_MEMORY;
    if (*label < BT_MAX_CLASSES) return 0;
    return fail_on_cell(&r->table, row, r->table.target, "more than 100,000 classes (is this a regression?) with");
}

static int check_width(const bt_table_reader *table, const bt_cells *row) {
    if (row->width > table->width) return fail_on_cell(table, row, row->width - 1, "expected the row to end, got");
    for (int64_t i = 1; i < row->width; i++)
        if (!*table->names.items[i] && *bt_cell(row, i))
            return fail_on_cell(table, row, i, "the header has no name for the column of");
    /* Even if the cells that are used are there, a missing one may have moved them. */
    return row->count < table->width ? fail_on_cell(table, row, row->count, "expected a cell, got") : 0;
}

static int read_row(reading *r, const bt_cells *row, bt_examples *examples) {
    const bt_table_reader *table = &r->table;
    int64_t index = examples->count++, size = table->input_count;
    if (!index) r->first_line = row->line;
    int status = check_width(table, row);
    if (!status) status = bt_reserve(&examples->floats, &r->input_capacity, (index + 1) * size, sizeof(float));
    for (int64_t i = 0; !status && i < size; i++)
        status = read_number(r, row, table->inputs[i], &examples->floats[index * size + i]);
    if (status || table->target < 0) return status;
    if (r->regression) {
        status = bt_reserve(&examples->values, &r->target_capacity, index + 1, sizeof(float));
        return status ? status : read_number(r, row, table->target, &examples->values[index]);
    }
    status = bt_reserve(&examples->labels, &r->target_capacity, index + 1, sizeof(int32_t));
    return status ? status : read_label(r, row, &examples->classes, &examples->labels[index]);
}

static int read_rows(reading *r, bt_examples *examples) {
    bt_cells row = r->table.start;
    int status = 0;
    while (!status && next_data_row(&r->table, &row)) status = read_row(r, &row, examples);
    if (!status) status = bt_cells_status(&row);
    bt_cells_free(&row);
    if (!status && !examples->count) return baton_fail(BATON_ERROR_FORMAT, "the table has a header but no rows");
    examples->shape = BATON_SHAPE(r->table.input_count);
    if (r->regression) examples->target_shape = BATON_SHAPE(1);
    return status;
}

static int parse_text(const char *text, const baton_dataset_options *options, bt_examples *examples) {
    reading r = {.regression = options->regression && !options->unlabeled, .mark = options->decimal_mark};
    r.guessed_target = !options->label && !options->unlabeled;
    r.known_columns = options->like != NULL;
    int status = bt_find_layout(text, options, &r.table);
    if (!status) status = bt_choose_columns(&r.table, options, examples);
    if (!status) status = find_decimal_mark(&r);
    if (!status) status = read_rows(&r, examples);
    if (!status && examples->labels) status = bt_settle_classes(examples, options->like);
    bt_names_free(&r.table.names);
    free(r.table.inputs);
    return status;
}

static char *text_of(const uint8_t *bytes, int64_t size) {
    uint8_t *unzipped = NULL;
    if (bt_sniff(bytes, size) == BT_GZIP && !(bytes = unzipped = bt_gunzip(bytes, size, BT_MAX_DATA_BYTES + 1, &size)))
        return NULL;
    bt_content content = bt_sniff(bytes, size);
    char *text = NULL;
    if (size > BT_MAX_DATA_BYTES) baton_fail(BATON_ERROR_FORMAT, "the table is past the limit of 8 GiB");
    else if (content != BT_UNKNOWN) bt_fail_on_content(content, "a table");
    else text = bt_decode(bytes, size);
    free(unzipped);
    return text;
}

int bt_parse_table(const uint8_t *bytes, int64_t size, const baton_dataset_options *options, bt_examples *examples) {
    char *text = text_of(bytes, size);
    if (!text) return baton_error_code();
    const char *start = text + strspn(text, " \t\r\n");
    bool json = bt_starts_with(start, "{\"") || bt_starts_with(start, "[{") || bt_starts_with(start, "[[") ||
                (*start && strchr("{[", *start) && start[1] && strchr("\r\n", start[1]));
    void *callers = bt_use_c_locale();
    int status = json ? baton_fail(BATON_ERROR_FORMAT, "expected a table, got JSON; save it as CSV")
                      : parse_text(text, options, examples);
    bt_restore_locale(callers);
    free(text);
    return status;
}
