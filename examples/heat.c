// Heat spreading over a plate, by Jacobi sweeps. docs/tutorial.md cures its three faults: -DBY_ROWS walks
// the grid in the order of memory, -DSWAP keeps two grids and swaps them, and -O3 vectorises the sweep.
#include <eaves.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef N
#define N 2200
#endif
enum { SWEEPS = 100 };

// The plate conducts less where it is hot.
static inline double diffusivity(double degrees) {
    return 0.1 / (1 + 0.01 * degrees) + 0.1 / (1 + 0.0001 * degrees * degrees) + 1 / (273 + degrees);
}

static void sweep(double next[restrict N][N], double now[restrict N][N]) {
#ifdef BY_ROWS
    for (int y = 1; y < N - 1; y++)
        for (int x = 1; x < N - 1; x++) {
#else
    for (int x = 1; x < N - 1; x++)
        for (int y = 1; y < N - 1; y++) {
#endif
            double around = now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1];
            next[y][x] = now[y][x] + (around - 4 * now[y][x]) * diffusivity(now[y][x]);
        }
}

static void copy(double to[restrict N][N], double from[restrict N][N]) {
    for (int y = 0; y < N; y++)
        for (int x = 0; x < N; x++)
            to[y][x] = from[y][x];
}

static void *new_grid(void) {
    void *grid = malloc(sizeof(double[N][N]));
    if (!grid) {
        perror("heat");
        exit(1);
    }
    return grid;
}

int main(void) {
    double(*now)[N] = new_grid();
    for (int y = 0; y < N; y++)
        for (int x = 0; x < N; x++)
            now[y][x] = y == 0 ? 100 : 20;
#ifdef SWAP
    double(*next)[N] = new_grid();
    copy(next, now);
#endif

    eaves_start("solve");
    for (int step = 0; step < SWEEPS; step++) {
#ifdef SWAP
        sweep(next, now);
        double(*old)[N] = now;
        now = next;
        next = old;
#else
        double(*old)[N] = new_grid();
        copy(old, now);
        sweep(now, old);
        free(old);
#endif
    }
    eaves_stop("solve");
    printf("%.6f degrees next to the hot edge\n", now[1][N / 2]);
}
