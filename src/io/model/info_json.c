/* A network's notes as a JSON object, whose keys are the fields of baton_model_info. Zero fields are left out. */
#include "io/model/description.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *key;
    enum { SHAPE, FLAG, COUNT, NAMES, SCALING } type;
    size_t offset;
} note;

#define NOTE(field, type)                                                                                              \
    { #field, type, offsetof(baton_model_info, field) }
static const note notes[] = {
    NOTE(input, SHAPE),      NOTE(pixels, FLAG),     NOTE(input_scaling, SCALING), NOTE(columns, NAMES),
    NOTE(classes, NAMES),    NOTE(regression, FLAG), NOTE(targets, NAMES),         NOTE(target_scaling, SCALING),
    NOTE(batch_size, COUNT),
};

/* ---- Writing ---- */

static json_t *write_names(const baton_names *list) {
    json_t *array = bt_json_made(json_array());
    for (int64_t i = 0; array && i < list->count; i++) array = bt_json_append(array, bt_json_string(list->names[i]));
    return array;
}

static json_t *write_reals(const double *values, int64_t count) {
    json_t *array = bt_json_made(json_array());
    for (int64_t i = 0; array && i < count; i++) array = bt_json_append(array, bt_json_made(json_real(values[i])));
    return array;
}

static json_t *write_scaling(const baton_scaling *scaling) {
    json_t *object = bt_json_set(bt_json_made(json_object()), "mean", write_reals(scaling->mean, scaling->count));
    return bt_json_set(object, "deviation", write_reals(scaling->deviation, scaling->count));
}

/* JSON's null for a zero field. */
static json_t *write_note(const note *n, const void *value) {
    switch (n->type) {
    case SHAPE: return ((const baton_shape *)value)->rank ? bt_json_shape(*(const baton_shape *)value) : json_null();
    case FLAG: return *(const bool *)value ? json_true() : json_null();
    case COUNT: return *(const int64_t *)value ? bt_json_made(json_integer(*(const int64_t *)value)) : json_null();
    case NAMES: return ((const baton_names *)value)->count ? write_names(value) : json_null();
    default: return ((const baton_scaling *)value)->count ? write_scaling(value) : json_null();
    }
}

json_t *bt_write_info(const baton_model_info *info) {
    json_t *object = bt_json_made(json_object());
    for (const note *n = notes; object && n < notes + BT_COUNT(notes); n++) {
        json_t *value = write_note(n, (const char *)info + n->offset);
        if (!json_is_null(value)) object = bt_json_set(object, n->key, value);
    }
    return object;
}

/* ---- Reading. `block` takes what was allocated for the note, to free. ---- */

static int read_names(const char *key, const json_t *array, baton_names *list, void **block) {
    if (!json_is_array(array)) return bt_json_mismatch(key, "a list of strings", array);
    int64_t count = (int64_t)json_array_size(array);
    const char **names = *block = bt_calloc(count, sizeof *names);
    if (!names) return BATON_ERROR_MEMORY;
    for (int64_t i = 0; i < count; i++)
        if (!(names[i] = json_string_value(json_array_get(array, (size_t)i))))
            return bt_json_mismatch(key, "a list of strings", array);
    *list = (baton_names){count, names};
    return 0;
}

static int read_scaling(const char *key, const json_t *object, baton_scaling *scaling, void **block) {
    const json_t *means = json_object_get(object, "mean"), *deviations = json_object_get(object, "deviation");
    size_t count = json_array_size(means);
    double *values = *block = bt_calloc(2 * (int64_t)count, sizeof *values);
    if (!values) return BATON_ERROR_MEMORY;
    bool valid = count && json_array_size(deviations) == count && json_object_size(object) == 2;
    for (size_t i = 0; valid && i < 2 * count; i++) {
        const json_t *number = json_array_get(i < count ? means : deviations, i % count);
        valid = json_is_number(number);
        values[i] = json_number_value(number);
    }
    *scaling = (baton_scaling){(int64_t)count, values, values + count};
    return valid ? 0 : bt_json_mismatch(key, "the lists \"mean\" and \"deviation\", of one length", object);
}

static int read_note(const note *n, const json_t *value, void *to, void **block) {
    switch (n->type) {
    case SHAPE: return bt_json_to_shape(value, to) ? 0 : bt_json_mismatch(n->key, "a list of sizes", value);
    case FLAG:
        *(bool *)to = json_is_true(value);
        return json_is_boolean(value) ? 0 : bt_json_mismatch(n->key, "true or false", value);
    case COUNT: return bt_json_to_integer(value, to) ? 0 : bt_json_mismatch(n->key, "a whole number", value);
    case NAMES: return read_names(n->key, value, to, block);
    default: return read_scaling(n->key, value, to, block);
    }
}

int bt_read_info(json_t *object, baton_layer *net) {
    baton_model_info info = {0};
    void *blocks[BT_COUNT(notes)] = {0};
    int status = json_is_object(object) ? 0 : bt_json_mismatch("the notes", "an object", object);
    for (void *at = json_object_iter(object); !status && at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        int64_t i = 0;
        while (i < BT_COUNT(notes) && strcmp(notes[i].key, key) != 0) i++;
        if (i == BT_COUNT(notes)) status = baton_fail(BATON_ERROR_FORMAT, "unknown key \"%.100s\"", key);
        else status = read_note(&notes[i], json_object_iter_value(at), (char *)&info + notes[i].offset, &blocks[i]);
    }
    if (!status) status = baton_layer_set_info(net, &info);
    for (int64_t i = 0; i < BT_COUNT(notes); i++) free(blocks[i]);
    return status;
}
