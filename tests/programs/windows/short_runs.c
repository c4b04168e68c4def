// A tight loop that runs for about a tenth of a millisecond at a time, and has no free register.
// It keeps a value below the stack pointer, as the ABI allows.
#include <stdio.h>
#include <stdlib.h>

enum { TRIPS = 250000 };

__attribute__((noinline)) static double add_up(void) {
    double sum = 0;
    long left = TRIPS, kept = 7, below;
    __asm__ volatile("movq $5, -8(%%rsp)\n"
                     "1: addsd %[one], %[sum]\n"
                     "sub $1, %[left]\n"
                     "jnz 1b\n"
                     "mov -8(%%rsp), %[below]"
                     : [sum] "+x"(sum), [left] "+c"(left), "+a"(kept), [below] "=d"(below)
                     : [one] "x"(1.0));
    return sum + (kept - 7) + (below - 5);
}

int main(int count, char **arguments) {
    double sum = 0;
    for (int run = count > 1 ? atoi(arguments[1]) : 0; run > 0; run--)
        sum += add_up();
    printf("%.0f\n", sum);
}
