/* The experiments, in the order of `baton-lab all`. Each is a file in experiments/. */
#include "apps/lab/lab.h"

extern const experiment drift_experiment, affine_experiment, learning_rate_experiment, init_experiment,
    depth_experiment, landscape_experiment, batch_size_experiment, regularization_experiment, cut_paths_experiment,
    eval_mode_experiment, shift_experiment;

const experiment *const experiments[] = {&drift_experiment,      &affine_experiment,         &learning_rate_experiment,
                                         &init_experiment,       &depth_experiment,          &landscape_experiment,
                                         &batch_size_experiment, &regularization_experiment, &cut_paths_experiment,
                                         &eval_mode_experiment,  &shift_experiment};
