/* False sharing: two threads count in neighbouring elements. REPAIRED gives each counter a line of its own. */
#include <stdalign.h>

#ifdef REPAIRED
enum { ALIGNMENT = 128, N = 200000000 };
#else
enum { ALIGNMENT = 8, N = 40000000 };
#endif

alignas(128) struct { alignas(ALIGNMENT) _Atomic long events; } statistics[2];

__attribute__((noipa)) void kernel(int thread)
{
    for (long i = 0; i < N; i++)
        statistics[thread].events++;
}

int main(void)
{
#pragma omp parallel for num_threads(2)
    for (int thread = 0; thread < 2; thread++)
        kernel(thread);
}
