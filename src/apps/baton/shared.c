#include "apps/baton/commands.h"

#include <string.h>

static bool holds(baton_names list, const char *name, int64_t likely_index) {
    for (int64_t i = 0; i < list.count; i++)
        if (!strcmp(list.names[(likely_index + i) % list.count], name)) return true;
    return false;
}

bool have_same_names(baton_names one, baton_names other) {
    bool same = one.count == other.count;
    for (int64_t i = 0; same && i < one.count; i++) same = holds(other, one.names[i], i);
    return same;
}

baton_shape batch_of(baton_shape example) {
    if (!example.rank || example.rank == BATON_MAX_RANK) return (baton_shape){0};
    baton_shape batch = {.rank = example.rank + 1, .dims = {1}};
    for (int axis = 0; axis < example.rank; axis++) batch.dims[axis + 1] = example.dims[axis];
    return batch;
}

int print_text(bt_text *text) {
    int status = text->status;
    if (!status && text->bytes) fputs(text->bytes, stdout); /* exit_code checks the stream */
    bt_text_free(text);
    return status;
}

int write_json_bytes(const char *bytes, size_t size, void *stream) {
    const unsigned char *at = (const unsigned char *)bytes, *end = at + size, *unwritten = at;
    for (; end - at >= 2; at++) {
        if (at[0] != 0xC2 || at[1] > 0x9F) continue;
        fwrite(unwritten, 1, (size_t)(at - unwritten), stream);
        fprintf(stream, "\\u%04X", at[1]);
        unwritten = at + 2;
    }
    fwrite(unwritten, 1, (size_t)(end - unwritten), stream);
    return ferror(stream) ? -1 : 0;
}

int print_json(json_t *value) {
    bt_text text = {0};
    bt_json_print(&text, value);
    int status = text.status;
    if (!status) write_json_bytes(text.bytes, (size_t)text.size, stdout); /* exit_code checks the stream */
    bt_text_free(&text);
    return status;
}
