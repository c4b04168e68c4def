/* Spends its time in the C library: in exp(), or with an argument in sched_yield(). */
#include <math.h>
#include <sched.h>

int main(int argc, char **argv)
{
    volatile double sum = 0;
    for (int i = 0; i < 1000000; i++)
        sum += argc > 1 ? sched_yield() : exp(i * 1e-6);
}
