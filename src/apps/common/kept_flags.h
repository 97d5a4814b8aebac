/* The flags that make a run what it is, such as --seed: the rows marked `kept`. A checkpoint holds their values. */
#ifndef COMMON_KEPT_FLAGS_H
#define COMMON_KEPT_FLAGS_H

#include <stdbool.h>

/* Gives each the value that it has in the checkpoint, and fails if the command line has given another. */
int resume_kept_flags(const char *checkpoint_path);

/* False after resuming a checkpoint that holds none, such as one of release 0.1. */
bool kept_flags_are_known(void);

/* Their values as JSON, to free. */
char *kept_flags_json(void);

#endif
