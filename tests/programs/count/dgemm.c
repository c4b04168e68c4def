/* usage: dgemm N
 * Multiplies two N x N matrices twice: in a region of this thread, and in a process-wide one. */
#include <eaves.h>
#include <stdlib.h>

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *,
            const double *, const int *, const double *, const int *, const double *, double *,
            const int *);

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 0;
    size_t elements = (size_t)n * (size_t)n;
    double *a = malloc(3 * elements * sizeof *a), *b = a + elements, *c = b + elements;
    const double one = 1, zero = 0;
    for (size_t i = 0; i < 2 * elements; i++)
        a[i] = 1;

    eaves_start("caller");
    dgemm_("N", "N", &n, &n, &n, &one, a, &n, b, &n, &zero, c, &n);
    eaves_stop("caller");

    eaves_start_process("all");
    dgemm_("N", "N", &n, &n, &n, &one, a, &n, b, &n, &zero, c, &n);
    eaves_stop_process("all");
    return c[elements - 1] != n;
}
