/* Checks the upper halves of the vector registers across a system call that the engine handles. A value must
 * survive, and clean halves must stay marked as clean, because SSE code is several times slower otherwise. */
#include <stdio.h>
#include <sys/syscall.h>

#define CALL_KERNEL "mov %[call], %%eax; xor %%edi, %%edi; syscall;"
#define CLOBBERS "rax", "rcx", "rdx", "rdi", "r11", "xmm15", "memory"

static int stays_clean(void)
{
    enum { UPPER_HALVES = 1 << 2 | 1 << 6 };
    unsigned in_use;
    __asm__ volatile("vzeroupper;" CALL_KERNEL "mov $1, %%ecx; xgetbv; mov %%eax, %0"
                     : "=m"(in_use) : [call] "i"(SYS_brk) : CLOBBERS);
    return !(in_use & UPPER_HALVES);
}

int main(void)
{
    int clean = 0;
    for (int attempt = 0; attempt < 100; attempt++) clean |= stays_clean();
    /* Only the sign bit of the last element is set, which a comparison of numbers would take for zero. */
    double values[4] = {0, 0, 0, -0.0};
    __asm__ volatile("vzeroupper; vmovupd %0, %%ymm15;" CALL_KERNEL "vmovupd %%ymm15, %0"
                     : "+m"(values) : [call] "i"(SYS_brk) : CLOBBERS);
    printf("clean %d, kept %g\n", clean, values[3]);
}
