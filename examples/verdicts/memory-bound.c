/* Memory-bound at the roof: each pass goes over an array that no cache holds. REPAIRED uses
 * cache blocking: it makes all passes over one block before it goes on to the next. */
#include <stdlib.h>

enum { N = 1 << 26, PASSES = 8 };
#ifdef REPAIRED
enum { BLOCK = 2048 };
#else
enum { BLOCK = N };
#endif

__attribute__((noipa)) void kernel(double *a)
{
    for (long i = 0; i < BLOCK; i++)
        a[i] = 0.5 * a[i] + 1;
}

int main(void)
{
    double *a = malloc(N * sizeof *a);
    for (long i = 0; i < N; i++)
        a[i] = 1;
    for (long start = 0; start < N; start += BLOCK)
        for (int pass = 0; pass < PASSES; pass++)
            kernel(a + start);
}
