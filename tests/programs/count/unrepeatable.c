/* usage: unrepeatable resume FILE | unrepeatable timed
 * "resume" works for a second of CPU time and creates FILE, or does only 100 steps if FILE exists.
 * "timed" always works for a second of CPU time, so it does fewer steps when it is slowed down. */
#include <fcntl.h>
#include <string.h>
#include <time.h>

#define LINE 8
#define LINES 1024

static double values[LINES][LINE];

/* Each element has a cache line of its own, and the lines are visited out of order, which makes the
 * loop much slower to simulate than to run. */
static void steps(int count)
{
    for (int step = 0; step < count; step++)
        for (unsigned i = 0; i < LINES; i++) {
            volatile double *value = values[i * 389 % LINES];
            *value = *value * 0.5 + 1;
        }
}

int main(int argc, char **argv)
{
    if (argc > 2 && !strcmp(argv[1], "resume") && open(argv[2], O_CREAT | O_EXCL, 0600) < 0)
        steps(100);
    else
        while (clock() < CLOCKS_PER_SEC)
            steps(1000);
    return 0;
}
