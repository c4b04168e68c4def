/* usage: scalar matmul|sort|hash ROUNDS
 * Scalar workloads on static arrays, whose addresses are the same under any tool. */
#include <stdlib.h>
#include <string.h>

#ifndef N
#define N 200
#endif

enum { KEYS = 1 << 18 };
double a[N][N], b[N][N], c[N][N];
unsigned long keys[KEYS];

static void matmul(void)
{
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++)
                c[i][j] += a[i][k] * b[k][j];
}

static unsigned long next_random(void)
{
    static unsigned long state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 33;
}

static void sift_down(long at, long end)
{
    unsigned long key = keys[at];
    for (long child; (child = 2 * at + 1) < end; at = child) {
        child += child + 1 < end && keys[child + 1] > keys[child];
        if (keys[child] <= key)
            break;
        keys[at] = keys[child];
    }
    keys[at] = key;
}

static void sort(void)
{
    for (long i = 0; i < KEYS; i++)
        keys[i] = next_random();
    for (long i = KEYS / 2; i-- > 0;)
        sift_down(i, KEYS);
    for (long end = KEYS - 1; end > 0; end--) {
        unsigned long largest = keys[0];
        keys[0] = keys[end];
        keys[end] = largest;
        sift_down(0, end);
    }
}

static void hash(void)
{
    for (long i = 0; i < 8 * KEYS; i++)
        keys[next_random() % (KEYS / 4)]++;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    for (int round = atoi(argv[2]); round > 0; round--)
        (!strcmp(argv[1], "matmul") ? matmul : !strcmp(argv[1], "sort") ? sort : hash)();
}
