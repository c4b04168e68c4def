/* Register spills: one loop keeps more sums than there are registers. REPAIRED splits it into loops whose sums fit. */
enum { N = 1024, SUMS = 32, ROUNDS = 100000 };
#ifdef REPAIRED
enum { AT_ONCE = 8 };
#else
enum { AT_ONCE = SUMS };
#endif

/* GCC would otherwise keep integers in vector registers. */
__attribute__((noipa, target("general-regs-only"))) void kernel(long *restrict out, const long *x)
{
    for (int first = 0; first < SUMS; first += AT_ONCE) {
        long sums[AT_ONCE] = {0};
        for (int i = 0; i < N; i++)
#pragma GCC unroll 32
            for (int k = 0; k < AT_ONCE; k++)
                sums[k] += x[i + first + k];
#pragma GCC unroll 32
        for (int k = 0; k < AT_ONCE; k++)
            out[first + k] = sums[k];
    }
}

int main(void)
{
    static long x[N + SUMS], out[SUMS];
    for (int round = 0; round < ROUNDS; round++)
        kernel(out, x);
    return out[0] != 0;
}
