/* The program on which `eaves doctor` tries markers and instrumentation. */
#include "eaves.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    long additions = argc > 1 ? atol(argv[1]) : 0;
    volatile double sum = 0;
    eaves_start("known");
    for (long done = 0; done < additions; done++)
        sum += 1;
    eaves_stop("known");
    return 0;
}
