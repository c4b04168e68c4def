// Reaches one function by paths that are hard to unwind. Each argument picks one.
#include <string.h>

#define STEPS 100000000L

__attribute__((noipa)) static double work(long steps) {
    double value = 1;
    for (long i = 0; i < steps; i++)
        value = value * 0.5 + 1;
    return value;
}

static inline __attribute__((always_inline)) double inlined(long steps) {
    return work(steps) + 1; // @inlined
}

// Its frame is larger than the kernel's copy of a stack, and GCC aligns it through a second register.
__attribute__((noipa)) static double large(int count) {
    volatile double aligned[16000] __attribute__((aligned(64)));
    volatile double varying[count];
    aligned[0] = varying[0] = work(STEPS);
    return aligned[0] + varying[0];
}

__attribute__((noipa)) static double recursive(int depth) {
    volatile double result = depth == 0 ? work(STEPS) : recursive(depth - 1);
    return result;
}

// It moves its stack pointer and uses its frame pointer without telling the unwind table.
void handwritten(long steps);
__asm__(".text; .type handwritten, @function; handwritten: .cfi_startproc; push %rbp; mov $1, %ebp; sub $4096, %rsp\n"
        "1: imul %rbp, %rbp; dec %rdi; jnz 1b; add $4096, %rsp; pop %rbp; ret; .cfi_endproc; .size handwritten, .-handwritten");

__attribute__((noipa)) static double parallel(void) {
    double sum = 0;
#pragma omp parallel num_threads(2) reduction(+ : sum)
    sum += work(STEPS);
    return sum;
}

int main(int count, char **words) {
    volatile double sum = 0;
    if (strcmp(words[1], "shares") == 0) {
        sum += inlined(6 * STEPS); // @three
        sum += work(2 * STEPS);    // @one
    } else if (strcmp(words[1], "hard") == 0) {
        sum += large(count);     // @large
        handwritten(2 * STEPS);  // @handwritten
        sum += parallel();       // @parallel
    } else {
        sum += recursive(5000);
    }
    return 0;
}
