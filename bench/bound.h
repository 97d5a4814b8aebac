/* How much faster many cores could make a step, judging by how its work is cut. The step runs on one thread, each task
 * of each parallel loop is timed, and the tasks are dealt out on paper. That leaves out memory bandwidth and the cost
 * of starting a loop, so it is a bound and not a measurement. */
#ifndef BENCH_BOUND_H
#define BENCH_BOUND_H

#include <stdint.h>

enum { MAX_CORES = 256 };

typedef struct {
    double serial;    /* the share of the time outside loops, or in loops of one task */
    double few_tasks; /* the share in other loops with fewer tasks than cores */
    double speed_up;
} bound;

/* Call these around each of several equal steps. */
void start_timed_step(void);
void end_timed_step(void);

/* From the steps timed so far; NaN for a step of over a million tasks. */
bound find_bound(int64_t cores);

#endif
