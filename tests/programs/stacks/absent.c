// Spends its time in the kernel, asleep and at a lock, and checks that no transfer is cut short.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define BYTES (16L << 20)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char buffer[BYTES];

static double cpu_seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

static void *wait_for_lock(void *unused) {
    pthread_mutex_lock(&lock); // @lock
    return unused;
}

int main(void) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    while (cpu_seconds() < 0.5) {
        volatile char *pages = mmap(0, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (long i = 0; i < BYTES; i += 4096)
            pages[i] = 1; // @faults
        munmap((void *)pages, BYTES);
    }
    int zero = open("/dev/zero", O_RDONLY), short_reads = 0;
    while (cpu_seconds() < 1)
        short_reads += read(zero, buffer, BYTES) != BYTES; // @read
    pthread_t waiter;
    pthread_mutex_lock(&lock);
    pthread_create(&waiter, 0, wait_for_lock, 0);
    usleep(600000); // @sleep
    pthread_mutex_unlock(&lock);
    pthread_join(waiter, 0);
    printf("%d short reads\n", short_reads);
}
