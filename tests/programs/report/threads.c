/* usage: threads WAY COUNT
 * Threads that come and go or take turns, COUNT times in all. They share some additions.
 * It prints the CPU time of those, from the kernel's clocks.
 *   serial    one thread after another        pairs      two threads at a time
 *   locked    two threads that sleep on a mutex        spinning   two threads that spin for their turn
 *   forked    one process after another */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef ADDITIONS
#define ADDITIONS 300000000
#endif

static long count;
static atomic_long *nanoseconds;
static sem_t turns[2];
static atomic_long turn;

static long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

__attribute__((noinline, aligned(4096))) static double add(long additions)
{
    double sum = 0;
    for (long i = 0; i < additions; i++)
        sum += 0.1;
    return sum;
}

__attribute__((noinline, aligned(4096))) static void *work(void *unused)
{
    long before = now(CLOCK_THREAD_CPUTIME_ID);
    volatile double sum = add(ADDITIONS / count);
    (void)sum;
    *nanoseconds += now(CLOCK_THREAD_CPUTIME_ID) - before;
    return unused;
}

static void *locked(void *number)
{
    for (long own = (long)number; own < count; own += 2) {
        sem_wait(&turns[own % 2]);
        work(NULL);
        sem_post(&turns[1 - own % 2]);
    }
    return NULL;
}

static void *spinning(void *number)
{
    for (long own = (long)number; own < count; own += 2) {
        while (turn != own)
#ifdef __x86_64__
            __builtin_ia32_pause()
#endif
                ;
        work(NULL);
        turn++;
    }
    return NULL;
}

static void in_threads(long threads, void *(*routine)(void *))
{
    pthread_t handles[2];
    for (long number = 0; number < threads; number++)
        pthread_create(&handles[number], NULL, routine, (void *)number);
    for (long number = 0; number < threads; number++)
        pthread_join(handles[number], NULL);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const char *way = argv[1];
    count = atol(argv[2]);
    nanoseconds = mmap(NULL, sizeof *nanoseconds, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    if (!strcmp(way, "locked") || !strcmp(way, "spinning"))
        in_threads(2, *way == 'l' ? locked : spinning);
    for (long done = 0; done < count; done++) {
        if (!strcmp(way, "serial"))
            in_threads(1, work);
        if (!strcmp(way, "pairs") && done % 2)
            in_threads(2, work);
        if (!strcmp(way, "forked") && (fork() ? wait(NULL) < 0 : !work(NULL)))
            _exit(0);
    }
    printf("%.6f\n", *nanoseconds * 1e-9);
}
