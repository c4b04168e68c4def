/* usage: triad N
 * One marked triad of N elements: 2 N FLOPs. Also valid C++. -DREAL=float for single precision. */
#include <eaves.h>
#include <stdlib.h>

#ifndef REAL
#define REAL double
#endif

int main(int argc, char **argv)
{
    long n = argc > 1 ? atol(argv[1]) : 0;
    REAL *a = (REAL *)malloc(4 * n * sizeof *a), *b = a + n, *c = b + n, *d = c + n;
    for (long i = 0; i < n; i++)
        b[i] = c[i] = d[i] = 3;
    {
#ifdef __cplusplus
        eaves::Scope scope("triad");
#else
        eaves_start("triad");
#endif
        /* Keeps the compiler from moving the loop's work out of the region. */
        __asm__ volatile("" : : "r"(a) : "memory");
        for (long i = 0; i < n; i++)
            a[i] = b[i] + c[i] * d[i];
        __asm__ volatile("" : : "r"(a) : "memory");
#ifndef __cplusplus
        eaves_stop("triad");
#endif
    }
    return a[n - 1] != 12;
}
