/* A library that can start threads. It moves to another CPU, and restores the affinity mask that it read. */
#include "report.h"

#include <pthread.h>

void *volatile can_start_threads = (void *)pthread_create;

void team(void) {
    cpu_set_t before, other;
    sched_getaffinity(0, sizeof before, &before);
    other = before;
    CPU_CLR(sched_getcpu(), &other);
    if (sched_setaffinity(0, sizeof other, &other) || sched_setaffinity(0, sizeof before, &before)) abort();
}
