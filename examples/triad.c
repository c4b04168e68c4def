/* A marked vector triad on every thread: 2 FLOPs for each of 1,000,000 elements, 100 times.
 *
 *     cc -O3 -march=native -fopenmp triad.c $(eaves sdk --cflags --libs) -o triad
 *     eaves stat -C 0-1 -g FLOPS_DP -m -- ./triad
 */
#include <eaves.h>
#include <stdio.h>

enum { ELEMENTS = 1000000, SWEEPS = 100 };

double a[ELEMENTS], b[ELEMENTS], c[ELEMENTS], d[ELEMENTS];

int main(void)
{
#pragma omp parallel
    {
#pragma omp for schedule(static)
        for (int i = 0; i < ELEMENTS; i++) {
            b[i] = 1;
            c[i] = 2;
            d[i] = i;
        }
        for (int sweep = 0; sweep < SWEEPS; sweep++) {
            eaves_start("triad");
#pragma omp for schedule(static)
            for (int i = 0; i < ELEMENTS; i++)
                a[i] = b[i] + c[i] * d[i];
            eaves_stop("triad");
        }
    }
    printf("a[10] = %g\n", a[10]);
    return 0;
}
