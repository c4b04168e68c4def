/* Load imbalance: the rows of a triangle grow, and each thread takes one block of them.
 * REPAIRED uses a cyclic schedule. Build with -fopenmp. */
enum { N = 2000 };
#ifdef REPAIRED
enum { CHUNK = 1 };
#else
enum { CHUNK = N / 2 };
#endif

__attribute__((noipa)) void kernel(double *restrict row, const double *x, int length)
{
    for (int j = 0; j < length; j++)
        row[j] += 0.5 * x[j];
}

#ifndef ROUNDS
#define ROUNDS 600
#endif

int main(void)
{
    static double x[N];
#pragma omp parallel num_threads(2)
    {
        double row[N] = {0};
        for (int round = 0; round < ROUNDS; round++) {
#pragma omp for schedule(static, CHUNK)
            for (int i = 0; i < N; i++)
                kernel(row, x, i);
        }
    }
}
