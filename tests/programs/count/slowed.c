/* Three regions that instrumentation slows in different ways. It prints its own time for the first. */
#include <eaves.h>
#include <stdio.h>
#include <time.h>

#define TEN(x) x x x x x x x x x x

static volatile int sink;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

__attribute__((noinline)) static double fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

int main(void)
{
    double start = now();
    eaves_start("translated");
    TEN(TEN(TEN(TEN(if (!sink) sink = 0;))))
    nanosleep(&(struct timespec){.tv_sec = 1}, NULL);
    eaves_stop("translated");
    printf("%f\n", now() - start);

    eaves_start("brief");
    TEN(TEN(TEN(if (!sink) sink = 0;)))
    eaves_stop("brief");

    eaves_start("calls");
    sink = fibonacci(30 + sink);
    eaves_stop("calls");
}
