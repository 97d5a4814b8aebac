#include "report/json.h"

#include "report/escape.h"

#include <math.h>

json_t *bt_json_number(double value) { return isfinite(value) ? json_real(value) : json_null(); }

json_t *bt_json_text(const char *text) {
    json_t *string = text ? json_string(text) : json_null();
    if (string) return string;
    bt_text mended = {0};
    bt_add_plain(&mended, text);
    string = mended.status ? NULL : json_string(mended.bytes);
    bt_text_free(&mended);
    return string;
}

static int add_piece(const char *bytes, size_t size, void *out) {
    bt_text_append(out, bytes, (int64_t)size);
    return 0;
}

void bt_add_json(bt_text *out, json_t *value) {
    void *callers = bt_use_c_locale();
    bool failed = !value || json_dump_callback(value, add_piece, out, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
    bt_restore_locale(callers);
    if (failed && !out->status) out->status = baton_fail(BATON_ERROR_MEMORY, "out of memory while writing JSON");
    bt_text_add(out, "\n");
    json_decref(value);
}
