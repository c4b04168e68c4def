// Loop nests that a compiler splits, and whose FLOPs follow from their bounds.
#define ROUNDS 3000
#define ROWS 500
#define N 1003

double matrix[ROWS][100], x[N], y[N];
volatile int row_length = 9, length = N;

__attribute__((noinline)) static void short_rows(void) {
    int n = row_length;
    for (int i = 0; i < ROWS; i++) { // @rows
        double sum = 0;
        for (int j = 0; j < n; j++) // @columns
            sum += matrix[i][j] * x[j];
        y[i] = sum;
    }
}

__attribute__((noipa)) static double polynomial(double value) {
    return (value * 0.25 + 0.5) * value + 1;
}

__attribute__((noinline)) static void calling(void) {
    for (int i = 0; i < N; i++) // @calling
        y[i] = polynomial(x[i]) + 2;
}

__attribute__((noinline)) static void vectorised(void) {
    int n = length;
#pragma omp parallel for num_threads(1)
    for (int round = 0; round < 8; round++) { // @parallel
        for (int i = 0; i < n; i++)
            y[i] = y[i] * 0.5 + x[i];
        __asm__ volatile("" ::: "memory");
    }
}

int main(void) {
#ifdef ONLY_CALLS
    for (int round = 0; round < 20 * ROUNDS; round++)
        calling();
#else
    for (int round = 0; round < ROUNDS; round++) {
        short_rows();
        vectorised();
    }
#endif
}
