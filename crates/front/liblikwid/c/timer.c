/* The timer_* functions, which read the processor's time-stamp counter. */
#define _GNU_SOURCE
#include "ask.h"
#include "likwid.h"

#include <math.h>
#include <pthread.h>
#include <time.h>

static uint64_t hertz, baseline;

/* The fences keep the timed work from being reordered across the reading. */
static inline uint64_t ticks(void)
{
#if defined(__x86_64__)
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
#else
    uint64_t count;
    __asm__ volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(count) : : "memory");
    return count;
#endif
}

struct moment {
    uint64_t ticks;
    int64_t nanoseconds;
};

/* This keeps the shortest of several attempts, which is the one least affected by interrupts. */
static struct moment now(void)
{
    struct moment best = {0};
    uint64_t shortest = UINT64_MAX;
    for (int attempt = 0; attempt < 32; attempt++) {
        struct timespec time;
        uint64_t before = ticks();
        clock_gettime(CLOCK_MONOTONIC_RAW, &time);
        uint64_t spent = ticks() - before;
        if (spent < shortest) {
            shortest = spent;
            best = (struct moment){before + spent / 2, time.tv_sec * 1000000000LL + time.tv_nsec};
        }
    }
    return best;
}

static void calibrate(void)
{
    struct moment first = now();
    timer_sleep(10000);
    struct moment last = now();
    /* This uses integer arithmetic, so that it adds nothing to the program's FLOP count. */
    hertz = (uint64_t)((unsigned __int128)(last.ticks - first.ticks) * 1000000000 /
                       (uint64_t)(last.nanoseconds - first.nanoseconds));
    baseline = UINT64_MAX;
    for (int attempt = 0; attempt < 32; attempt++) {
        uint64_t before = ticks(), spent = ticks() - before;
        baseline = spent < baseline ? spent : baseline;
    }
}

void timer_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, calibrate);
}

void timer_finalize(void) {}
void timer_start(TimerData *timer) { timer->start.int64 = ticks(); }
void timer_stop(TimerData *timer) { timer->stop.int64 = ticks(); }
void timer_reset(TimerData *timer) { timer->start.int64 = timer->stop.int64 = 0; }
uint64_t timer_getBaseline(void) { return timer_init(), baseline; }
uint64_t timer_getCycleClock(void) { return timer_init(), hertz; }
uint64_t timer_getCpuClockCurrent(int cpu) { return 1000 * as_clock(ask("freq_getCpuClockCurrent", "i", cpu)); }

uint64_t timer_getCpuClock(void)
{
#if defined(__x86_64__)
    return timer_getCycleClock();
#else
    /* Arm's counter does not run at the core's clock. */
    return 1000 * as_clock(ask("freq_getConfCpuClockMax", "i", likwid_getProcessorId()));
#endif
}

uint64_t timer_printCycles(const TimerData *timer)
{
    uint64_t start = timer->start.int64 + timer_getBaseline();
    return timer->stop.int64 > start ? timer->stop.int64 - start : 0;
}

double timer_print(const TimerData *timer)
{
    if (timer->stop.int64 < timer->start.int64)
        return NAN;
    return (double)timer_printCycles(timer) / (double)timer_getCycleClock();
}

int timer_sleep(unsigned long microseconds)
{
    struct timespec left = {(time_t)(microseconds / 1000000), (long)(microseconds % 1000000 * 1000)};
    int error;
    while ((error = clock_nanosleep(CLOCK_MONOTONIC, 0, &left, &left)) == EINTR)
        continue;
    return -error;
}
