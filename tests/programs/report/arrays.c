/* Arrays of each kind, with traffic that follows from their sizes. All are far larger than any L2. */
#include <stdio.h>
#include <stdlib.h>

enum { N = 1 << 21, ROUNDS = 300 };

static double weights[N];

__attribute__((noipa)) static double *vector(void) {
    double *block = calloc(N, sizeof *block);
    if (!block) abort();
    return block;
}

__attribute__((noipa)) static void triad(double *out, const double *left, const double *right) {
    for (int i = 0; i < N; i++) out[i] = left[i] + weights[i] * right[i];
}

int main(void) {
    double *result = malloc(N * sizeof *result), *often = malloc(N * sizeof *often);
    double *first = vector();
    double *second = vector();
    for (int i = 0; i < N; i++) weights[i] = often[i] = first[i] = second[i] = i;
    for (int round = 0; round < ROUNDS; round++) triad(result, often, round % 2 ? first : second);
    printf("%g\n", result[7]);
}
