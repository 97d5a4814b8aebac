/* A small pool of threads that spin briefly and then sleep. The caller takes tasks too, and never waits for a worker
 * that has not started, so a busy machine costs only the help that does not come. */
#include "base/parallel.h"

#include "base/blocks.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/numbers.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { MAX_THREADS = 256, SPIN_NANOSECONDS = 200000, SPINS_PER_YIELD = 64 };

/* Each thread starts on a range of its own, which keeps its data in its cache from loop to loop; then it helps others.
 */
typedef struct {
    _Alignas(128) atomic_int_fast64_t next;
    int64_t end;
} task_range;

typedef struct {
    bt_task *task;
    const void *job;
    char *scratch;
    int64_t scratch_bytes;
    int threads;
} loop;

static task_range ranges[MAX_THREADS];
static loop current;
static atomic_uint_fast64_t turn; /* odd while `current` is open to workers */
static atomic_int working, sleeping, chosen_threads;
static atomic_flag taken = ATOMIC_FLAG_INIT; /* guards all of the above, and `workers`, against other callers */
static int workers;
static pthread_mutex_t sleep_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wake_up = PTHREAD_COND_INITIALIZER;

static int usable_cpus(void) {
#ifdef CPU_COUNT
    cpu_set_t cpus;
    if (!sched_getaffinity(0, sizeof cpus, &cpus)) return (int)bt_min(CPU_COUNT(&cpus), MAX_THREADS);
#endif
    return (int)bt_clamp(sysconf(_SC_NPROCESSORS_ONLN), 1, MAX_THREADS);
}

int baton_set_threads(int count) {
    if (count < 0 || count > MAX_THREADS)
        return baton_fail(BATON_ERROR_ARGUMENT, "expected 1 to %d threads, or 0 for all CPUs, got %d", MAX_THREADS,
                          count);
    chosen_threads = count ? count : usable_cpus();
    return 0;
}

int baton_threads(void) {
    int unset = 0;
    if (!chosen_threads) atomic_compare_exchange_strong(&chosen_threads, &unset, usable_cpus());
    return chosen_threads;
}

static void take_tasks(int thread) {
    char *scratch = current.scratch ? current.scratch + thread * current.scratch_bytes : NULL;
    for (int i = 0; i < current.threads; i++) {
        task_range *range = &ranges[(thread + i) % current.threads];
        for (int64_t index; range->next < range->end && (index = range->next++) < range->end;)
            current.task(current.job, index, scratch);
    }
}

/* Yielding now and then hands the core to whoever has real work, which may be the very thread that we wait for. */
static void spin(int64_t spins) {
    if (spins % SPINS_PER_YIELD == 0) sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool is_new_loop(uint64_t seen) {
    uint64_t now = turn;
    return now % 2 && now != seen;
}

static void await_loop(uint64_t seen, bool spin_first) {
    int64_t deadline = spin_first ? nanoseconds() + SPIN_NANOSECONDS : 0;
    for (int64_t spins = 1; spins % SPINS_PER_YIELD || nanoseconds() < deadline; spins++) {
        if (is_new_loop(seen)) return;
        spin(spins);
    }
    pthread_mutex_lock(&sleep_lock);
    sleeping++;
    if (!is_new_loop(seen)) pthread_cond_wait(&wake_up, &sleep_lock);
    sleeping--;
    pthread_mutex_unlock(&sleep_lock);
}

static void *work(void *own_range) {
    int thread = (int)((task_range *)own_range - ranges);
    bt_flush_denormals();
    for (uint64_t seen = 0;;) {
        await_loop(seen, thread < chosen_threads);
        working++; /* before the look at `turn`, so that the caller cannot leave unnoticed */
        seen = turn;
        if (seen % 2 && thread < current.threads) take_tasks(thread);
        working--;
    }
    return NULL;
}

/* A forked child has none of the workers. */
static void forget_workers(void) {
    workers = 0;
    working = 0;
    sleeping = 0;
    turn = 0;
    atomic_flag_clear(&taken);
    sleep_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    wake_up = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

/* If the system refuses a thread, the others take its range. Workers leave signals to the program's own threads. */
static void start_workers(int count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (pthread_t id; workers < count && !pthread_create(&id, NULL, work, &ranges[workers + 1]); workers++)
        pthread_detach(id);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void run_together(const loop *next, int64_t count) {
    if (workers < next->threads - 1) start_workers(next->threads - 1);
    current = *next;
    for (int thread = 0; thread < next->threads; thread++) {
        atomic_store_explicit(&ranges[thread].next, bt_share(count, next->threads, thread), memory_order_relaxed);
        ranges[thread].end = bt_share(count, next->threads, thread + 1);
    }
    turn++;
    if (sleeping) {
        pthread_mutex_lock(&sleep_lock);
        pthread_cond_broadcast(&wake_up);
        pthread_mutex_unlock(&sleep_lock);
    }
    take_tasks(0);
    turn++;
    for (int64_t spins = 1; working; spins++) spin(spins);
}

int bt_parallel(int64_t count, bt_task *task, const void *job, int64_t scratch_bytes) {
    loop next = {task, job, NULL, bt_round_up(scratch_bytes, 128), (int)bt_clamp(count, 1, baton_threads())};
    if (scratch_bytes && !(next.scratch = bt_block_take(next.threads * next.scratch_bytes))) return BATON_ERROR_MEMORY;
    bt_float_mode callers_mode = bt_flush_denormals();
    if (next.threads > 1 && !atomic_flag_test_and_set(&taken)) {
        run_together(&next, count);
        atomic_flag_clear(&taken);
    } else {
        for (int64_t index = 0; index < count; index++) task(job, index, next.scratch);
    }
    bt_restore_float_mode(callers_mode);
    bt_block_give(next.scratch);
    return 0;
}

int64_t bt_task_count(int64_t work, int64_t least_work, int64_t most) {
    int64_t count = 1;
    while (2 * count <= most && work / (2 * count) >= least_work) count *= 2;
    return count;
}
