/* One loop, with each of the things that keep a compiler from vectorising it. */
#include <math.h>

enum { N = 1001 };

__attribute__((noipa)) double weight(double x) { return (((x * 0.1 + 0.2) * x + 0.3) * x + 0.4) * x; }

__attribute__((noipa)) double kernel(double *y, const double *x, const int *index, int n)
{
    double sum = 0;
    for (int i = 8; i < n; i++) {
        double v = x[i], p = (((((v + 1) * v + 2) * v + 3) * v + 4) * v + 5) * v;
#if defined ROOT
        y[i] = sqrt(p);
#elif defined EXIT
        if (p < 0)
            break;
        y[i] = p;
#elif defined CALL
        y[i] = weight(p);
#elif defined SUM
        sum = fma(p, v, sum);
#elif defined GATHER
        y[index[i]] += p;
#elif defined RECURRENCE
        /* The work hides the latency of this dependency, whose distance is shorter than a vector. */
        y[i] = ((((p + 1) * p + 2) * p + 3) * p + 4) * p + y[i - index[3]];
#else
        y[i] = p;
#endif
    }
    return sum;
}

int main(void)
{
    static double x[N], y[N];
    static int index[N];
    for (int i = 0; i < N; i++)
        index[i] = i;
    for (int round = 0; round < 300000; round++)
        kernel(y, x, index, N);
}
