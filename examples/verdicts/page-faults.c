/* Page faults: each round fills a newly allocated buffer. REPAIRED reuses one buffer. */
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
    /* Behave as on a system without transparent huge pages. */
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
