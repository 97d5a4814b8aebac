/* Stands in for malloc and its kin, through which strdup, realpath and the like go too. A sanitizer calls these before
 * it has started, so this file is compiled without one. */
#include "heap.h"

#include <baton/base.h>
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_int_fast64_t calls;
bool (*heap_refuses)(void);
size_t heap_most_bytes;

int64_t heap_calls(void) { return calls; }

static bool is_refused(size_t bytes) {
    calls++;
    return ((heap_most_bytes && bytes > heap_most_bytes) || (heap_refuses && heap_refuses())) && (errno = ENOMEM);
}

// NOLINTBEGIN: the names are the sanitizers' and glibc's
#ifdef SANITIZER_OWNS_MALLOC
#define REAL(name) __interceptor_##name
size_t __sanitizer_get_current_allocated_bytes(void);
int64_t heap_bytes(void) { return (int64_t)__sanitizer_get_current_allocated_bytes(); }
static void *counted(void *memory, int sign) {
    (void)sign;
    return memory;
}
#else
#define REAL(name) __libc_##name
static atomic_int_fast64_t bytes_in_use;
int64_t heap_bytes(void) { return bytes_in_use; }
static void *counted(void *memory, int sign) {
    bytes_in_use += sign * (int64_t)malloc_usable_size(memory);
    return memory;
}
#endif

void *REAL(malloc)(size_t), *REAL(calloc)(size_t, size_t), *REAL(realloc)(void *, size_t);
void *REAL(memalign)(size_t, size_t), REAL(free)(void *);

BATON_API void *malloc(size_t bytes) { return is_refused(bytes) ? NULL : counted(REAL(malloc)(bytes), 1); }
BATON_API void *calloc(size_t count, size_t size) {
    return is_refused(count * size) ? NULL : counted(REAL(calloc)(count, size), 1);
}
BATON_API void free(void *memory) { REAL(free)(counted(memory, -1)); }

BATON_API void *realloc(void *memory, size_t bytes) {
    if (is_refused(bytes)) return NULL;
    void *moved = REAL(realloc)(counted(memory, -1), bytes);
    counted(moved || !bytes ? moved : memory, 1);
    return moved;
}

BATON_API void *aligned_alloc(size_t alignment, size_t bytes) {
    return is_refused(bytes) ? NULL : counted(REAL(memalign)(alignment, bytes), 1);
}

BATON_API int posix_memalign(void **to, size_t alignment, size_t bytes) {
    *to = aligned_alloc(alignment, bytes);
    return *to ? 0 : ENOMEM;
}
// NOLINTEND
