#undef _FORTIFY_SOURCE /* which has its own read and open */
#include "disk.h"

#include <baton/base.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int (*disk_error)(const char *call);
size_t disk_most_bytes;

static bool fails(const char *call) {
    int error = disk_error ? disk_error(call) : 0;
    return error && (errno = error);
}

static size_t shortened(size_t bytes) { return disk_most_bytes && bytes > disk_most_bytes ? disk_most_bytes : bytes; }

// NOLINTBEGIN: glibc's names for the parameters are reserved
BATON_API int open(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return fails("open") ? -1 : openat(AT_FDCWD, path, flags, mode);
}

BATON_API ssize_t read(int file, void *to, size_t bytes) {
    return fails("read") ? -1 : syscall(SYS_read, file, to, shortened(bytes));
}

BATON_API ssize_t write(int file, const void *from, size_t bytes) {
    return fails("write") ? -1 : syscall(SYS_write, file, from, shortened(bytes));
}

BATON_API int fsync(int file) {
    (void)file;
    return fails("fsync") ? -1 : 0;
}
BATON_API int mkdir(const char *path, mode_t mode) { return fails("mkdir") ? -1 : mkdirat(AT_FDCWD, path, mode); }

BATON_API int rename(const char *from, const char *to) {
    return fails("rename") ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}
// NOLINTEND

int temporary_files(const char *folder) {
    DIR *stream = opendir(folder);
    if (!stream) return -1;
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(stream));) count += strstr(entry->d_name, ".tmp") != NULL;
    closedir(stream);
    return count;
}
