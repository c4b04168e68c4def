/* Wraps the creation of threads and the exit of the process, for whichever parts are compiled in.
 *
 * EAVES_PLACEMENT  binds each thread to a CPU; see placement/.
 * EAVES_COUNTING   has the marker run-time count each thread; see counting.h.
 * EAVES_STATIC     builds the counting for libeaves.a, which a static program links with
 *                  --wrap=pthread_create, rather than for LD_PRELOAD.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "export.h"
#include "thread_start.h"

#ifdef EAVES_PLACEMENT
#include "placement/next.h"
#include "placement/process.h"
#include "placement/threads.h"
/* These are valid once threads_prepare has run. */
#define NEXT(name) next.name
#else
#define threads_prepare(routine, caller) ((void)(caller), NULL)
#define threads_created(start, handle, attributes) ((void)(handle), (void)(attributes))
#define threads_abandon(start) (void)0
#define threads_enter(start) (void)0
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#endif

#ifdef EAVES_COUNTING
#include "counting.h"
#else
#define counting_is_on() false
#define counting_take_start() NULL
#define counting_release_start(start) (void)0
#define counting_begin_thread() (void)0
#endif

#ifdef EAVES_STATIC
__typeof__(pthread_create) __real_pthread_create;
#define PTHREAD_CREATE __wrap_pthread_create
#define NEXT_PTHREAD_CREATE __real_pthread_create
#else
#define PTHREAD_CREATE pthread_create
#define NEXT_PTHREAD_CREATE NEXT(pthread_create)
#endif

/* Returns NULL if no part is active, or if there is no memory. It is inlined because placement
 * searches only a few frames of the stack for the library that wants the thread. */
__attribute__((always_inline)) static inline struct thread_start *prepare(void *routine, void *argument,
                                                                          const void *caller)
{
    struct thread_start *start = threads_prepare(routine, caller);
    if (!start && counting_is_on())
        start = counting_take_start();
    if (start) {
        start->routine = routine;
        start->argument = argument;
    }
    return start;
}

/* Runs in the creator after the C library has returned. The new thread may already have released a
 * pooled `start`, so `is_placed` is a copy from before. */
static void finish(struct thread_start *start, bool is_placed, int error, const pthread_t *handle,
                   const pthread_attr_t *attributes)
{
    if (is_placed && error)
        threads_abandon(start);
    else if (is_placed)
        threads_created(start, *handle, attributes);
    else if (error)
        counting_release_start(start);
}

/* Runs in the new thread, before the program's routine. */
static struct thread_start begin(struct thread_start *start)
{
    struct thread_start copy = *start;
    if (!copy.is_placed)
        counting_release_start(start);
    counting_begin_thread();
    if (copy.is_placed)
        threads_enter(start);
    return copy;
}

static void *run_posix(void *data)
{
    struct thread_start start = begin(data);
    return ((void *(*)(void *))start.routine)(start.argument);
}

EXPORT int PTHREAD_CREATE(pthread_t *handle, const pthread_attr_t *attributes, void *(*routine)(void *),
                          void *argument)
{
    struct thread_start *start = prepare(routine, argument, CALLER);
    __typeof__(pthread_create) *create = NEXT_PTHREAD_CREATE;
    if (!start)
        return counting_is_on() || !create ? EAGAIN : create(handle, attributes, routine, argument);
    bool is_placed = start->is_placed;
    int error = create ? create(handle, attributes, run_posix, start) : EAGAIN;
    finish(start, is_placed, error, handle, attributes);
    return error;
}

#ifndef EAVES_STATIC
static int run_c11(void *data)
{
    struct thread_start start = begin(data);
    return ((int (*)(void *))start.routine)(start.argument);
}

/* The C library does not start these threads through pthread_create. */
EXPORT int thrd_create(pthread_t *handle, int (*routine)(void *), void *argument)
{
    struct thread_start *start = prepare(routine, argument, CALLER);
    if (!start)
        return NEXT(thrd_create)(handle, routine, argument);
    bool is_placed = start->is_placed;
    int error = NEXT(thrd_create)(handle, run_c11, start);
    finish(start, is_placed, error, handle, NULL);
    return error;
}

/* Shells and Python's multiprocessing end their children this way, which runs no destructor. */
EXPORT void _exit(int status)
{
#ifdef EAVES_PLACEMENT
    if (process_is_ready())
        process_end();
#endif
#ifdef EAVES_COUNTING
    counting_end_process();
    for (;;)
        syscall(SYS_exit_group, status);
#else
    next._exit(status);
    __builtin_unreachable();
#endif
}

#ifdef EAVES_COUNTING
EXPORT void _Exit(int status)
{
    _exit(status);
}
#endif
#endif
