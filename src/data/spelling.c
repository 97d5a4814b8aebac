#include "data/spelling.h"

#include "base/memory.h"
#include "io/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

char *bt_compose(const char *text) {
    const char *at = text;
    while (*at && (unsigned char)*at < 0x80) at++;
    if (!*at) return bt_strdup(text);
    utf8proc_uint8_t *composed;
    utf8proc_ssize_t result = utf8proc_map((const utf8proc_uint8_t *)text, 0, &composed,
                                           UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    if (result >= 0) return (char *)composed;
    if (result != UTF8PROC_ERROR_NOMEM) return bt_strdup(text); /* bytes that are no UTF-8 have one spelling */
    bt_fail_on_memory((double)strlen(text));
    return NULL;
}

int64_t bt_intern_composed(bt_names *names, const char *name) {
    char *composed = bt_compose(name);
    int64_t index = composed ? bt_names_intern(names, composed) : -1;
    free(composed);
    return index;
}

char *bt_spell_number(double number) {
    bt_text text = {0};
    bt_text_printf(&text, "%.15g", number);
    char *spelt = text.status ? NULL : bt_strdup(text.bytes);
    bt_text_free(&text);
    return spelt;
}

char *bt_respell(const char *cell, char mark) {
    const char *first_mark = strpbrk(cell, ".,");
    double number = first_mark ? bt_parse_any_number(cell, mark) : NAN;
    if (!first_mark || !isfinite(number)) return bt_compose(cell);
    if (number == floor(number) || strpbrk(first_mark + 1, ".,")) return bt_spell_number(number);
    char *fraction = bt_strdup(cell);
    if (fraction) fraction[first_mark - cell] = '.';
    return fraction;
}

/* Spreadsheets write TRUE where pandas wrote True. */
static int64_t find_spelling(const bt_names *names, const char *name) {
    if (!bt_is_one_of(name, BT_WORDS("true", "false"))) return bt_names_find(names, name);
    for (int64_t i = 0; i < names->count; i++)
        if (bt_same_word(names->items[i], name)) return i;
    return -1;
}

int bt_respell_all(bt_names *names, char mark, int64_t *merged_as) {
    bt_names merged = {0};
    int status = 0;
    for (int64_t i = 0; !status && i < names->count; i++) {
        char *name = bt_respell(names->items[i], mark);
        merged_as[i] = name ? find_spelling(&merged, name) : -1;
        if (merged_as[i] >= 0) {
            free(name);
            continue;
        }
        merged_as[i] = merged.count;
        status = bt_names_add(&merged, name);
    }
    bt_names_free(names);
    *names = merged;
    return status;
}

int bt_vocabulary_add_all(bt_vocabulary *vocabulary, baton_names names) {
    int status = 0;
    for (int64_t i = 0; !status && i < names.count; i++)
        status = bt_vocabulary_add(vocabulary, bt_compose(names.names[i]));
    return status;
}

int bt_look_up_cell(const bt_vocabulary *vocabulary, const char *cell, char mark, int64_t *index) {
    /* "1.000" may be a name as it stands, and yet be a thousand in this table. */
    *index = mark == ',' && strchr(cell, '.') ? -1 : bt_names_find(&vocabulary->names, cell);
    if (*index >= 0) return 0;
    char *name = bt_respell(cell, mark);
    if (!name) return BATON_ERROR_MEMORY;
    *index = bt_vocabulary_find(vocabulary, name);
    free(name);
    return 0;
}
