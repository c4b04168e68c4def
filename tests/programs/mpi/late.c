/* Rank 1 waits for rank 0, which works for a second of CPU time. */
#include <mpi.h>
#include <time.h>

int main(int argc, char **argv) {
    int rank, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (clock_t start = clock(); rank == 0 && clock() < start + CLOCKS_PER_SEC;)
        for (volatile int i = 0; i < 1000000; i++) {}
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
