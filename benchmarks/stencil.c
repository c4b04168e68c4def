/* usage: stencil N SWEEPS
 * A 2D Jacobi solver on an N x N grid. */
#include <stdlib.h>

static void sweep(long n, double (*restrict to)[n], double (*restrict from)[n])
{
    for (long j = 1; j < n - 1; j++)
        for (long i = 1; i < n - 1; i++)
            to[j][i] = 0.25 * (from[j - 1][i] + from[j + 1][i] + from[j][i - 1] + from[j][i + 1]);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long n = atol(argv[1]), sweeps = atol(argv[2]);
    double(*a)[n] = malloc(2 * n * sizeof *a), (*b)[n] = a + n;
    for (long j = 0; j < 2 * n; j++)
        for (long i = 0; i < n; i++)
            a[j][i] = 1;
    for (long done = 0; done < sweeps; done += 2) {
        sweep(n, b, a);
        sweep(n, a, b);
    }
    return a[n / 2][n / 2] != 1;
}
