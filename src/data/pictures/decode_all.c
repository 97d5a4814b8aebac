#include "data/pictures/folders.h"

#include "autograd/shape.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/parallel.h"
#include "data/pictures/picture.h"
#include "data/readers.h"
#include "io/file.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SIZES_SAMPLED = 255, LONGEST_DEFAULT_SIDE = 128 };

static int read_picture(const char *path, bool header_only, bt_picture *picture) {
    int64_t size;
    char *bytes = bt_read_file(path, BT_MAX_PICTURE_BYTES, &size);
    if (!bytes) return baton_error_code();
    int status = bt_decode_picture((const uint8_t *)bytes, size, header_only, picture);
    free(bytes);
    return status ? bt_error_prefix("%s", path) : 0;
}

static int compare_sizes(const void *a, const void *b) {
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static int64_t median(int64_t *sizes, int64_t count) {
    qsort(sizes, (size_t)count, sizeof *sizes, compare_sizes);
    return sizes[count / 2];
}

/* The median height and width of an even sample, shrunk in proportion if they are a photograph's. */
static int choose_size(const bt_names *files, baton_shape *shape) {
    int64_t heights[SIZES_SAMPLED], widths[SIZES_SAMPLED], count = bt_min(files->count, SIZES_SAMPLED);
    for (int64_t i = 0; i < count; i++) {
        bt_picture picture = {0};
        if (read_picture(files->items[i * files->count / count], true, &picture)) return baton_error_code();
        heights[i] = picture.height;
        widths[i] = picture.width;
    }
    int64_t height = median(heights, count), width = median(widths, count);
    int64_t longest = bt_max(bt_max(height, width), LONGEST_DEFAULT_SIDE);
    shape->dims[1] = bt_max(height * LONGEST_DEFAULT_SIDE / longest, 1);
    shape->dims[2] = bt_max(width * LONGEST_DEFAULT_SIDE / longest, 1);
    return 0;
}

/* Grey only if every picture is. */
static int choose_channels(const bt_names *files, baton_shape *shape) {
    for (int64_t i = 0; i < files->count && shape->dims[0] < 3; i++) {
        bt_picture picture = {0};
        if (read_picture(files->items[i], true, &picture)) return baton_error_code();
        shape->dims[0] = picture.channels < 3 ? 1 : 3;
    }
    return 0;
}

static int decode_file(const bt_examples *examples, int64_t index) {
    const char *path = examples->files.items[index];
    bt_picture picture = {0};
    int status = read_picture(path, false, &picture);
    if (status) return status;
    status = bt_fit_picture(&picture, examples->shape, examples->pixels + index * bt_shape_size(examples->shape));
    free(picture.memory);
    return status ? bt_error_prefix("%s", path) : 0;
}

typedef struct {
    const bt_examples *examples;
    atomic_int_fast64_t *first_failed;
} decoding;

static void decode_task(const void *job, int64_t index, void *scratch) {
    (void)scratch;
    const decoding *work = job;
    int_fast64_t failed = *work->first_failed;
    if (index > failed || !decode_file(work->examples, index)) return;
    while (index < failed && !atomic_compare_exchange_weak(work->first_failed, &failed, index)) continue;
}

int bt_decode_files(bt_examples *examples, const bt_names *typical, const baton_dataset_options *options) {
    baton_shape shape = bt_wanted_shape(options, BATON_SHAPE(0, 0, 0));
    if (shape.rank != 3)
        return baton_fail(BATON_ERROR_SHAPE, "%s: the model takes inputs of shape %s, not pictures",
                          examples->files.items[0], BT_SHAPE_TEXT(shape));
    if ((!shape.dims[0] && choose_channels(typical, &shape)) || (!shape.dims[1] && choose_size(typical, &shape)) ||
        bt_check_picture_shape(shape))
        return baton_error_code();
    examples->shape = shape;
    examples->count = examples->files.count;
    if (!(examples->pixels = bt_calloc(examples->count, (size_t)bt_shape_size(shape))))
        return bt_error_prefix("%" PRId64 " pictures of shape %s", examples->count, BT_SHAPE_TEXT(shape));

    atomic_int_fast64_t first_failed = examples->count;
    int status = bt_parallel(examples->count, decode_task, &(decoding){examples, &first_failed}, 0);
    /* A message stays on its own thread, so this one goes on from the first failure, and meets it again. */
    for (int64_t index = first_failed; !status && index < examples->count; index++)
        status = decode_file(examples, index);
    return status;
}

int bt_read_picture_file(const char *path, const baton_dataset_options *options, bt_examples *examples) {
    int status = bt_names_take(&examples->files, bt_strdup(path));
    if (!status) status = bt_decode_files(examples, &examples->files, options);
    if (status || options->unlabeled) return status;
    return baton_fail(BATON_ERROR_FORMAT, "%s: one picture has no label; give a folder with a subfolder for each class",
                      path);
}
