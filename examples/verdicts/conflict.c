/* Conflict misses: rows of 4 KiB put a whole column into one set of L1. REPAIRED pads each row. */
enum { ROWS = 64, COLUMNS = 512 };
#ifdef REPAIRED
enum { PADDING = 8 };
#else
enum { PADDING = 0 };
#endif

static double a[ROWS][COLUMNS + PADDING], b[COLUMNS][ROWS];

__attribute__((noipa)) void kernel(int column)
{
    for (int row = 0; row < ROWS; row++)
        b[column][row] = 2 * a[row][column];
}

#ifndef ROUNDS
#define ROUNDS 4000
#endif

int main(void)
{
    a[1][1] = 1;
    for (int round = 0; round < ROUNDS; round++)
        for (int column = 0; column < COLUMNS; column++)
            kernel(column);
    return b[1][1] != 2;
}
