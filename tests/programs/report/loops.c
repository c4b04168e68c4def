/* usage: loops ROUNDS
 * Loops with known counts. The tests find their lines by the comments. Also valid C++. */
#include <stdlib.h>

enum { N = 200000, ROWS = 1000, SHORT = 3 };
double a[N], b[N], c[N], d[N];
float x[ROWS][SHORT];

#ifdef __cplusplus
namespace grid {
template <typename Real>
#else
typedef double Real;
#endif
static inline __attribute__((always_inline)) void triad(Real *to, long n)
{
    for (long i = 0; i < n; i++) /* triad */
        to[i] = b[i] + c[i] * d[i];
}
#ifdef __cplusplus
}
using grid::triad;
#endif

__attribute__((noipa)) void caller(long n)
{
    triad(a, n); /* call */
}

/* A third of the inner loop's iterations are first ones, which the engine sees as part of the outer loop. */
__attribute__((noipa)) void nest(long rows, long columns)
{
    for (long row = 0; row < rows; row++)
        for (long column = 0; column < columns; column++) /* inner */
            x[row % ROWS][column] += 1;
}

/* Its loop closes through a table of jumps. */
__attribute__((noipa)) double interpreter(long steps)
{
    double sum = 1;
    for (long step = 0;; step++) {
        switch (step == steps ? 6 : step % 6) {
        case 0: sum += 3; break;
        case 1: sum *= 0.5; break;
        case 2: sum -= 0.25; break;
        case 3: sum += 1.5; break;
        case 4: sum *= 1.25; break;
        case 5: sum -= 0.75; break;
        case 6: return sum;
        }
    }
}

int main(int argc, char **argv)
{
    for (int round = argc > 1 ? atoi(argv[1]) : 0; round > 0; round--) {
        caller(N);
        nest(10 * ROWS, SHORT);
        interpreter(30000);
    }
}
