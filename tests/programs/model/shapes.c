// Loops whose time depends on more than their statements, for the tests of `eaves model`.
#define N 1002
#define TAPS 12
#define THREADS 2

double a[N + 64], b[N + 64], weights[64], from[2002][256], to[2002][256];

void filter(void) {
    for (int i = 0; i < 1000; i++) {
        double sum = 0;
        for (int k = 0; k < TAPS; k++)
            sum += weights[k] * a[i + k];
        b[i] = sum;
    }
}

void smooth(double *restrict in, double *restrict out) {
    for (int i = 0; i < N; i++) out[i] = in[i] + in[i + 1] + in[i + 2];
}

void aliased_sums(double *sums, double *others, const double *terms) {
    for (int i = 0; i < N; i++) {
        sums[0] += terms[i];
        others[0] += terms[i];
    }
}

void recurrence(void) {
    for (int i = 1; i < N; i++) a[i] = b[i] / a[i - 1];
}

void two_threads(void) {
#pragma omp parallel num_threads(THREADS)
    {
#pragma omp for
        for (int i = 0; i < N; i++) a[i] = b[i] / a[i];
    }
}

void cyclic(void) {
#pragma omp parallel for schedule(static, 1)
    for (int i = 0; i < N; i++) a[i] = b[i];
}

void by_rows(void) {
#pragma omp parallel for schedule(static, 1)
    for (int j = 1; j < 2001; j++)
        for (int i = 0; i < 256; i++) to[j][i] = from[j - 1][i] + from[j][i] + from[j + 1][i];
}
