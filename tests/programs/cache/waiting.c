/* usage: waiting MICROSECONDS
 * One thread waits that long for the other twice: in a spin loop, and at OpenMP's barrier. */
#include <immintrin.h>
#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static volatile int is_done;
    useconds_t pause = argc > 1 ? (useconds_t)atoi(argv[1]) : 0;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        usleep(pause);
        is_done = 1;
        usleep(pause);
    } else {
        while (!is_done)
            _mm_pause();
    }
}
