/* usage: far_apart BITS
 * Reads two arrays of 1 MiB that are 2^BITS bytes apart, each line once. Half of the first lies below
 * a multiple of that distance. */
#define _GNU_SOURCE
#include <eaves.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { BYTES = 1 << 20, LINE = 64 };

static volatile char *map_at(uintptr_t address)
{
    void *found = mmap((void *)address, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (found != (void *)address)
        exit(1);
    return found;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    uintptr_t distance = (uintptr_t)1 << atoi(argv[1]);
    volatile char *a = map_at(distance - BYTES / 2), *b = map_at(2 * distance - BYTES / 2);
    eaves_start("sweep");
    for (long i = 0; i < BYTES; i += LINE)
        (void)a[i], (void)b[i];
    eaves_stop("sweep");
    /* An odd factor visits every line, in an order that has no stride. */
    eaves_start("scattered");
    for (unsigned long i = 0; i < BYTES; i += LINE)
        (void)a[i * 7919 % BYTES], (void)b[i * 7919 % BYTES];
    eaves_stop("scattered");
}
