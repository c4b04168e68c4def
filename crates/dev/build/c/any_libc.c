/* Defines, for the preloads, the functions that some releases of glibc link statically into each
 * program and so do not export. */
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(hidden)

typedef void handler(void);
struct stat;

__attribute__((weak, visibility("default"))) int __register_atfork(handler *, handler *, handler *, void *library);

int pthread_atfork(handler *before, handler *in_parent, handler *in_child)
{
    if (__register_atfork)
        return __register_atfork(before, in_parent, in_child, NULL);
    __typeof__(pthread_atfork) *next = (__typeof__(pthread_atfork) *)dlsym(RTLD_NEXT, "pthread_atfork");
    return next ? next(before, in_parent, in_child) : ENOSYS;
}

int fstat(int descriptor, struct stat *file)
{
    return (int)syscall(SYS_fstat, descriptor, file);
}
