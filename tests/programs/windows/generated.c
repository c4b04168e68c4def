/* Runs two loops from memory that no file backs. In each round, one adds N times and one multiplies 2 N times. */
#include <string.h>
#include <sys/mman.h>

enum { N = 1000000, ROUNDS = 400 };

extern const char loops[], loops_end[];
__asm__(".text\n"
        "loops: pxor %xmm0, %xmm0\n"
        "    mov %rdi, %rax\n"
        "    .p2align 6\n"
        "1:  addsd %xmm0, %xmm0\n"
        "    sub $1, %rax\n"
        "    jnz 1b\n"
        "    .p2align 6\n"
        "2:  mulsd %xmm0, %xmm0\n"
        "    mulsd %xmm0, %xmm0\n"
        "    sub $1, %rdi\n"
        "    jnz 2b\n"
        "    ret\n"
        "loops_end:\n");

int main(void)
{
    void *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, loops, loops_end - loops);
    for (int round = 0; round < ROUNDS; round++) ((void (*)(long))page)(N);
}
