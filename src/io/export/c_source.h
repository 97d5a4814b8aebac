/* The pieces of an exported C file. */
#ifndef BT_C_SOURCE_H
#define BT_C_SOURCE_H

#include "io/export/export.h"
#include "io/text.h"

/* The functions that an exported file may hold. A set of them is a mask of 1 << routine. */
typedef enum {
    BT_C_WINDOW, /* the type that the next two take */
    BT_C_CONV,
    BT_C_POOL,
    BT_C_ADAPTIVE_POOL,
    BT_C_LINEAR,
    BT_C_NORMALIZE,
    BT_C_AFFINE,
    BT_C_SOFTMAX,
    BT_C_ROUTINE_COUNT
} bt_c_routine;

extern const char *const bt_c_routines[BT_C_ROUTINE_COUNT];

/* What the layers have written so far. */
typedef struct {
    bt_text constants, body;
    unsigned routines;
    int64_t serial; /* of the layer being written, which ends its constants' names */
} bt_c_code;

/* Adds the statements that compute the array `y` from `x`. The two may be the same if bt_c_works_in_place. */
void bt_c_write_layer(bt_c_code *code, const bt_step *step, const char *x, const char *y);
bool bt_c_works_in_place(const baton_layer *layer);

/* Adds the notes to both files, under names that start with `prefix`, and macros that start with `macro_prefix`. */
typedef struct {
    bt_text header, source;
    char prefix[256], macro_prefix[256];
} bt_c_files;
void bt_c_write_notes(bt_c_files *files, const baton_model_info *info, int64_t input_size, int64_t output_size);

/* Text inside a string literal or a comment: all that could end either is escaped. */
void bt_c_write_escaped(bt_text *to, const char *text);

#endif
