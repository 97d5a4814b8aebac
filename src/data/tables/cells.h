/* A table's text as rows of cells, and a cell as a number. */
#ifndef BT_CELLS_H
#define BT_CELLS_H

#include "io/text.h"

enum { BT_MAX_COLUMNS = 1000000 };

/* Reads rows as RFC 4180 has them, with any line ends. Set the first three fields; the others start as 0. */
typedef struct {
    const char *at;
    int64_t next_line;
    char delimiter; /* ' ' stands for any run of spaces */

    int64_t line;         /* where the row starts, from 1 */
    int64_t count, width; /* its cells: all, and up to the last that is not empty */
    bt_text text;         /* the cells, unquoted and trimmed, each ending in a 0 */
    int64_t *starts, capacity;
    int status;
    const char *damage; /* why the row that ended the reading is no row; it has no message yet */
} bt_cells;

/* Moves to the next row that is not empty. False at the end, on damage and on failure. */
bool bt_next_row(bt_cells *rows);

/* After the last row: 0, or a failure with its message. */
int bt_cells_status(const bt_cells *rows);
void bt_cells_free(bt_cells *rows);

/* "" past the row's end. */
static inline const char *bt_cell(const bt_cells *rows, int64_t column) {
    return column < rows->count ? rows->text.bytes + rows->starts[column] : "";
}

/* Reads a whole cell as a decimal number with `mark`, '.' or ','. The other of the two, a space or an apostrophe may
 * set off thousands. Gives NaN for anything else. The thread must be in the "C" locale. */
double bt_parse_number(const char *cell, char mark);

/* With either mark. */
bool bt_is_number(const char *cell);

#endif
