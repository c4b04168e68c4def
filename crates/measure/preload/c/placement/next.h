/* The functions that we wrap, as the next library in the search order defines them. */
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../export.h"

/* These are declared here because glibc has <threads.h> only since 2.28. Its thrd_t is
 * pthread_t. */
int thrd_create(pthread_t *, int (*)(void *), void *);
int thrd_join(pthread_t, int *);
int thrd_detach(pthread_t);

typedef int main_function(int, char **, char **);
int __libc_start_main(main_function *, int, char **, void *, void *, void *, void *);

#define WRAPPED_FUNCTIONS(X)                                                                    \
    X(__libc_start_main) X(pthread_create) X(pthread_join) X(pthread_detach) X(thrd_create)     \
    X(thrd_join) X(thrd_detach) X(pthread_getaffinity_np) X(pthread_setaffinity_np) X(execve)   \
    X(execv) X(execvp) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen)  \
    X(fork) X(_exit) X(open64) X(pthread_setname_np)

extern struct next {
#define X(name) __typeof__(name) *name;
    WRAPPED_FUNCTIONS(X)
#undef X
} next;

/* Looks up all functions at once, because a later dlsym could wait for a lock that a constructor
 * holds. */
void next_init(void);
