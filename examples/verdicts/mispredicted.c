/* Mispredicted branches: a filter keeps every second element, at random. REPAIRED filters without a branch. */
#include <stdlib.h>

enum { N = 1 << 18 };
#ifdef REPAIRED
enum { ROUNDS = 4000 };
#else
enum { ROUNDS = 600 };
#endif

__attribute__((noipa)) long kernel(int *restrict kept, const int *values)
{
    long count = 0;
    for (long i = 0; i < N; i++) {
#ifdef REPAIRED
        kept[count] = values[i];
        count += values[i] & 1;
#else
        if (values[i] & 1)
            kept[count++] = values[i];
#endif
    }
    return count;
}

int main(void)
{
    static int values[N], kept[N];
    for (long i = 0; i < N; i++)
        values[i] = rand();
    for (int round = 0; round < ROUNDS; round++)
        if (kernel(kept, values) == 0)
            return 1;
}
