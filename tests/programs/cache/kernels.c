/* usage: kernels NAME N [M [K]]
 * Runs a kernel twice to warm the caches, and then REPEATS times as the region "kernel". */
#include <eaves.h>
#include <immintrin.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#ifndef REPEATS
#define REPEATS 4
#endif
#define KERNEL static __attribute__((noinline)) void

static long n, m = 1, k = 1;
static __thread double *a, *b, *c, *d;

KERNEL triad(void)
{
    double *restrict to = a, *x = b, *y = c, *z = d;
    for (long i = 0; i < n; i++)
        to[i] = x[i] + y[i] * z[i];
}

KERNEL triad_nt(void)
{
    double *to = a, *x = b, *y = c, *z = d;
    for (long i = 0; i < n; i += 2)
        _mm_stream_pd(to + i, _mm_load_pd(x + i) + _mm_load_pd(y + i) * _mm_load_pd(z + i));
}

KERNEL update(void)
{
    double *restrict to = a;
    for (long i = 0; i < n; i++)
        to[i] *= 1.0001;
}

KERNEL string_copy(void)
{
    void *to = a, *from = b;
    long count = n;
    __asm__ volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
}

KERNEL string_copy_backwards(void)
{
    void *to = a + n - 1, *from = b + n - 1;
    long count = n;
    __asm__ volatile("std; rep movsq; cld" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
}

/* Stops at the first element, however large its count. */
KERNEL string_search(void)
{
    void *in = b;
    long count = 8 * n;
    __asm__ volatile("repne scasb" : "+D"(in), "+c"(count) : "a"(*(char *)b) : "memory", "cc");
}

/* Touches the first three of every four cache lines. */
__attribute__((target("avx2"))) KERNEL gather(void)
{
    __m128i indices = _mm_setr_epi32(-8, 0, 8, 16);
    __m256d sum = _mm256_setzero_pd(), active = _mm256_setr_pd(-1, -1, -1, 0);
    for (long i = 0; i < n; i += 32)
        sum = _mm256_mask_i32gather_pd(sum, b + i + 8, indices, active, 8);
    __asm__ volatile("" : : "x"(sum));
}

/* Each load would span two lines, but only the first has active lanes. */
__attribute__((target("avx2"))) KERNEL masked(void)
{
    for (long i = 0; i < n; i += 16) {
        __m256i active = _mm256_setr_epi64x(-1, -1, 0, 0);
        __asm__ volatile("" : "+x"(active));
        __asm__ volatile("" : : "x"(_mm256_maskload_pd(b + i + 6, active)));
    }
}

/* These are the same two kernels with AVX-512 masks, and a scatter in place of the gather. */
__attribute__((target("avx512f"))) KERNEL scatter_512(void)
{
    __m256i indices = _mm256_setr_epi32(0, 8, 16, 24, 32, 40, 48, 56);
    for (long i = 0; i < n; i += 64)
        _mm512_mask_i32scatter_pd(a + i, 0x77, indices, _mm512_set1_pd(1), 8);
}

__attribute__((target("avx512f"))) KERNEL masked_512(void)
{
    for (long i = 0; i < n; i += 16) {
        __mmask8 active = 0x03;
        __asm__ volatile("" : "+k"(active));
        __asm__ volatile("" : : "v"(_mm512_maskz_loadu_pd(active, b + i + 6)));
    }
}

/* Walks down one column of n rows, which are m elements long. */
KERNEL column(void)
{
    for (int pass = 0; pass < 500; pass++)
        for (long row = 0; row < n; row++)
            (void)((volatile double *)a)[row * m + 8 * (k - 1)];
}

KERNEL stencil_2d(void)
{
    double(*restrict to)[n] = (void *)a, (*from)[n] = (void *)b;
    for (long j = 1; j < m - 1; j++)
        for (long i = 1; i < n - 1; i++)
            to[j][i] = from[j - 1][i] + from[j + 1][i] + from[j][i - 1] + from[j][i + 1];
}

KERNEL stencil_3d(void)
{
    double(*restrict to)[m][n] = (void *)a, (*from)[m][n] = (void *)b;
    for (long z = 1; z < k - 1; z++)
        for (long j = 1; j < m - 1; j++)
            for (long i = 1; i < n - 1; i++)
                to[z][j][i] = from[z - 1][j][i] + from[z + 1][j][i] + from[z][j - 1][i] +
                              from[z][j + 1][i] + from[z][j][i - 1] + from[z][j][i + 1];
}

static void (*kernel)(void);
static pthread_barrier_t all_threads;

static void *run(void *unused)
{
    /* The arrays follow each other, five lines apart, so that they spread evenly over the sets. */
    long elements = (n * m * k + 7) / 8 * 8 + 40;
    a = aligned_alloc(64, 4 * elements * sizeof *a);
    b = a + elements, c = b + elements, d = c + elements;
    for (int round = -2; round < REPEATS; round++) {
        pthread_barrier_wait(&all_threads);
        if (round >= 0)
            eaves_start("kernel");
        kernel();
        if (round >= 0)
            eaves_stop("kernel");
    }
    return unused;
}

int main(int argc, char **argv)
{
#define NAMED(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } kernels[] = {NAMED(triad),      NAMED(triad_nt),    NAMED(update),
                   NAMED(gather),     NAMED(masked),      NAMED(scatter_512),
                   NAMED(masked_512), NAMED(string_copy), NAMED(string_copy_backwards),
                   NAMED(stencil_2d), NAMED(stencil_3d),  NAMED(string_search),
                   NAMED(column)};
    for (size_t i = 0; argc > 2 && i < sizeof kernels / sizeof *kernels; i++)
        if (!strcmp(argv[1], kernels[i].name))
            kernel = kernels[i].run;
    if (!kernel)
        return 2;
    n = atol(argv[2]);
    m = argc > 3 ? atol(argv[3]) : 1;
    k = argc > 4 ? atol(argv[4]) : 1;

    /* With TWO_THREADS set, each thread has its own arrays. */
    int pair = getenv("TWO_THREADS") != NULL;
    pthread_t other;
    pthread_barrier_init(&all_threads, NULL, 1 + pair);
    if (pair)
        pthread_create(&other, NULL, run, NULL);
    run(NULL);
    return pair && pthread_join(other, NULL);
}
