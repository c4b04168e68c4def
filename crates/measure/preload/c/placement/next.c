/* Looks up the C library's versions of the functions that the preload wraps. */
#include "next.h"

#include <dlfcn.h>
#include <stddef.h>

struct next next;

/* Before glibc 2.36, RTLD_NEXT finds the oldest version of a symbol, which takes other arguments. */
#if defined(__x86_64__)
#pragma weak dlvsym
#define PREFER(name, version) next.name = (dlvsym ? dlvsym(RTLD_NEXT, #name, version) : NULL) ?: (void *)next.name
#else
#define PREFER(name, version)
#endif

void next_init(void) {
#define X(name) next.name = dlsym(RTLD_NEXT, #name);
    WRAPPED_FUNCTIONS(X)
#undef X
    PREFER(pthread_getaffinity_np, "GLIBC_2.3.4");
    PREFER(pthread_setaffinity_np, "GLIBC_2.3.4");
    PREFER(posix_spawn, "GLIBC_2.15");
    PREFER(posix_spawnp, "GLIBC_2.15");
    /* The program must not find our error in dlerror(). */
    dlerror();
}
