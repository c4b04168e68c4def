/* Prints the CPU features by which a BLAS selects its kernels. */
#include <cpuid.h>
#include <stdio.h>

int main(void)
{
    unsigned a, b, c, d;
    __cpuid(1, a, b, c, d);
    printf("%x %x %x\n", a, c, d);
    __cpuid_count(7, 0, a, b, c, d);
    printf("%x %x %x\n", b, c, d);
    __cpuid_count(0xd, 0, a, b, c, d);
    printf("%x %x\n", a, b);
    return 0;
}
