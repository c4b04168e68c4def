/* usage: phases ROUNDS
 * Two marked regions, one after the other. Each round does 2 × N FLOPs in "multiply", and N in "add". */
#include <eaves.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 1000 };
double a[N], b[N], c[N];

__attribute__((noipa)) static void multiply(long n)
{
    for (long i = 0; i < n; i++) a[i] += b[i] * c[i];
}

__attribute__((noipa)) static void add(long n)
{
    for (long i = 0; i < n; i++) a[i] += b[i];
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? atol(argv[1]) : 0;
    eaves_start("multiply");
    for (long round = 0; round < rounds; round++) multiply(N);
    eaves_stop("multiply");
    eaves_start("add");
    for (long round = 0; round < rounds; round++) add(N);
    eaves_stop("add");
    puts("done");
}
