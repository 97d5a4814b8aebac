/* Through the linker's --wrap, a large allocation by Baton fails, so that a large size in a file costs no time. */
#include <errno.h>
#include <stddef.h>

enum { MOST_BYTES = 2 << 20 };

// NOLINTBEGIN: the names are the linker's
void *__real_calloc(size_t, size_t), *__wrap_calloc(size_t, size_t);
void *__real_realloc(void *, size_t), *__wrap_realloc(void *, size_t);
int __real_posix_memalign(void **, size_t, size_t), __wrap_posix_memalign(void **, size_t, size_t);

void *__wrap_calloc(size_t count, size_t size) { return count > MOST_BYTES / size ? NULL : __real_calloc(count, size); }
void *__wrap_realloc(void *memory, size_t bytes) { return bytes > MOST_BYTES ? NULL : __real_realloc(memory, bytes); }
int __wrap_posix_memalign(void **to, size_t alignment, size_t bytes) {
    return bytes > MOST_BYTES ? ENOMEM : __real_posix_memalign(to, alignment, bytes);
}
// NOLINTEND
