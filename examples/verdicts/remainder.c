/* A vector loop takes 16 elements at a time, and leaves 15 of the 47 to a scalar remainder loop. REPAIRED pads the arrays. */
#ifdef REPAIRED
enum { N = 48 };
#else
enum { N = 47 };
#endif

typedef double vector __attribute__((vector_size(16), aligned(8), may_alias));
#define POLYNOMIAL(v) (((((v) * 0.2 + 0.25) * (v) + 0.3) * (v) + 0.5) * (v) + 1)

__attribute__((noipa, optimize("no-tree-vectorize"))) void kernel(double *restrict y, const double *x, int n)
{
    int i = 0;
    for (; i + 16 <= n; i += 16)
        for (int k = i; k < i + 16; k += 2)
            *(vector *)&y[k] = POLYNOMIAL(*(const vector *)&x[k]);
    for (int k = i; k < n; k++) {
        /* Keeps the compiler from unrolling it. */
        __asm__("" : "+r"(k));
        y[k] = POLYNOMIAL(x[k]);
    }
}

#ifndef ROUNDS
#define ROUNDS 5000000
#endif

int main(void)
{
    static double y[N], x[N];
    for (int round = 0; round < ROUNDS; round++)
        kernel(y, x, N);
}
