// The main program of the benchmark harness. It runs a loop nest on pinned threads.
//
//     driver time SECONDS CPU...    prints a line for each sample: seconds per run, and the clock
//     driver count RUNS CPU...      runs the nest RUNS times in the marker region "nest", and prints nothing
//
// nest.h gives TOTAL_BYTES, VARIABLES, FILL(share, shares) and RUN(share, shares, variables).
#define _GNU_SOURCE
#include <eaves.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

static char *memory;

// The target of pointer arguments that are not arrays. It lies in a spare huge page after the arrays.
#define SPARE (memory + (TOTAL_BYTES + HUGE_PAGE / 2) / 4096 * 4096)

// The values avoid zeros and divisors with a fast path. Complex products must not grow to infinity,
// where C's arithmetic takes a slow path.
#define NEAR_ONE(i) (1.1 + (double)((i) & 7) / 64)
#define ON_UNIT_CIRCLE(i) ((i) & 1 ? 0.8 + 0.6i : 0.96 - 0.28i)

// Each thread initialises its own part, so first touch places it in the thread's NUMA node.
#define FILL_ARRAY(type, value, offset, stride, count, share, shares)                   \
    for (long i = (count) / (shares) * (share),                                         \
              end = (share) + 1 == (shares) ? (count) : i + (count) / (shares);         \
         i < end; i++)                                                                  \
        *(type *)(memory + (offset) + i * (stride)) = (type)value(i);

#include "nest.h"

enum { HUGE_PAGE = 2 << 20, MIN_SAMPLES = 5, MAX_SAMPLES = 1000 };
static const double SAMPLE_SECONDS = 1e-3;

static int threads, is_counting;
static char **cpus;
static double amount;
static atomic_long runs_ordered, arrived, generation;

static void fail(const char *what) {
    perror(what);
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void barrier(void) {
    if (threads == 1) return;
    long seen = generation;
    if (++arrived == threads) {
        arrived = 0;
        generation++;
    }
    while (generation == seen) {
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
}

// Measures the core clock with a chain of dependent additions, which take one cycle each.
static double clock_hertz(void) {
    double shortest = 1;
    for (int attempt = 0; attempt < 3; attempt++) {
        long sum = 0, step = 0x123456789abc;
        double start = now();
        for (int trip = 0; trip < 1000; trip++)
#ifdef __x86_64__
            __asm__ volatile(".rept 100\nadd %1, %0\n.endr" : "+r"(sum) : "r"(step));
#else
            __asm__ volatile(".rept 100\nadd %0, %0, %1\n.endr" : "+r"(sum) : "r"(step));
#endif
        double seconds = now() - start;
        if (seconds < shortest) shortest = seconds;
    }
    return 1e5 / shortest;
}

// Values that decay over many runs must not slow them down.
static void flush_denormals(void) {
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#else
    unsigned long control;
    __asm__ volatile("mrs %0, fpcr\norr %0, %0, #0x1000000\nmsr fpcr, %0" : "=r"(control));
#endif
}

// The threads reach a barrier after each run, as they do after an OpenMP loop.
static void repeat(long share, long runs, double *variables) {
    for (long run = 0; run < runs; run++) {
        RUN(share, threads, variables);
        barrier();
    }
}

static double timed(long runs, double *variables) {
    runs_ordered = runs;
    barrier();
    double start = now();
    repeat(0, runs, variables);
    return now() - start;
}

// Thread 0 sets the number of runs in each sample, and ends the other threads by ordering none.
static void take_samples(double *variables) {
    long runs = 1;
    while (timed(runs, variables) < SAMPLE_SECONDS) runs *= 2;
    double end = now() + amount;
    for (int sample = 0; sample < MIN_SAMPLES || (now() < end && sample < MAX_SAMPLES); sample++) {
        double seconds = timed(runs, variables) / (double)runs;
        printf("%.9g %.9g\n", seconds, clock_hertz());
    }
    timed(0, variables);
}

static void *work(void *argument) {
    long share = (long)argument;
    size_t cpu = strtoul(cpus[share], NULL, 10), size = CPU_ALLOC_SIZE(cpu + 1);
    cpu_set_t *set = calloc(1, size);
    if (!set) fail("error: calloc");
    CPU_SET_S(cpu, size, set);
    if (sched_setaffinity(0, size, set)) fail("error: cannot pin a thread");
    flush_denormals();
    FILL(share, threads)
    double variables[VARIABLES + 1] = {INITIAL_VALUES};
    barrier();
    if (is_counting) {
        repeat(share, 2, variables);
        eaves_start("nest");
        repeat(share, (long)amount, variables);
        eaves_stop("nest");
    } else if (share == 0) {
        take_samples(variables);
    } else {
        for (long runs = 1; runs; repeat(share, runs, variables)) {
            barrier();
            runs = runs_ordered;
        }
    }
    return NULL;
}

// A counting run inherits the streams of eaves, whose report must not be mixed with other output.
static void silence_counting_run(int count, char **words) {
    if (count < 2 || strcmp(words[1], "count")) return;
    int null = open("/dev/null", O_RDWR);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) dup2(null, stream);
}

// glibc calls this with the arguments before any library's constructor, such as that of OpenMP.
#ifdef __GLIBC__
__attribute__((used, section(".preinit_array"))) static void (*silence_early)(int, char **) = silence_counting_run;
#endif

int main(int count, char **words) {
    if (count < 4) return 2;
    silence_counting_run(count, words);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    is_counting = !strcmp(words[1], "count");
    amount = atof(words[2]);
    threads = count - 3;
    cpus = words + 3;
    size_t bytes = TOTAL_BYTES + 2 * (size_t)HUGE_PAGE;
    memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) fail("error: cannot allocate the arrays");
    madvise(memory, bytes, MADV_HUGEPAGE);
    memory += -(size_t)memory % HUGE_PAGE;
    pthread_t others[threads];
    for (long share = 1; share < threads; share++)
        if (pthread_create(&others[share], NULL, work, (void *)share)) fail("error: cannot start a thread");
    work(0);
    for (long share = 1; share < threads; share++) pthread_join(others[share], NULL);
}
