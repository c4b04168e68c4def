// Complex loops for the tests of `eaves model`. Each runs once, in a region of its name.
#include <complex.h>
#include <eaves.h>

#define N 1024
#define LOOP __attribute__((noinline)) void

typedef double complex number;

LOOP add(long n, number *w, const number *u, const number *v) {
    for (long i = 0; i < n; i++) w[i] = u[i] + v[i];
}

LOOP multiply_add(long n, number *w, const number *u, const number *v) {
    for (long i = 0; i < n; i++) w[i] += u[i] * conj(v[i]);
}

LOOP scale(long n, number *w, const number *u, const number *v) {
    for (long i = 0; i < n; i++) w[i] = u[i] * creal(v[i]) + cimag(v[i]);
}

LOOP rotate(long n, number *w, const number *u, const number *v) {
    for (long i = 0; i < n; i++) w[i] = I * u[i] - v[i];
}

#define RUN(name) eaves_start(#name), name(N, w, u, v), eaves_stop(#name)

number w[N], u[N], v[N];

int main(void) { RUN(add), RUN(multiply_add), RUN(scale), RUN(rotate); }
