/* The pictures that the page carries, as data sets that fade them on the way. */
#include "playground.h"

enum { PICTURE_BYTES = 1 + PIXELS, SHOWN = 6 };

static const uint8_t *pictures;
static int training_total, test_total;

int load_pictures(const uint8_t *bytes, int training_count, int test_count) {
    pictures = bytes;
    training_total = training_count;
    test_total = test_count;
    return 0;
}

static int read_training(int64_t index, float *input, int32_t *label, float *values, void *context) {
    (void)values;
    const uint8_t *picture = pictures + index * PICTURE_BYTES;
    double fade = *(const double *)context;
    float scale = (float)((1 - fade) / 255), grey = (float)(fade / 2);
    for (int i = 0; i < PIXELS; i++) input[i] = scale * (float)picture[1 + i] + grey;
    *label = picture[0];
    return 0;
}

static int read_test(int64_t index, float *input, int32_t *label, float *values, void *context) {
    return read_training(training_total + index, input, label, values, context);
}

static baton_dataset *make_set(int count, baton_example_reader *read, const double *fade) {
    baton_targets targets = {.classes = {.count = CLASSES}};
    return baton_dataset_from_callback(count, BATON_SHAPE(PIXELS), read, (void *)fade, &targets);
}

baton_dataset *training_pictures(const double *fade) { return make_set(training_total, read_training, fade); }
baton_dataset *test_pictures(const double *fade) { return make_set(test_total, read_test, fade); }

void show_pictures(double fade) {
    for (int index = 0; index < SHOWN; index++) {
        float input[PIXELS];
        double pixels[PIXELS];
        int32_t label;
        read_test(index, input, &label, NULL, &fade);
        for (int i = 0; i < PIXELS; i++) pixels[i] = input[i];
        start_record("pictures");
        show_numbers("pixels", pixels, PIXELS);
    }
}
