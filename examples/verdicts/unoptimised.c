/* A loop as the compiler leaves it without -O, with every variable on the stack.
 * REPAIRED lets it optimise. */
enum { N = 1000 };

#ifndef REPAIRED
__attribute__((optimize("O0")))
#endif
__attribute__((noipa)) void kernel(double *restrict y, const double *x, double factor)
{
    for (int i = 0; i < N; i++)
        y[i] += factor * x[i];
}

#ifndef ROUNDS
#define ROUNDS 500000
#endif

int main(void)
{
    static double y[N], x[N];
    for (int round = 0; round < ROUNDS; round++)
        kernel(y, x, 3);
}
