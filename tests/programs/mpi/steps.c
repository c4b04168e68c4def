/* Each rank does 8 × 10⁹ FLOPs, in steps that end at a barrier. */
#include <mpi.h>

enum { N = 1000, ROUNDS = 100000, STEPS = 40 };
double a[N], b[N], c[N];

__attribute__((noipa)) static void multiply(long n) {
    for (long i = 0; i < n; i++) a[i] += b[i] * c[i];
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int step = 0; step < STEPS; step++) {
        for (int round = 0; round < ROUNDS; round++) multiply(N);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
