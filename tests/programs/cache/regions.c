/* usage: regions OFFSET
 * Small regions after a long sweep. Rows are 128 KiB apart, so a column lies in one set of each
 * cache of small.toml. OFFSET picks the column, in doubles. */
#include <eaves.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { LINE = 8, ROW = 1 << 14, ROWS = 8000, SWEPT = 1 << 22 };

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    volatile double *all = mmap(0, sizeof *all * ROWS * ROW, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise((void *)all, sizeof *all * ROWS * ROW, MADV_NOHUGEPAGE);
    volatile double *column = all + atol(argv[1]), *swept = column + LINE;
    for (int pass = 0; pass < 8; pass++)
        for (long i = 0; i < SWEPT; i += LINE)
            (void)swept[i];

    /* These lines are still in L3, and no longer in L2. */
    eaves_start("reuse");
    for (long line = 0; line < 2000; line++)
        (void)swept[SWEPT - (10000 + 3 * line) * LINE];
    eaves_stop("reuse");

    eaves_start("column");
    for (long row = 0; row < ROWS; row++)
        (void)column[row * ROW];
    eaves_stop("column");

    for (long call = 0; call < 1000; call++) {
        eaves_start("short calls");
        for (long row = 3 * call; row < 3 * call + 3; row++)
            (void)column[row * ROW];
        eaves_stop("short calls");
    }

    /* Twelve lines overflow the 8 ways of L2, and fit the 20 of L3. */
    eaves_start("one set");
    for (int pass = 0; pass < 1000; pass++)
        for (long row = 0; row < 12; row++)
            (void)column[row * ROW];
    eaves_stop("one set");

    eaves_start("written column");
    for (long row = 0; row < ROWS; row++)
        column[row * ROW] = 1;
    eaves_stop("written column");
}
