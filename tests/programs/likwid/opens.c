/* Opens a library as interpreters do. If that has LIKWID's markers, it marks 500 additions. */
#include "../count/work.h"

#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = dlopen(argv[argc - 1], RTLD_NOW);
    if (!library)
        return fprintf(stderr, "%s\n", dlerror()), 1;
    int (*start)(const char *) = dlsym(library, "likwid_markerStartRegion");
    int (*stop)(const char *) = dlsym(library, "likwid_markerStopRegion");
    if (start && stop) {
        start("opened");
        add(500);
        stop("opened");
    }
    return 0;
}
