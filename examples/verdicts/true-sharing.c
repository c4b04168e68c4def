/* True sharing: two threads draw tickets from one counter. REPAIRED draws 10,000 at a time. */
#ifdef REPAIRED
enum { BATCH = 10000, N = 1000000000 };
#else
enum { BATCH = 1, N = 40000000 };
#endif

_Atomic long next_ticket;

__attribute__((noipa)) void kernel(void)
{
    volatile long ticket;
    for (long i = 0; i < N; i += BATCH) {
        long end = next_ticket += BATCH;
        for (long own = end - BATCH; own < end; own++)
            ticket = own;
    }
    (void)ticket;
}

int main(void)
{
#pragma omp parallel num_threads(2)
    kernel();
}
