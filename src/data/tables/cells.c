#include "data/tables/cells.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdlib.h>

static bool ends_line(char c) { return c == '\n' || c == '\r' || !c; }

/* The size in bytes of the blank at `at`, or 0: a space, a tab, a no-break space or a zero-width one. */
static int blank_at(const char *at) {
    if (*at == ' ' || *at == '\t') return 1;
    if (*at == '\xC2' && at[1] == '\xA0') return 2;
    return *at == '\xE2' && at[1] == '\x80' && (at[2] == '\x8B' || at[2] == '\xAF') ? 3 : 0;
}

static void skip_blanks(bt_cells *rows) {
    while (blank_at(rows->at) && !(*rows->at == '\t' && rows->delimiter == '\t')) rows->at += blank_at(rows->at);
}

static void pass_character(bt_cells *rows) {
    rows->next_line += *rows->at == '\n' || (*rows->at == '\r' && rows->at[1] != '\n');
    rows->at++;
}

/* Line breaks become spaces, so that a wrapped name is the same from any system. */
static void read_quoted(bt_cells *rows) {
    for (rows->at++; *rows->at && !(*rows->at == '"' && rows->at[1] != '"'); pass_character(rows)) {
        if (*rows->at == '"' || (*rows->at == '\r' && rows->at[1] == '\n')) rows->at++;
        bt_text_append(&rows->text, ends_line(*rows->at) ? " " : rows->at, 1);
    }
    if (*rows->at) rows->at++;
    else rows->damage = "a quote is never closed";
}

/* Ends the cell that began at `start`, and notes where it starts without its blanks. */
static void finish_cell(bt_cells *rows, int64_t start) {
    bt_text_append(&rows->text, "", 1);
    rows->status = rows->text.status;
    if (!rows->status) rows->status = bt_reserve(&rows->starts, &rows->capacity, rows->count + 1, sizeof *rows->starts);
    if (rows->status) return;
    char *cell = rows->text.bytes + start;
    while (blank_at(cell)) cell += blank_at(cell);
    char *end = cell;
    for (char *at = cell; *at;) {
        if (blank_at(at)) at += blank_at(at);
        else end = ++at;
    }
    *end = 0;
    rows->starts[rows->count++] = cell - rows->text.bytes;
    if (*cell) rows->width = rows->count;
}

static void read_cell(bt_cells *rows) {
    int64_t start = rows->text.size;
    skip_blanks(rows);
    if (*rows->at == '"') read_quoted(rows);
    const char *rest = rows->at;
    while (!ends_line(*rows->at) && *rows->at != rows->delimiter) rows->at++;
    bt_text_append(&rows->text, rest, rows->at - rest);
    finish_cell(rows, start);
    if (rows->count > BT_MAX_COLUMNS) rows->damage = "there are more than 1,000,000 columns";
}

bool bt_next_row(bt_cells *rows) {
    while (*rows->at && !rows->status && !rows->damage) {
        rows->line = rows->next_line;
        rows->count = rows->width = rows->text.size = 0;
        for (read_cell(rows); *rows->at == rows->delimiter && !rows->status && !rows->damage; read_cell(rows))
            rows->at++;
        while (*rows->at && ends_line(*rows->at)) pass_character(rows);
        if (rows->width && !rows->status && !rows->damage) return true;
    }
    return false;
}

int bt_cells_status(const bt_cells *rows) {
    if (rows->status || !rows->damage) return rows->status;
    return baton_fail(BATON_ERROR_FORMAT, "line %" PRId64 ": %s", rows->line, rows->damage);
}

void bt_cells_free(bt_cells *rows) {
    bt_text_free(&rows->text);
    free(rows->starts);
}
