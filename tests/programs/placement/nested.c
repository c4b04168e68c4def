/* Thread j of the team of outer thread i reports as "omp" 10 (i + 1) + j. The teams' sizes come
 * from OMP_NUM_THREADS or, with -DBY_CALL, are two by two. */
#include "report.h"

#include <omp.h>

#ifdef BY_CALL
#define SIZE 2
#else
#define SIZE omp_get_max_threads()
#endif

int main(void) {
#ifdef BY_CALL
    omp_set_max_active_levels(2);
#endif
#pragma omp parallel num_threads(SIZE)
    {
        int outer = omp_get_thread_num();
#pragma omp parallel num_threads(SIZE)
        report("omp", 10 * (outer + 1) + omp_get_thread_num());
    }
    return 0;
}
