/* Starts a thread when only 8 MiB are left of the limit on address space. */
#include "scenario.h"

enum { MIB = 1 << 20 };

static void *add_up(void *unused)
{
    volatile long sum = 0;
    for (long term = 0; term < 1000000; term++)
        sum += term;
    printf("sum %ld\n", sum);
    return unused;
}

static void *reserve(size_t bytes)
{
    return mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main(void)
{
    pthread_t thread;
    pthread_attr_t small_stack;
    begin();
    void *rest = reserve(8 * MIB);
    while (reserve(MIB) != MAP_FAILED)
        continue;
    munmap(rest, 8 * MIB);
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, MIB);
    return pthread_create(&thread, &small_stack, add_up, NULL) || pthread_join(thread, NULL);
}
