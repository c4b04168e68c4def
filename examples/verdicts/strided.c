/* Strided access: the loop needs one field of each structure, but loads the others with it.
 * REPAIRED uses a structure of arrays. */
enum { N = 1 << 20, FIELDS = 9 };

#ifdef REPAIRED
static double particles[FIELDS][N];
#define MASS(i) particles[0][i]
#else
static double particles[N][FIELDS];
#define MASS(i) particles[i][0]
#endif

__attribute__((noipa)) void kernel(double change)
{
    for (long i = 0; i < N; i++)
        MASS(i) += change;
}

#ifndef ROUNDS
#define ROUNDS 150
#endif

int main(void)
{
    for (int round = 0; round < ROUNDS; round++)
        kernel(1);
    return MASS(0) != ROUNDS;
}
