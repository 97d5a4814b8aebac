#include "apps/baton/commands.h"

static int64_t threads;
static int mark = -1;
static const char *const mark_names[] = {"point", "comma", NULL};

const flag data_flags[] = {
    {"--decimal-mark M", "for a table that leaves it open", .choice = &mark, .names = mark_names},
    {"--threads N", "how many to compute on (default: one for each CPU)", .integer = &threads, .most = 256},
    {0}};

int use_data_flags(void) { return baton_set_threads((int)threads); }
flag decimal_mark_flag(void) { return data_flags[0]; }
char decimal_mark(void) { return "\0.,"[mark + 1]; }

baton_dataset *open_for_model(const baton_layer *net, const char *path, baton_split split, bool unlabeled) {
    if (!net) return NULL;
    baton_model_info notes = baton_layer_info(net);
    if (split == BATON_SPLIT_TEST && !baton_dataset_has_split(path, split)) split = BATON_SPLIT_ALL;
    baton_dataset_options options = {.like = &notes, .unlabeled = unlabeled, .decimal_mark = decimal_mark()};
    return baton_dataset_open(path, split, &options);
}

baton_shape batch_of(baton_shape example) {
    if (!example.rank || example.rank == BATON_MAX_RANK) return (baton_shape){0};
    baton_shape batch = {example.rank + 1, {1}};
    for (int axis = 0; axis < example.rank; axis++) batch.dims[axis + 1] = example.dims[axis];
    return batch;
}

int print_text(bt_text *text) {
    int status = text->status;
    if (!status && text->bytes) fputs(text->bytes, stdout); /* exit_code checks the stream */
    bt_text_free(text);
    return status;
}

int print_json(json_t *value) {
    bt_text text = {0};
    bt_add_json(&text, value);
    return print_text(&text);
}
