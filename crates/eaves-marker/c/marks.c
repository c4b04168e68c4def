/* Markers for eaves's own code, in a library that it loads only where it is being measured. */
#include <eaves.h>

void mark(int is_start, const char *region)
{
    if (is_start)
        eaves_start(region);
    else
        eaves_stop(region);
}
