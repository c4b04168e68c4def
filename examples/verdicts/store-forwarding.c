/* Failed store forwarding: a word is written in bytes and read whole. REPAIRED builds it in a register. */
#include <stdint.h>

#ifdef REPAIRED
enum { N = 600000000 };
#else
enum { N = 100000000 };
#endif

union pixel {
    uint8_t channels[4];
    uint32_t word;
};

__attribute__((noipa)) uint32_t kernel(volatile union pixel *pixel)
{
    uint32_t sum = 0;
    for (long i = 0; i < N; i++) {
#ifdef REPAIRED
        pixel->word = (uint8_t)i | (uint8_t)(i >> 3) << 8;
#else
        pixel->channels[0] = i;
        pixel->channels[1] = i >> 3;
#endif
        sum += pixel->word;
    }
    return sum;
}

int main(void)
{
    static union pixel pixel;
    return kernel(&pixel) == 1;
}
