/* Scalar code in a compute-bound loop. The early return keeps the compiler from vectorising it.
 * REPAIRED lets a NaN pass through instead. */
enum { N = 1000 };

__attribute__((noipa)) int kernel(double *restrict y, const double *x)
{
    for (int i = 0; i < N; i++) {
        double v = x[i], sum = 1;
#ifndef REPAIRED
        if (v != v)
            return 1;
#endif
#pragma GCC unroll 6
        for (int k = 6; k > 0; k--)
            sum = sum * v + 1.0 / k;
        y[i] = sum;
    }
    return 0;
}

#ifndef ROUNDS
#define ROUNDS 200000
#endif

int main(void)
{
    static double y[N], x[N];
    for (int round = 0; round < ROUNDS; round++)
        if (kernel(y, x))
            return 1;
}
