/* What training, scoring and prediction share. A team may be NULL, for a process that works alone. */
#ifndef BT_EVALUATE_H
#define BT_EVALUATE_H

#include <baton/train.h>

/* A view of `data`, or a loader over it in its order, scaled as the notes say. Without notes, the data stays as is. */
baton_dataset *bt_data_like(const baton_model_info *notes, const baton_dataset *data);
baton_loader *bt_loader_like(const baton_model_info *notes, const baton_dataset *data, const baton_team *team);

/* A tape that leaves this thread's generator as it was, since evaluation needs no random numbers. */
baton_tape *bt_evaluation_tape(void);

/* Fails if the data has neither classes nor float targets. */
int bt_need_targets(const baton_dataset *data);

/* `loss`, or for NULL the default for these targets. One that is not finite fails with BATON_ERROR_NUMERIC. */
baton_tensor *bt_batch_loss(baton_team *team, baton_tape *tape, baton_tensor *output, baton_tensor *target,
                            baton_loss_function *loss, const baton_cross_entropy_options *cross_entropy);

/* baton_evaluate, over the loader's next epoch. */
int bt_score(baton_team *team, baton_tape *tape, const baton_layer *net, baton_loader *loader,
             baton_loss_function *loss, baton_score *score);

/* Whether a classifier's outputs are probabilities already, and not scores. */
bool bt_ends_in_softmax(const baton_layer *net);

/* The index of the first largest of `count` values. */
int32_t bt_largest(const float *values, int64_t count);

#endif
