/* Between the page and the library. The page calls the functions at the end, which answer through those at the top. */
#ifndef PLAYGROUND_H
#define PLAYGROUND_H

#include <baton/baton.h>

/* ---- The page's side, in show.js. An answer is some lists of records, and a record holds named numbers. ---- */

void start_record(const char *list);
void show_number(const char *name, double value);
void show_numbers(const char *name, const double *values, int count);

/* ---- The library's side. Those that give an int give a status, whose message is baton_error(). ---- */

/* gradient.c: batch norm on four values. `paths` has a bit for each path that counts: direct, through μ, through σ². */
int show_gradient(const double *x, const double *dy, double gamma, double eps, int paths);

/* geometry.c: batch norm on three values, as points in space. */
int show_geometry(const double *x, const double *dy);

/* pictures.c: for each picture a label and its pixels, the training ones first. The bytes stay in use. */
enum { PIXELS = 28 * 28, CLASSES = 10 };
int load_pictures(const uint8_t *bytes, int training_count, int test_count);

/* The pictures, faded toward grey by the share *fade, which must last as long as the set. */
baton_dataset *training_pictures(const double *fade);
baton_dataset *test_pictures(const double *fade);
void show_pictures(double fade);

/* training.c: two networks with the same first weights and batches, one with a norm and one without. */
typedef enum { BATCH_NORM, LAYER_NORM, GROUP_NORM, NO_NORM } norm_choice;
int start_training(norm_choice norm, double rate, int batch_size, double initial_scale);
int train(int steps);

/* Scores both on the test pictures: clean, and faded by `fade`. Unless `calibration_fade` is negative, the second score
 * uses statistics from training pictures that are faded by that much. The networks are left as they were. */
int show_networks(double fade, double calibration_fade);

#endif
