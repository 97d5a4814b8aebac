/* Keeps OpenBLAS from starting threads in Baton's programs, which never use them.
 *
 * When it is loaded, OpenBLAS starts a thread for each CPU but one, and each thread maps a buffer of 128 MiB. Under
 * `ulimit -v` a thread retries that for ever, and the program cannot even exit. So the process keeps to one CPU while
 * the libraries start. Setting OPENBLAS_NUM_THREADS would be simpler, but glibc sets the environment up only later. */
#include <sched.h>
#include <stdbool.h>

#ifdef __GLIBC__ /* other C libraries run nothing of a program before its libraries */

static cpu_set_t allowed;
static bool narrowed;

static void keep_to_one_cpu(void) {
    int cpu = sched_getcpu();
    if (cpu < 0 || sched_getaffinity(0, sizeof allowed, &allowed)) return;
    cpu_set_t one = {0};
    CPU_SET((unsigned)cpu, &one);
    narrowed = !sched_setaffinity(0, sizeof one, &one);
}

/* The loader calls what this section lists before the libraries' constructors, and the program's own after them. */
__attribute__((section(".preinit_array"), used)) static void (*const before_libraries)(void) = keep_to_one_cpu;

__attribute__((constructor)) static void after_libraries(void) {
    if (narrowed) sched_setaffinity(0, sizeof allowed, &allowed);
}

#endif
