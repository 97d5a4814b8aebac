/* Numbers as spreadsheets write them, rewritten into the form that strtod takes. */
#include "data/tables/cells.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NUMBER = 400 };

typedef struct {
    const char *at;
    char *out;
} rewriting;

static int copy_digits(rewriting *r) {
    int count = 0;
    for (; *r->at >= '0' && *r->at <= '9'; count++) *r->out++ = *r->at++;
    return count;
}

static bool skip(rewriting *r, const char *text) {
    if (*r->at != *text || strncmp(r->at, text, strlen(text)) != 0) return false;
    r->at += strlen(text);
    return true;
}

static void copy_sign(rewriting *r) {
    if (skip(r, "-") || skip(r, "−")) *r->out++ = '-';
    else skip(r, "+");
}

static bool skip_separator(rewriting *r, char mark) {
    return skip(r, mark == '.' ? "," : ".") || skip(r, " ") || skip(r, "'") || skip(r, "’") || skip(r, "\u00A0") ||
           skip(r, "\u202F");
}

/* The number of digits before the mark; −1 unless any separators set off groups of three. */
static int copy_whole_part(rewriting *r, char mark) {
    bool leading_zero = *r->at == '0';
    int count = copy_digits(r);
    if (!count || count > 3 || leading_zero) return count;
    for (; skip_separator(r, mark); count += 3)
        if (copy_digits(r) != 3) return -1;
    return count;
}

double bt_parse_number(const char *cell, char mark) {
    char plain[LONGEST_NUMBER + 1];
    if (strnlen(cell, sizeof plain) > LONGEST_NUMBER) return NAN;
    rewriting r = {cell, plain};
    copy_sign(&r);
    int digits = copy_whole_part(&r, mark);
    if (digits < 0) return NAN;
    bool small_integer = !*r.at && digits < 10;
    if (*r.at == mark) {
        r.at++;
        *r.out++ = '.';
        digits += copy_digits(&r);
    }
    if (digits && (skip(&r, "e") || skip(&r, "E"))) {
        *r.out++ = 'e';
        copy_sign(&r);
        if (!copy_digits(&r)) return NAN;
    }
    *r.out = 0;
    if (!digits || *r.at) return NAN;
    return small_integer ? (double)strtol(plain, NULL, 10) : strtod(plain, NULL);
}

bool bt_is_number(const char *cell) { return !isnan(bt_parse_number(cell, '.')) || !isnan(bt_parse_number(cell, ',')); }
