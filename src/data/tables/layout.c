/* Where a table's data starts, judged from its first rows. */
#include "data/tables/table.h"

#include "base/memory.h"

#include <inttypes.h>
#include <string.h>

/* The first rows' widths under one delimiter. */
typedef struct {
    int64_t split_rows; /* those of more than one cell */
    int64_t width;      /* the commonest; of equals, the largest */
} survey;

static int take_survey(bt_cells rows, survey *result) {
    int64_t widths[BT_ROWS_JUDGED], count = 0, best = 0;
    *result = (survey){0};
    while (count < BT_ROWS_JUDGED && bt_next_row(&rows)) {
        if (*bt_cell(&rows, 0) == '#') continue;
        widths[count++] = rows.width;
        result->split_rows += rows.count > 1;
    }
    result->split_rows += rows.count > BT_MAX_COLUMNS; /* so that this delimiter wins, and reading names the limit */
    for (int64_t i = 0; i < count; i++) {
        int64_t same = 0;
        for (int64_t j = 0; j < count; j++) same += widths[j] == widths[i] && (widths[i] > 1 || result->split_rows < 2);
        if (same > best || (same == best && widths[i] > result->width)) best = same, result->width = widths[i];
    }
    bt_cells_free(&rows);
    return rows.status;
}

/* Commas and spaces also stand inside cells, so they come last: the first wins that splits over half as many rows as
 * the best. Excel's "sep=;" line settles it. */
static int find_delimiter(const char *text, bt_table_reader *table) {
    const char *delimiters = "\t;|, ";
    char named[2] = {0};
    table->start = (bt_cells){text, 1};
    if (bt_starts_with(text, "sep=") && text[4] && !strchr("\r\n\"", text[4]) && strchr("\r\n", text[5])) {
        named[0] = text[4];
        delimiters = named;
        table->start.at += 5;
    }
    survey surveys[5];
    int64_t most = 0, chosen = 0;
    for (int i = 0; delimiters[i]; i++) {
        table->start.delimiter = delimiters[i];
        if (take_survey(table->start, &surveys[i])) return BATON_ERROR_MEMORY;
        if (surveys[i].split_rows > most) most = surveys[i].split_rows;
    }
    while (most && 2 * surveys[chosen].split_rows <= most) chosen++;
    table->start.delimiter = delimiters[chosen];
    table->width = surveys[chosen].width;
    return 0;
}

static bool is_named_by(const char *cell, const baton_dataset_options *options) {
    if (bt_is_number(cell)) return false;
    if (options->label && bt_same_word(cell, options->label)) return true;
    return bt_is_target_name(cell);
}

/* Whether the row is the model's column names, which may be numbers such as wavelengths. */
static bool has_known_names(const bt_cells *row, const baton_model_info *like) {
    if (!like || !like->columns.names || like->columns.count < 2 || like->columns.count > row->width) return false;
    for (int64_t i = 0; i < like->columns.count; i++)
        if (!like->columns.names[i] || strcmp(like->columns.names[i], bt_cell(row, i)) != 0) return false;
    return true;
}

/* A header has words above numbers. If it has numbers too, they are fewer, or count up as pandas' and years do. */
static bool is_header(const bt_cells *first, const bt_cells *second, const baton_dataset_options *options) {
    int64_t words = 0, numbers = 0, counting = 0;
    double last = -1;
    for (int64_t i = 0; i < first->width; i++) {
        const char *cell = bt_cell(first, i);
        if (is_named_by(cell, options)) return true;
        if (bt_is_number(cell)) {
            double value = bt_parse_number(cell, '.');
            counting += !cell[strspn(cell, "0123456789")] && (value == last + 1 || (!numbers && value >= 1000));
            last = value;
            numbers++;
        } else if (!bt_is_one_of(cell, BT_WORDS("", "?", "-", "NA", "N/A", "NaN", "null", "inf"))) {
            words += bt_is_number(bt_cell(second, i));
        }
    }
    return !numbers || words > numbers || (counting == numbers && numbers + 2 * words > 3) ||
           has_known_names(first, options->like);
}

static int name_columns(const bt_cells *row, bt_table_reader *table) {
    int status = 0;
    table->width = row->width;
    for (int64_t i = 0; !status && i < table->width; i++) {
        const char *name = bt_cell(row, i);
        if (!i && bt_starts_with(name, "# ")) name += 2; /* as NumPy writes a header */
        status =
            bt_names_take(&table->names, table->has_header ? bt_strdup(name) : bt_format("column %" PRId64, i + 1));
    }
    return status;
}

static bt_cells rest_of(const bt_cells *rows) { return (bt_cells){rows->at, rows->next_line, rows->delimiter}; }

/* A line that starts with '#' is a comment, unless it is as wide as the data that comes right after it. */
static bool is_comment(const bt_cells *row, const bt_cells *next, int64_t width) {
    if (*bt_cell(row, 0) != '#') return false;
    int64_t numbers = 0;
    for (int64_t i = 0; i < next->width; i++) numbers += bt_is_number(bt_cell(next, i));
    return row->width != width || !numbers || *bt_cell(next, 0) == '#';
}

/* The table starts at the first row that is as wide as most. What stands above it is a title, unless no header comes
 * between: then several cells are a row that is too short. */
static int find_start(bt_cells *row, const baton_dataset_options *options, bt_table_reader *table) {
    int64_t short_line = 0, short_width = 0;
    for (; bt_next_row(row); table->start = rest_of(row)) {
        bt_cells next = rest_of(row);
        if (!bt_next_row(&next)) next.count = next.width = 0;
        bool comment = is_comment(row, &next, table->width), starts = !comment && row->width >= table->width;
        table->has_header = starts && is_header(row, &next, options);
        bt_cells_free(&next);
        if (next.status) return next.status;
        if (!starts && !comment && (row->width > 1 || bt_is_number(bt_cell(row, 0))))
            short_line = row->line, short_width = row->width;
        if (!starts) continue;
        if (short_line && !table->has_header)
            return baton_fail(BATON_ERROR_FORMAT,
                              "line %" PRId64 ", column %" PRId64 ": the row ends, but line %" PRId64 " has %" PRId64
                              " cells",
                              short_line, short_width + 1, row->line, row->width);
        if (table->has_header) table->start = rest_of(row);
        return name_columns(row, table);
    }
    int status = bt_cells_status(row);
    return status ? status : baton_fail(BATON_ERROR_FORMAT, "the table has no rows");
}

int bt_find_layout(const char *text, const baton_dataset_options *options, bt_table_reader *table) {
    int status = find_delimiter(text, table);
    bt_cells row = table->start;
    if (!status) status = find_start(&row, options, table);
    bt_cells_free(&row);
    return status;
}
