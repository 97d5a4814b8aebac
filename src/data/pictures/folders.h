/* Decoding the pictures that a walk through folders has found. */
#ifndef BT_PICTURES_H
#define BT_PICTURES_H

#include "data/dataset.h"

/* Reads examples->files, in parallel. What the options leave open of the shape comes from the pictures in `typical`. */
int bt_decode_files(bt_examples *examples, const bt_names *typical, const baton_dataset_options *options);

#endif
