/* Finding and opening the data that a program trains on. */
#ifndef COMMON_DATASETS_H
#define COMMON_DATASETS_H

#include <baton/data.h>

typedef struct {
    const char *path;
    baton_dataset *train, *test;
    bool held_out; /* the data has no test split, so `test` is cut from the training examples */
} data_pair;

typedef struct {
    baton_dataset_options open;
    int64_t limit; /* train on at most this many examples, drawn at random */
    bool standardize;
    bool in_order;     /* hold out the last examples rather than a random part */
    bool need_classes; /* refuse anything but examples with classes */
} pair_options;

/* The parts depend on the data alone, not on the seed, so runs compare and resume. Free the pair also on failure. */
int open_pair(data_pair *pair, const char *path, const pair_options *options);
void free_pair(data_pair *pair);

/* The bundled sample's folder, found from the running program's own place; NULL with a message if it is missing. */
const char *sample_folder(void);

/* `given`, unless it is NULL; then data/mnist, if that has been fetched; then the sample, with a line that says so. */
const char *mnist_folder(const char *given);
bool is_sample(const char *path);

/* What to call the data in a report: its path, or "the bundled sample of Fashion-MNIST". */
const char *data_title(const char *path);

bool path_exists(const char *path);

#endif
