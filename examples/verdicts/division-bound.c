/* A division in each iteration. REPAIRED multiplies by the reciprocal, which rounds differently. */
enum { N = 1000 };

__attribute__((noipa)) void kernel(double *restrict y, const double *x, double norm)
{
    for (int i = 0; i < N; i++)
#ifdef REPAIRED
        y[i] = x[i] * (1 / norm);
#else
        y[i] = x[i] / norm;
#endif
}

#ifndef ROUNDS
#define ROUNDS 600000
#endif

int main(void)
{
    static double y[N], x[N];
    for (int round = 0; round < ROUNDS; round++)
        kernel(y, x, 3);
}
