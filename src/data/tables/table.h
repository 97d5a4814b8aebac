/* Reading a table takes four steps: find its layout, choose its columns, read its rows, and settle its classes. */
#ifndef BT_TABLE_H
#define BT_TABLE_H

#include "data/dataset.h"
#include "data/tables/cells.h"

enum { BT_ROWS_JUDGED = 200 }; /* the first rows, which decide the layout and the columns */

typedef struct {
    bt_cells start; /* before the first row of data; it holds no memory, so each copy reads the rows anew */
    int64_t width;
    bool has_header;
    bt_names names;  /* of all columns: the header's, where some may be "", or else "column 1", … */
    int64_t *inputs; /* the columns that make an example, in order */
    int64_t input_count;
    int64_t target; /* −1 for none */
} bt_table_reader;

static inline bool bt_is_target_name(const char *name) {
    return bt_is_one_of(name, BT_WORDS("label", "class", "target"));
}

/* Finds the delimiter, passes over a title, and reads the header if there is one. */
int bt_find_layout(const char *text, const baton_dataset_options *options, bt_table_reader *table);

/* Fills in the inputs and the target, and their names in `examples`. */
int bt_choose_columns(bt_table_reader *table, const baton_dataset_options *options, bt_examples *examples);

/* Renumbers the classes that the rows brought, and refuses labels that do not look like classes. */
int bt_settle_classes(bt_examples *examples, const baton_model_info *like);

#endif
