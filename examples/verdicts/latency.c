/* Latency-bound: each load needs the previous one, as in a linked list. REPAIRED reads the same
 * elements sequentially, and more often so that it can be timed. */
#include <stdlib.h>

enum { N = 1 << 22 };
#ifdef REPAIRED
enum { ROUNDS = 80 };
#else
enum { ROUNDS = 1 };
#endif

__attribute__((noipa)) long kernel(const long *next)
{
    long sum = 0;
#ifdef REPAIRED
    for (long i = 0; i < N; i++)
        sum += next[i];
#else
    for (long i = 0, at = 0; i < N; i++)
        sum += at = next[at];
#endif
    return sum;
}

int main(void)
{
    long *next = malloc(N * sizeof *next);
    /* One cycle through all elements, by the Hull-Dobell theorem. */
    for (long i = 0; i < N; i++)
        next[i] = (1664525 * i + 1013904223) % N;
    for (int round = 0; round < ROUNDS; round++)
        if (kernel(next) == 0)
            return 1;
}
