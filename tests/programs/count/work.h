/* Makes exactly this many scalar double-precision additions. */
static inline void add(long additions)
{
    volatile double sum = 0;
    while (additions-- > 0)
        sum += 1;
}
