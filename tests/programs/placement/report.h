/* Lets the placement test programs print their affinity, in a line such as "worker1 2,3". */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static inline void report(const char *name, int number) {
    cpu_set_t mask;
    char line[8192], separator = ' ';
    if (sched_getaffinity(0, sizeof mask, &mask)) abort();
    int length = sprintf(line, "%s%d", name, number);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &mask)) continue;
        length += sprintf(line + length, "%c%d", separator, cpu);
        separator = ',';
    }
    /* This bypasses stdout's buffer, which a fork would copy. */
    line[length++] = '\n';
    if (write(1, line, length) != length) abort();
}

/* Uses this much CPU time, however loaded the machine is. */
static inline void spin(double seconds) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 20000; i = i + 1) {}
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while (now.tv_sec - start.tv_sec + (now.tv_nsec - start.tv_nsec) * 1e-9 < seconds);
}
