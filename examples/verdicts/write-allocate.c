/* Write-allocates: each store first loads the line that it overwrites. REPAIRED uses non-temporal stores. */
#include <immintrin.h>
#include <stdlib.h>

enum { N = 1 << 25 };

__attribute__((noipa)) void kernel(double *restrict a, const double *b)
{
#ifdef REPAIRED
    for (long i = 0; i < N; i += 2)
        _mm_stream_pd(a + i, 3 * _mm_load_pd(b + i));
    _mm_sfence();
#else
    for (long i = 0; i < N; i++)
        a[i] = 3 * b[i];
#endif
}

int main(void)
{
    double *a = aligned_alloc(64, 2L * N * sizeof *a);
    for (long i = 0; i < 2L * N; i++)
        a[i] = 1;
    for (int round = 0; round < 8; round++)
        kernel(a, a + N);
}
