/* What `baton train` has made of the data, so that a wrong guess shows before the wait. */
#ifndef CLI_TASK_H
#define CLI_TASK_H

#include "apps/common/datasets.h"

/* Writes to standard error what is predicted from what, each guess and all that was left out, and anything about the
 * classes that looks like a slip. */
int describe_task(const data_pair *data);

/* For data that a model is applied to: only what was left out or filled in, without the skipped pictures or rows. */
int describe_reading(const baton_dataset *data);

#endif
