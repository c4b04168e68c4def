/* MPI + OpenMP. In the region "work", each thread of rank r does 2 × 1000 × (r + 1) FLOPs.
 * Every thread then reports its mask as "rankR/SIZE@HOST.THREAD CPUS".
 *   hybrid                  ends normally
 *   hybrid wait             then waits for ever
 *   hybrid segv|abort|exit|vanish RANK   that rank fails in this way, while the others wait for it */
#include "../placement/report.h"

#include <eaves.h>
#include <mpi.h>
#include <omp.h>
#include <signal.h>
#include <string.h>

static void fail(const char *how) {
    if (!strcmp(how, "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
    if (!strcmp(how, "exit")) exit(3);
    /* This imitates the kernel or a failing host killing eaves together with the rank. */
    if (!strcmp(how, "vanish")) kill(getppid(), SIGKILL), raise(SIGKILL);
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
}

int main(int argc, char **argv) {
    int provided, rank, size;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    char host[65] = "", name[128];
    gethostname(host, sizeof host - 1);
    snprintf(name, sizeof name, "rank%d/%d@%s.", rank, size, host);

#pragma omp parallel
    {
        volatile double x = 1, factor = 0.5;
        eaves_start("work");
        for (int i = 0; i < 1000 * (rank + 1); i++) x = x * factor + factor;
        eaves_stop("work");
        report(name, omp_get_thread_num());
    }
    /* Only where it is needed: MPICH 4.0 can hang in MPI_Finalize while it closes TCP connections. */
    if (argc > 1) MPI_Barrier(MPI_COMM_WORLD);
    if (argc > 2 && rank == atoi(argv[2])) fail(argv[1]);
    if (argc > 1 && !rank) report("waiting", 0);
    while (argc > 1) pause();
    MPI_Finalize();
    return 0;
}
