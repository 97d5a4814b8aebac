/* Scoring a network, under the statistics that it has or under new ones. */
#include "apps/lab/lab.h"

#include <stdlib.h>

double accuracy_on(laboratory *lab, const baton_layer *net, const baton_dataset *data) {
    baton_score score;
    return check(lab, !baton_evaluate(net, data, NULL, &score)) ? score.accuracy : NAN;
}

double recalibrated_accuracy_with(laboratory *lab, baton_layer *net, const data_pair *data,
                                  baton_recalibrate_options options) {
    float *old_statistics = copy_tensors(net, STATISTICS, NULL);
    double accuracy = NAN;
    options.seed = lab->seed;
    if (check(lab, old_statistics) && check(lab, !baton_recalibrate(net, data->train, &options))) {
        accuracy = accuracy_on(lab, net, data->test);
        check(lab, !write_tensors(net, STATISTICS, old_statistics));
    }
    free(old_statistics);
    return accuracy;
}

double recalibrated_accuracy(laboratory *lab, baton_layer *net, const data_pair *data) {
    return recalibrated_accuracy_with(lab, net, data, (baton_recalibrate_options){.examples = RECALIBRATION_EXAMPLES});
}
