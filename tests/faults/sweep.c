#include "sweep.h"

#include "disk.h"
#include "heap.h"
#include "support/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *name;
    int error;   /* ENOMEM is for the heap, and any other for the disk */
    bool lasts;  /* all later calls fail too */
    size_t most; /* bytes in a read or write */
} fault;

static fault current;
static int64_t calls, failing_call, attempts, recoveries;
static bool has_renamed; /* two files cannot be renamed in one step */

/* Through the linker's --wrap no block is kept for reuse, so that each one that is taken can fail. */
// NOLINTBEGIN: the names are the linker's
void __wrap_bt_blocks_open(void), __wrap_bt_blocks_close(void);
void __wrap_bt_blocks_open(void) {}
void __wrap_bt_blocks_close(void) {}

/* Jansson's parser and the loading of a converter do not survive a failed allocation, so they are spared one. */
json_t *__real_json_loadb(const char *text, size_t size, size_t flags, json_error_t *error);
json_t *__wrap_json_loadb(const char *text, size_t size, size_t flags, json_error_t *error);
json_t *__wrap_json_loadb(const char *text, size_t size, size_t flags, json_error_t *error) {
    bool (*refuses)(void) = heap_refuses;
    heap_refuses = NULL;
    json_t *value = __real_json_loadb(text, size, flags, error);
    heap_refuses = refuses;
    return value;
}

iconv_t __real_iconv_open(const char *to, const char *from), __wrap_iconv_open(const char *to, const char *from);
iconv_t __wrap_iconv_open(const char *to, const char *from) {
    bool (*refuses)(void) = heap_refuses;
    heap_refuses = NULL;
    iconv_t converter = __real_iconv_open(to, from);
    heap_refuses = refuses;
    return converter;
}
// NOLINTEND

static bool strikes(void) { return calls++ == failing_call || (current.lasts && calls > failing_call); }

static int disk_fault(const char *call) {
    if (current.error == EINTR && (!strcmp(call, "rename") || !strcmp(call, "mkdir"))) return 0; /* POSIX has none */
    if (current.error == ENOSPC && !strcmp(call, "read")) return 0;
    if (strikes()) return current.error;
    has_renamed |= !strcmp(call, "rename");
    return 0;
}

static int open_files(void) {
    int count = 0;
    for (int file = 0; file < 16; file++) count += fcntl(file, F_GETFD) >= 0;
    return count;
}

static void expect(bool holds, const char *what, const char *message) {
    if (holds) return;
    clear_scene();
    fail_msg("%s, at call %" PRId64 ": expected %s. The message is \"%s\"", current.name, failing_call, what, message);
}

/* Returns the scene's digest. `clean` is that without a fault, or NULL while that is being found. */
static uint64_t attempt(trial tried, const uint64_t *clean) {
    int64_t bytes = heap_bytes();
    int files = open_files();
    baton_seed(1);
    if (tried.prepare) tried.prepare();
    uint64_t before = tried.keeps_progress ? 0 : scene_digest();
    baton_fail(BATON_ERROR_STATE, "an earlier failure");

    calls = 0, has_renamed = false;
    if (current.error == ENOMEM) heap_refuses = strikes;
    else disk_error = disk_fault;
    disk_most_bytes = current.most;
    bool failed = tried.call();
    heap_refuses = NULL, disk_error = NULL, disk_most_bytes = 0;

    char message[200];
    snprintf(message, sizeof message, "%s", baton_error());
    baton_status code = baton_error_code();
    uint64_t after = scene_digest();
    if (failed) {
        expect(clean && current.error != EINTR, "success", message);
        if (current.error == ENOMEM)
            expect(code == BATON_ERROR_MEMORY && strstr(message, "memory"), "its cause", message);
        else expect(code == BATON_ERROR_IO && strstr(message, strerror(current.error)), "its cause", message);
        expect(tried.keeps_progress || has_renamed || after == before, "that the failure changes nothing", message);
        if (tried.check) tried.check();
    } else expect(!clean || after == *clean, "an error, or else the usual result", message);
    attempts += clean != NULL;
    recoveries += clean && !failed && current.error != EINTR;
    clear_scene();
    expect(!clean || heap_bytes() == bytes, "no leak", message);
    expect(open_files() == files && !temporary_files("."), "no open or temporary file", message);
    return after;
}

static void sweep(trial tried, fault kind) {
    current = kind;
    current.most = 0;
    failing_call = INT64_MAX;
    uint64_t clean = attempt(tried, NULL);
    int64_t count = kind.most ? 1 : calls;
    assert_true(calls > 0);
    current = kind;
    for (failing_call = 0; failing_call < count; failing_call++) attempt(tried, &clean);
}

void sweep_memory(trial tried) {
    sweep(tried, (fault){"one failed allocation", ENOMEM});
    sweep(tried, (fault){"no more memory", ENOMEM, .lasts = true});
}

void sweep_disk(trial tried) {
    sweep(tried, (fault){"one failed file call", EIO});
    sweep(tried, (fault){"a full disk", ENOSPC, .lasts = true});
    sweep(tried, (fault){"one interrupted file call", EINTR});
    sweep(tried, (fault){"short reads and writes", EINTR, .most = 7});
}

int start_sweeps(void **state) { return baton_set_threads(1) || enter_workspace(state); }

int end_sweeps(void **state) {
    print_message("%" PRId64 " faults; %" PRId64 " errors were overcome\n", attempts, recoveries);
    return leave_workspace(state);
}
