#include "io/model/stored_types.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

static double from_f64(const unsigned char *bytes) { return *(double *)memcpy(&(double){0}, bytes, 8); }
static double from_f32(const unsigned char *bytes) { return *(float *)memcpy(&(float){0}, bytes, 4); }
static int64_t from_i64(const unsigned char *bytes) { return *(int64_t *)memcpy(&(int64_t){0}, bytes, 8); }
static int64_t from_i32(const unsigned char *bytes) { return *(int32_t *)memcpy(&(int32_t){0}, bytes, 4); }

/* The upper half of a float. */
static double from_bf16(const unsigned char *bytes) { return from_f32((unsigned char[]){0, 0, bytes[0], bytes[1]}); }

/* A sign, 5 bits of exponent and 10 of fraction. */
static double from_f16(const unsigned char *bytes) {
    int exponent = bytes[1] >> 2 & 31, fraction = (bytes[1] & 3) << 8 | bytes[0];
    double magnitude = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31) magnitude = fraction ? NAN : INFINITY;
    return bytes[1] & 0x80 ? -magnitude : magnitude;
}

static const bt_stored_type types[] = {{"F32", 4, from_f32},
                                       {"F64", 8, from_f64},
                                       {"F16", 2, from_f16},
                                       {"BF16", 2, from_bf16},
                                       {"I64", 8, NULL, from_i64},
                                       {"I32", 4, NULL, from_i32},
                                       {"I16", 2},
                                       {"I8", 1},
                                       {"U64", 8},
                                       {"U32", 4},
                                       {"U16", 2},
                                       {"U8", 1},
                                       {"BOOL", 1},
                                       {"F8_E4M3", 1},
                                       {"F8_E5M2", 1},
                                       {"F8_E8M0", 1},
                                       {"C64", 8}};

const bt_stored_type *bt_stored_type_named(const char *name) {
    for (int64_t i = 0; name && i < BT_COUNT(types); i++)
        if (!strcmp(types[i].name, name)) return &types[i];
    return NULL;
}
