/* Each thread of a team reports its affinity. This is also built as a library, whose user calls team(). */
#include "report.h"

#include <omp.h>

void team(void) {
#pragma omp parallel
    report("omp", omp_get_thread_num());
}

int main(void) {
    team();
    return 0;
}
