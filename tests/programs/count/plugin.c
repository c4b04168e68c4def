/* A shared library with a marker library of its own. */
#include "work.h"

#include <eaves.h>

void work_in_plugin(void)
{
    eaves_start("both");
    add(500);
    eaves_stop("both");
}
