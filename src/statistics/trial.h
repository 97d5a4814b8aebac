/* The network on trial: how it does with the measured statistics in place of the stored ones. */
#ifndef BT_TRIAL_H
#define BT_TRIAL_H

#include "statistics/population.h"

/* An output within this share of its curve's range from either end is saturated: the slope is under 4% of its peak. */
#define BT_FLAT_END 0.01

typedef struct {
    const baton_layer *layer;
    double values, saturated;
} bt_saturation;

typedef struct {
    /* Examples that are labelled right as the network stands, and those that the measured statistics mend and spoil. */
    int64_t right, mended, broken;
    /* Without labels: mended − broken, as expected by the probabilities that the measured statistics give. */
    double expected_lead;
    bool classifies;       /* there was a row of scores for each example, and labels or info that say so */
    bool scored;           /* and there were labels */
    bt_saturation *curves; /* each sigmoid and tanh; to free, also after a failure */
    int64_t count, capacity;
} bt_trial;

/* Fills in a zeroed trial. `data` is scaled already. Writes nothing to the network. */
int bt_run_trial(bt_trial *trial, baton_tape *tape, const baton_layer *net, const baton_dataset *data,
                 bt_population *population);

#endif
