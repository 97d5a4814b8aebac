/* The flags that say how data is read. Each settles a guess that the reader would otherwise make. */
#include "apps/baton/commands.h"

#include "apps/baton/task.h"
#include "report/escape.h"

#include <stdlib.h>
#include <string.h>

/* The columns of a flag such as --ignore a,b. */
typedef struct {
    bt_text given;
    bt_text pieces; /* a copy, cut at its commas */
    const char *names[MAX_LIST];
} column_list;

static column_list ignored, kept, categorical;
static const char *delimiter;
static int decimal_mark = -1, header = -1;
static bool skip_bad;
static int64_t threads;

static const char *const decimal_mark_names[] = {"point", "comma", NULL};
static const char *const header_names[] = {"yes", "no", NULL};

const flag table_flags[] = {
    {"--delimiter D", "between a table's cells: a character, tab or space", .text = &delimiter},
    {"--header ANSWER", "whether a table's first row names its columns", .choice = &header, .names = header_names,
     .kept = true},
    {"--decimal-mark M", "for a table that leaves it open", .choice = &decimal_mark, .names = decimal_mark_names},
    {"--ignore A,B", "columns to leave out, by name or by number from 1", .list = &ignored.given, .kept = true},
    {"--keep A,B", "columns to take as inputs, though they look like ids, free text or constants", .list = &kept.given,
     .kept = true},
    {0}};

const flag data_flags[] = {
    {"", .rows = table_flags},
    {"--threads N", "how many to compute on (default: one for each CPU)", .integer = &threads, .most = 256},
    {0}};

flag categories_flag(void) {
    return (flag){"--categories A,B", "columns whose numbers are categories, not amounts", .list = &categorical.given,
                  .kept = true};
}

flag skip_bad_flag(void) {
    return (flag){"--skip-bad", "go on without the pictures or rows that cannot be read", .on = &skip_bad, .kept = true};
}

static baton_names split_at_commas(column_list *list, const char *flag_name) {
    baton_names columns = {.names = list->names};
    if (!list->given.bytes) return columns;
    bt_text_free(&list->pieces);
    bt_text_add(&list->pieces, list->given.bytes);
    if (list->pieces.status) exit(exit_code(1));
    char *rest = NULL;
    for (char *name = strtok_r(list->pieces.bytes, ",", &rest); name; name = strtok_r(NULL, ",", &rest)) {
        if (columns.count == MAX_LIST) usage_error("%s: expected at most %d columns", flag_name, MAX_LIST);
        list->names[columns.count] = name + strspn(name, " ");
        columns.count++;
    }
    return columns;
}

static char read_delimiter(void) {
    if (!delimiter) return 0;
    if (!strcmp(delimiter, "tab") || !strcmp(delimiter, "\\t")) return '\t';
    if (!strcmp(delimiter, "space")) return ' ';
    if (strlen(delimiter) > 1)
        usage_error("--delimiter: expected one ASCII character, tab or space, got \"%s\"", delimiter);
    return delimiter[0];
}

baton_dataset_options reading_options(void) {
    baton_dataset_options options = {.ignored = split_at_commas(&ignored, "--ignore"),
                                     .kept = split_at_commas(&kept, "--keep"),
                                     .categorical = split_at_commas(&categorical, "--categories"),
                                     .delimiter = read_delimiter(),
                                     .skip_bad = skip_bad};
    if (decimal_mark >= 0) options.decimal_mark = decimal_mark == 0 ? '.' : ',';
    if (header >= 0) options.header = header == 0 ? BATON_HEADER_YES : BATON_HEADER_NO;
    return options;
}

int use_data_flags(void) { return baton_set_threads((int)threads); }

baton_dataset *open_for_model(const baton_layer *net, const char *path, baton_split split,
                              baton_dataset_options options) {
    if (!net) return NULL;
    baton_model_info info = baton_layer_info(net);
    options.like = &info;
    if (split == BATON_SPLIT_TEST && !baton_dataset_has_split(path, split)) split = BATON_SPLIT_ALL;
    return baton_dataset_open(path, split, &options);
}
