// Heat spreading over a plate, by Jacobi sweeps. docs/tutorial.md makes it faster in two steps:
// -DBY_ROWS walks the grid in the order of memory, and -DSWAP spares the copy after each sweep.
#include <eaves.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef N
#define N 4000
#endif
enum { SWEEPS = 10 };

static void sweep(double next[restrict N][N], double now[restrict N][N]) {
#ifdef BY_ROWS
    for (int y = 1; y < N - 1; y++)
        for (int x = 1; x < N - 1; x++)
#else
    for (int x = 1; x < N - 1; x++)
        for (int y = 1; y < N - 1; y++)
#endif
            next[y][x] = 0.25 * (now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]);
}

static void copy(double to[restrict N][N], double from[restrict N][N]) {
    for (int y = 0; y < N; y++)
        for (int x = 0; x < N; x++)
            to[y][x] = from[y][x];
}

int main(void) {
    double(*now)[N] = malloc(sizeof(double[N][N])), (*next)[N] = malloc(sizeof(double[N][N]));
    if (!now || !next) {
        perror("heat");
        return 1;
    }
    for (int y = 0; y < N; y++)
        for (int x = 0; x < N; x++)
            now[y][x] = y == 0 ? 100 : 20;
    copy(next, now);

    eaves_start("solve");
    for (int step = 0; step < SWEEPS; step++) {
        sweep(next, now);
#ifdef SWAP
        double(*old)[N] = now;
        now = next;
        next = old;
#else
        copy(now, next);
#endif
    }
    eaves_stop("solve");
    printf("%.6f degrees next to the hot edge\n", now[1][N / 2]);
    free(now);
    free(next);
}
