/* A library that starts a worker for each CPU in its mask, as liblzma does. */
#include "report.h"

#include <pthread.h>

static void *worker(void *number) {
    report("pool", (long)number);
    return NULL;
}

void team(void) {
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask)) abort();
    pthread_t threads[CPU_SETSIZE];
    for (long i = 0; i < CPU_COUNT(&mask); i++) pthread_create(&threads[i], NULL, worker, (void *)i);
    for (long i = 0; i < CPU_COUNT(&mask); i++) pthread_join(threads[i], NULL);
}
