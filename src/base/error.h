/* This thread's message. baton_fail sets it; its arguments may include baton_error(). */
#ifndef BT_ERROR_H
#define BT_ERROR_H

#include <baton/base.h>
#include <stdarg.h>

#define BT_UNUSED __attribute__((unused))
#define BT_PRINTF(at, first) __attribute__((format(printf, at, first)))

enum { BT_MESSAGE_SIZE = 2048 };

/* baton_fail for functions that return a pointer. */
#define BT_FAIL_NULL(...) (baton_fail(__VA_ARGS__), NULL)

/* For a NULL argument: keeps the message, or sets one that names `function` if there is none. Returns its code. */
int bt_fail_on_null(const char *function);
#define BT_GOT_NULL() bt_fail_on_null(__func__)

/* The same for functions that return a pointer: gives NULL. */
#define BT_PASS_NULL() bt_pass_null(__func__)
static inline void *bt_pass_null(const char *function) {
    bt_fail_on_null(function);
    return NULL;
}

/* Sets the message to "place: cause". */
int bt_fail_at(const char *place, baton_status code, const char *format, va_list arguments) BT_PRINTF(3, 0);

/* Puts "prefix: " before the message and returns its code. */
int bt_error_prefix(const char *format, ...) BT_PRINTF(1, 2);

/* Removes the place that bt_fail_at gave, for a caller that knows a better one. */
void bt_error_drop_place(void);

/* Rises with each failure, which tells whether a user's callback has set a message. */
uint64_t bt_error_count(void);

#endif
