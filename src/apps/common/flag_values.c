/* One flag's value: from text, and back to text for --help. */
#include "apps/common/flags.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ITEM_SIZE = 128, NAMES_SIZE = 512 };

static void check_most(const flag *row, const char *name, const char *text, double value) {
    if (row->most != 0 && value > row->most) usage_error("%s: expected at most %.15g, got %s", name, row->most, text);
}

static int64_t read_integer(const flag *row, const char *name, const char *text) {
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    int least = row->positive || row->shape ? 1 : 0;
    if (end == text || *end || value < least)
        usage_error("%s: expected a whole number of %d or more, got \"%s\"", name, least, text);
    if (errno) usage_error("%s: %s is too large", name, text);
    check_most(row, name, text, (double)value);
    return value;
}

static double read_number(const flag *row, const char *name, const char *text) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value))
        usage_error("%s: expected a number such as 0.5 or 1e-3, got \"%s\"", name, text);
    if (row->positive && value <= 0) usage_error("%s: expected a number above 0, got %s", name, text);
    check_most(row, name, text, value);
    return value;
}

static const char *join_names(const char *const *names, char *joined) {
    size_t length = 0;
    for (int i = 0; names[i] && length < NAMES_SIZE; i++)
        length += (size_t)snprintf(joined + length, NAMES_SIZE - length, "%s%s", i ? ", " : "", names[i]);
    return joined;
}

static int read_choice(const flag *row, const char *name, const char *text) {
    for (int i = 0; row->names[i]; i++)
        if (!strcmp(text, row->names[i])) return i;
    char known[NAMES_SIZE] = "";
    usage_error("%s: unknown name \"%s\"; the known ones are %s", name, text, join_names(row->names, known));
}

static void set_item(const flag *row, const char *name, const char *item, int index) {
    if (row->choices) {
        int choice = read_choice(row, name, item);
        for (int i = 0; i < index; i++)
            if (row->choices->items[i] == choice) usage_error("%s: \"%s\" is given twice", name, item);
        row->choices->items[index] = choice;
        row->choices->count = index + 1;
    } else if (row->numbers) {
        row->numbers->items[index] = read_number(row, name, item);
        row->numbers->count = index + 1;
    } else if (row->shape) {
        row->shape->dims[index] = read_integer(row, name, item);
        row->shape->rank = index + 1;
    }
}

static void set_list(const flag *row, const char *name, const char *text) {
    int most = row->shape ? BATON_MAX_RANK : MAX_LIST;
    for (int index = 0;; index++) {
        if (index == most) usage_error("%s: expected at most %d values", name, most);
        text += strspn(text, " ");
        size_t span = strcspn(text, row->shape ? ",xX" : ","), length = span;
        while (length && text[length - 1] == ' ') length--;
        if (length >= ITEM_SIZE) usage_error("%s: value %d is too long", name, index + 1);
        char item[ITEM_SIZE] = "";
        memcpy(item, text, length);
        set_item(row, name, item, index);
        if (!text[span]) return;
        text += span + 1;
    }
}

void set_flag(const flag *row, const char *name, const char *value) {
    if (!*value) usage_error("%s: the value is empty", name);
    if (row->integer) *row->integer = read_integer(row, name, value);
    else if (row->number) *row->number = read_number(row, name, value);
    else if (row->text) *row->text = value;
    else if (row->choice) *row->choice = read_choice(row, name, value);
    else if (row->list) bt_text_printf(row->list, "%s%s", row->list->size ? "," : "", value);
    else set_list(row, name, value);
    if (row->list && row->list->status) exit(exit_code(1));
}

static int default_count(const flag *row) {
    if (row->choices) return row->choices->count;
    if (row->numbers) return row->numbers->count;
    if (row->shape) return row->shape->rank;
    if (row->choice) return *row->choice >= 0 && row->usage[0] == '-';
    return (row->integer && *row->integer) || (row->number && *row->number != 0) || (row->text && *row->text);
}

static void print_default_item(const flag *row, int index) {
    if (row->integer) printf("%" PRId64, *row->integer);
    if (row->number) printf("%g", *row->number);
    if (row->text) fputs(*row->text, stdout);
    if (row->choice && row->names) fputs(row->names[*row->choice], stdout);
    if (row->choices && row->names) fputs(row->names[row->choices->items[index]], stdout);
    if (row->numbers) printf("%g", row->numbers->items[index]);
    if (row->shape) printf("%" PRId64, row->shape->dims[index]);
}

void print_flag_default(const flag *row) {
    char known[NAMES_SIZE] = "";
    if (row->names) printf(": %s", join_names(row->names, known));
    int count = default_count(row);
    for (int i = 0; i < count; i++) {
        fputs(i ? "," : " (default ", stdout);
        print_default_item(row, i);
    }
    if (count) putchar(')');
}
