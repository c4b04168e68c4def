/* Loops of which compilers make several versions, and choose one at run time. */

void strided(int n, int k, double *restrict a, double *restrict b) {
    for (int i = 0; i < n; i++)
        a[i * k] = b[i * k] + 1;
}

void switched(int n, int k, double *restrict a, double *restrict b) {
    for (int i = 0; i < n; i++)
        if (k > 0)
            a[i] = b[i] / (b[i] + 3);
        else
            a[i] = b[i] + 1;
}

void recurrent(int n, int k, double *a) {
    for (int i = k; i < n; i++)
        a[i] += a[i - k];
}

void by_rows(int n, int k, double *a, double *b) {
    for (int j = 1; j < k; j++)
        for (int i = 0; i < n; i++)
            a[j * n + i] = a[(j - 1) * n + i] + b[i];
}
