/* A loop that spends its time in short library calls. */
#include <math.h>

int main(void)
{
    double sum = 0;
    for (long i = 0; i < 200000000; i++) sum += sin(i * 2e-8) * exp(-i * 2e-8);
    return sum < 0;
}
