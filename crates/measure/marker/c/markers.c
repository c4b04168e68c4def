/* The stub that marked programs link. It also holds eaves.h's functions out of line, for callers
 * that cannot include a C header. */
#define EAVES_API __attribute__((visibility("protected")))
#include "eaves.h"
#include "runtime.h"

#include <sys/auxv.h>

const struct eaves_functions *eaves_functions;
__thread void *eaves_thread;

/* This runs before the program's own constructors, which may mark regions. */
__attribute__((constructor(101))) static void switch_on(void)
{
    const struct eaves_runtime *runtime = eaves_load_runtime();
    if (runtime)
        eaves_functions = runtime->markers();
}

/* Only a static program is closed here. In a dynamic one the preload does it, and this destructor
 * may be running for a mere dlclose. */
__attribute__((destructor(101))) static void close_static_program(void)
{
    const struct eaves_runtime *runtime = eaves_load_runtime();
    if (runtime && !getauxval(AT_BASE))
        runtime->before_exit();
}
