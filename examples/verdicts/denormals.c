/* Denormal numbers: a signal fades, and gets stuck at the smallest ones. REPAIRED flushes them to zero. */
#include <pmmintrin.h>

enum { N = 1024, ROUNDS = 1500000 };

__attribute__((noipa)) void kernel(float *signal, float damping)
{
    for (int i = 0; i < N; i++)
        signal[i] = signal[i] / damping;
}

int main(void)
{
    static float signal[N];
#ifdef REPAIRED
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    _MM_SET_DENORMALS_ZERO_MODE(_MM_DENORMALS_ZERO_ON);
#endif
    for (int i = 0; i < N; i++)
        signal[i] = 1;
    for (int round = 0; round < ROUNDS; round++)
        kernel(signal, 1.01f);
}
