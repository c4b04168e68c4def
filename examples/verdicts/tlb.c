/* TLB misses: a list has one node on each of many pages. REPAIRED asks for huge pages. */
#include <stdlib.h>
#include <sys/mman.h>

enum { NODES = 1 << 13, PAGE = 4096, STEPS = 20000000 };

__attribute__((noipa)) void *kernel(void **node)
{
    for (long step = 0; step < STEPS; step++)
        node = *node;
    return node;
}

static void **node_at(char *pool, long index)
{
    return (void **)(pool + index * PAGE + (index ^ index >> 6) % 64 * 64);
}

int main(void)
{
    char *pool = aligned_alloc(2 << 20, NODES * PAGE);
#ifdef REPAIRED
    madvise(pool, NODES * PAGE, MADV_HUGEPAGE);
#else
    madvise(pool, NODES * PAGE, MADV_NOHUGEPAGE);
#endif
    /* One cycle through all nodes, by the Hull-Dobell theorem. */
    for (long i = 0; i < NODES; i++)
        *node_at(pool, i) = node_at(pool, (1664525 * i + 1013904223) % NODES);
    return kernel(node_at(pool, 0)) == NULL;
}
