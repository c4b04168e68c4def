/* The program behind `eaves bench markers`: times marker pairs against the bare reads that they
 * cannot avoid, in alternation, and writes the median nanoseconds of each.
 *
 * usage: cost REGIONS clock|usage|pmu FILE
 */
#define _GNU_SOURCE
#include "eaves.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 31, NAME_BYTES = 16, EVENTS = 2 };
static const double ROUND_NANOSECONDS = 3e6;

static char (*names)[NAME_BYTES];
static long regions;
static volatile unsigned long long sink;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void marker_pairs(long pairs)
{
    char(*name)[NAME_BYTES] = names, (*end)[NAME_BYTES] = names + regions;
    for (; pairs > 0; pairs--) {
        eaves_start(*name);
        __asm__ volatile("" ::: "memory");
        eaves_stop(*name);
        __asm__ volatile("" ::: "memory");
        if (++name == end)
            name = names;
    }
}

static void clock_pairs(long pairs)
{
    struct timespec time;
    for (long reads = 2 * pairs; reads > 0; reads--)
        clock_gettime(CLOCK_MONOTONIC, &time);
}

static void usage_pairs(long pairs)
{
    for (long reads = 2 * pairs; reads > 0; reads--) {
        struct timespec time;
        struct rusage usage;
        getrusage(RUSAGE_THREAD, &usage);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        clock_gettime(CLOCK_MONOTONIC, &time);
    }
}

static int leader = -1;
static volatile struct perf_event_mmap_page *pages[EVENTS];

static void open_events(void)
{
    for (int event = 0; event < EVENTS; event++) {
        struct perf_event_attr attributes = {
            .size = sizeof attributes,
            .config = event ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_HW_INSTRUCTIONS,
            .read_format = PERF_FORMAT_GROUP,
            .exclude_kernel = 1,
            .exclude_hv = 1,
        };
        int fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, leader, 0);
        pages[event] = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
        if (fd < 0 || pages[event] == MAP_FAILED) {
            perror("cannot open hardware counters");
            exit(1);
        }
        leader = event ? leader : fd;
    }
}

static void pmu_pairs(long pairs)
{
    for (long reads = 2 * pairs; reads > 0; reads--) {
        unsigned long long counts[1 + EVENTS];
        struct timespec time;
        int event = 0;
#ifdef __x86_64__
        for (unsigned index; event < EVENTS; event++) {
            if (!pages[event]->cap_user_rdpmc || !(index = pages[event]->index))
                break;
            sink = __builtin_ia32_rdpmc((int)index - 1);
        }
#endif
        if (event < EVENTS)
            sink = (unsigned long long)read(leader, counts, sizeof counts);
        clock_gettime(CLOCK_MONOTONIC, &time);
    }
}

static double nanoseconds_each(void (*run)(long), long pairs)
{
    double start = now();
    run(pairs);
    return (now() - start) / (double)pairs;
}

/* Returns enough pairs to fill a round and to visit every region. */
static long round_pairs(void (*run)(long))
{
    run(2 * regions);
    return regions + (long)(ROUND_NANOSECONDS / (nanoseconds_each(run, 1000) + 0.1));
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof *values, ascending);
    return values[ROUNDS / 2];
}

int main(int argc, char **argv)
{
    if (argc != 4 || (regions = atol(argv[1])) < 1 || !(names = calloc((size_t)regions, NAME_BYTES)))
        return 2;
    for (long region = 0; region < regions; region++)
        snprintf(names[region], NAME_BYTES, "region %d", (int)(region % 10000000));
    void (*bare_pairs)(long) = !strcmp(argv[2], "usage") ? usage_pairs
                               : !strcmp(argv[2], "pmu") ? pmu_pairs
                                                         : clock_pairs;
    if (bare_pairs == pmu_pairs)
        open_events();

    double marked[ROUNDS], bare[ROUNDS];
    long marked_round = round_pairs(marker_pairs), bare_round = round_pairs(bare_pairs);
    for (int round = 0; round < ROUNDS; round++) {
        marked[round] = nanoseconds_each(marker_pairs, marked_round);
        bare[round] = nanoseconds_each(bare_pairs, bare_round);
    }
    int on = eaves_read(names[0], "calls", NULL) == EAVES_OK;
    FILE *result = fopen(argv[3], "w");
    return !result || fprintf(result, "[%d, %.3f, %.3f]", on, median(marked), median(bare)) < 0 ||
           fclose(result);
}
