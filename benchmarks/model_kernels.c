// Streaming and stencil kernels, on which benchmarks/model_accuracy.py checks the model.
// n is the length of a row, m the number of rows, and l the number of planes.
#define R restrict

double sum(long n, double *R a) {
    double s = 0;
#pragma omp simd reduction(+ : s)
    for (long i = 0; i < n; i++) s += a[i];
    return s;
}

double dot(long n, double *R a, double *R b) {
    double s = 0;
#pragma omp simd reduction(+ : s)
    for (long i = 0; i < n; i++) s += a[i] * b[i];
    return s;
}

void fill(long n, double *R a, double s) {
    for (long i = 0; i < n; i++) a[i] = s;
}

void copy(long n, double *R a, double *R b) {
    for (long i = 0; i < n; i++) a[i] = b[i];
}

void update(long n, double *R a, double s) {
    for (long i = 0; i < n; i++) a[i] = s * a[i];
}

void daxpy(long n, double *R a, double *R b, double s) {
    for (long i = 0; i < n; i++) a[i] += s * b[i];
}

void stream(long n, double *R a, double *R b, double *R c, double s) {
    for (long i = 0; i < n; i++) a[i] = b[i] + s * c[i];
}

void triad(long n, double *R a, double *R b, double *R c, double *R d) {
    for (long i = 0; i < n; i++) a[i] = b[i] + c[i] * d[i];
}

void divide(long n, double *R a, double *R b, double *R c) {
    for (long i = 0; i < n; i++) a[i] = b[i] / c[i];
}

void star1d(long n, double *R a, double *R b, double s) {
    for (long i = 1; i < n - 1; i++) a[i] = s * (b[i - 1] + b[i] + b[i + 1]);
}

void star2d(long m, long n, double a[R m][n], double b[R m][n], double s) {
    for (long j = 1; j < m - 1; j++)
        for (long i = 1; i < n - 1; i++)
            a[j][i] = s * (b[j - 1][i] + b[j][i - 1] + b[j][i + 1] + b[j + 1][i]);
}

void box2d(long m, long n, double a[R m][n], double b[R m][n], double s) {
    for (long j = 1; j < m - 1; j++)
        for (long i = 1; i < n - 1; i++)
            a[j][i] = s * (b[j - 1][i - 1] + b[j - 1][i] + b[j - 1][i + 1] + b[j][i - 1] + b[j][i] +
                           b[j][i + 1] + b[j + 1][i - 1] + b[j + 1][i] + b[j + 1][i + 1]);
}

void seidel2d(long m, long n, double a[R m][n], double s) {
    for (long j = 1; j < m - 1; j++)
        for (long i = 1; i < n - 1; i++)
            a[j][i] = s * (a[j - 1][i] + a[j][i - 1] + a[j][i + 1] + a[j + 1][i]);
}

void star3d(long l, long m, long n, double a[R l][m][n], double b[R l][m][n], double s) {
    for (long k = 1; k < l - 1; k++)
        for (long j = 1; j < m - 1; j++)
            for (long i = 1; i < n - 1; i++)
                a[k][j][i] = s * (b[k - 1][j][i] + b[k][j - 1][i] + b[k][j][i - 1] + b[k][j][i + 1] +
                                  b[k][j + 1][i] + b[k + 1][j][i]);
}
