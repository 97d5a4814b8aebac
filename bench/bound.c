#include "bound.h"

#include "clock.h"

#include "base/parallel.h"

#include <math.h>

static struct tally {
    int64_t cores;
    double start, in_loops, in_short_loops; /* seconds on one thread */
    double shared_out;                      /* what `in_loops` would be on all cores */
} tally;

/* Each task goes to the core that is free first. */
static void run_and_deal_out(int64_t count, bt_task *task, const void *job, void *scratch) {
    double busy[MAX_CORES] = {0}, longest = 0, start = now(), before = start;
    bt_replace_threads(NULL); /* a loop within a task is part of that task */
    for (int64_t index = 0; index < count; index++) {
        task(job, index, scratch);
        double after = now(), *first_free = busy;
        for (int64_t core = 1; core < tally.cores; core++)
            if (busy[core] < *first_free) first_free = &busy[core];
        *first_free += after - before;
        longest = fmax(longest, *first_free);
        before = after;
    }
    bt_replace_threads(run_and_deal_out);
    if (count == 1) return;
    tally.in_loops += before - start;
    if (count < tally.cores) tally.in_short_loops += before - start;
    tally.shared_out += longest;
}

void start_bound(int64_t cores) {
    tally = (struct tally){.cores = cores, .start = now()};
    bt_replace_threads(run_and_deal_out);
}

bound end_bound(void) {
    bt_replace_threads(NULL);
    double total = now() - tally.start, serial = total - tally.in_loops;
    return (bound){.serial = serial / total,
                   .few_tasks = tally.in_short_loops / total,
                   .speed_up = total / (serial + tally.shared_out)};
}
