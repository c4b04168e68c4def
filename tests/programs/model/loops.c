// Loops for the tests of `eaves model`. The tests know their lines.
#include <math.h>

double sum(int n, const double *a) {
    double s = 0;
    for (int i = 0; i < n; i++) s += a[i];
    return s;
}

void scatter(int n, double *a, const int *index) {
    for (int i = 0; i < n; i++)
        a[index[i]] = 1;
}

void star(int m, int n, double a[restrict m][n], double b[restrict m][n]) {
    for (int j = 1; j < m - 1; j++)
        for (int i = 1; i < n - 1; i++)
            b[j][i] = a[j - 1][i] + a[j][i - 1] + a[j][i + 1] + a[j + 1][i];
}

struct particle {
    double x[3], v[3];
    float mass;
    int is_free;
};

void push(int n, struct particle *p, double dt) {
    for (int i = n - 1; i >= 0; i--)
        if (p[i].is_free && p[i].mass > 0)
            for (int d = 0; d < 3; d++) p[i].x[d] += fmin(dt, fabs(p[i].v[d])) / sqrt(p[i].mass);
}
