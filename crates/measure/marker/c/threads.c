/* Gives each thread a record as it starts. Built twice: as the preload of dynamic programs, and
 * for static programs that are linked with --wrap=pthread_create. */
#define _GNU_SOURCE
#include "runtime.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

typedef void *routine_function(void *);
typedef int c11_routine_function(void *);
typedef int create_function(pthread_t *, const pthread_attr_t *, routine_function *, void *);

struct launch {
    union {
        routine_function *posix;
        c11_routine_function *c11;
    };
    void *argument;
};

/* Boxes are reused and never freed. A thread's first `free` would make the C library reserve an
 * arena of 64 MiB for it, which counts against `ulimit -v` and `ulimit -l`. */
struct box {
    struct launch launch;
    atomic_bool is_taken;
    struct box *next;
};

static struct box *_Atomic boxes;

static struct box *box(struct launch launch)
{
    struct box *boxed = boxes;
    while (boxed && atomic_exchange(&boxed->is_taken, true))
        boxed = boxed->next;
    if (!boxed && (boxed = malloc(sizeof *boxed))) {
        *boxed = (struct box){.is_taken = true, .next = boxes};
        while (!atomic_compare_exchange_weak(&boxes, &boxed->next, boxed))
            ;
    }
    if (boxed)
        boxed->launch = launch;
    return boxed;
}

static void give_back(struct box *boxed)
{
    if (boxed)
        boxed->is_taken = false;
}

static struct launch begin(struct box *boxed)
{
    struct launch launch = boxed->launch;
    give_back(boxed);
    eaves_load_runtime()->begin_thread();
    return launch;
}

static void *run_posix(void *boxed)
{
    struct launch launch = begin(boxed);
    return launch.posix(launch.argument);
}

static int create(create_function *next, pthread_t *thread, const pthread_attr_t *attributes,
                  routine_function *routine, void *argument)
{
    if (!eaves_load_runtime())
        return next(thread, attributes, routine, argument);
    struct box *launch = box((struct launch){.posix = routine, .argument = argument});
    int error = launch ? next(thread, attributes, run_posix, launch) : EAGAIN;
    if (error)
        give_back(launch);
    return error;
}

/* Set once, so that _exit needs nothing that a signal handler may not call. */
static const struct eaves_runtime *watching;

__attribute__((constructor(101))) static void watch(void)
{
    watching = eaves_load_runtime();
    if (watching)
        watching->watch_threads();
}

#ifdef EAVES_PRELOAD
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, routine_function *routine,
                   void *argument)
{
    create_function *next = (create_function *)dlsym(RTLD_NEXT, "pthread_create");
    return next ? create(next, thread, attributes, routine, argument) : EAGAIN;
}

static int run_c11(void *boxed)
{
    struct launch launch = begin(boxed);
    return launch.c11(launch.argument);
}

/* The C library does not pass these through pthread_create. */
int thrd_create(pthread_t *thread, c11_routine_function *routine, void *argument)
{
    __typeof__(thrd_create) *next = (__typeof__(thrd_create) *)dlsym(RTLD_NEXT, "thrd_create");
    struct box *launch = eaves_load_runtime() ? box((struct launch){.c11 = routine, .argument = argument}) : NULL;
    int error = launch ? next(thread, run_c11, launch) : next(thread, routine, argument);
    if (error)
        give_back(launch);
    return error;
}

__attribute__((destructor)) static void before_exit(void)
{
    if (watching)
        watching->before_exit();
}

/* Shells and forked workers leave this way, which runs no destructor. */
void _exit(int status)
{
    before_exit();
    for (;;)
        syscall(SYS_exit_group, status);
}

void _Exit(int status)
{
    _exit(status);
}
#else
create_function __real_pthread_create;

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          routine_function *routine, void *argument)
{
    return create(__real_pthread_create, thread, attributes, routine, argument);
}
#endif
