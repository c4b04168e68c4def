/* A dependency chain: each addition waits for the previous one. REPAIRED uses 32 accumulators, which rounds differently. */
enum { N = 1024 };
#ifdef REPAIRED
enum { SUMS = 32 };
#else
enum { SUMS = 1 };
#endif

__attribute__((noipa)) double kernel(const double *x)
{
    double sums[SUMS] = {0}, total = 0;
    for (int i = 0; i < N; i += SUMS)
        for (int k = 0; k < SUMS; k++)
            sums[k] += x[i + k];
    for (int k = 0; k < SUMS; k++)
        total += sums[k];
    return total;
}

#ifndef ROUNDS
#define ROUNDS 600000
#endif

int main(void)
{
    static double x[N];
    for (int round = 0; round < ROUNDS; round++)
        if (kernel(x) != 0)
            return 1;
}
