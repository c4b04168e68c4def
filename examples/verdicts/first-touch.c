/* Page faults: each round fills a buffer that is new. REPAIRED keeps one buffer. */
#include <stdlib.h>
#include <sys/prctl.h>

enum { N = 1 << 24 };

__attribute__((noipa)) void kernel(double *a)
{
    for (long i = 0; i < N; i++)
        a[i] = (int)i;
}

int main(void)
{
    /* As on a system that gives no huge pages unasked. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    double *a = malloc(N * sizeof *a);
    for (int round = 0; round < 16; round++) {
#ifndef REPAIRED
        free(a);
        a = malloc(N * sizeof *a);
#endif
        kernel(a);
    }
}
