// likwid-bench sleeps for a second at its start, to find the rate of the time-stamp counter.
// Preloaded, this cuts that short. bench_vs_likwid.py takes the rate from one run without it.
#include <time.h>

int nanosleep(const struct timespec *wanted, struct timespec *left) {
    const struct timespec brief = {0, 2000000};
    int is_long = wanted->tv_sec > 0 || wanted->tv_nsec > brief.tv_nsec;
    return clock_nanosleep(CLOCK_MONOTONIC, 0, is_long ? &brief : wanted, left) ? -1 : 0;
}
