/* A command replaces only a file of the kind that it writes, or an empty one, unless --force is given. */
#ifndef COMMON_REPLACE_H
#define COMMON_REPLACE_H

#include "apps/common/flags.h"

/* The row for --force. */
flag force_flag(void);

/* Whether this is a regular file with `mark` in its first 512 bytes. */
bool file_opens_with(const char *path, const char *mark);

/* Fails if writing `path` would replace a file that lacks the mark. `kind` is such as "C that Baton has exported". */
int check_replaceable(const char *path, const char *mark, const char *kind);

/* The same for a command that writes a model. A checkpoint holds more than a model does, so it is replaced only if it
 * is the command's own `source`. */
int check_replaceable_by_model(const char *path, const char *source);

#endif
