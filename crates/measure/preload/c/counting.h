/* The counting part of the preload: it tells the marker run-time when a thread starts and when the
 * process ends.
 *
 * It is a header of static functions for wrappers.c alone, because libeaves.a holds it too and must
 * not add symbols to the programs that link it. */
#pragma once

#include <stdatomic.h>
#include <stdlib.h>

#include "runtime.h"
#include "thread_start.h"

/* Entries are reused and never freed. A thread's first `free` would make the C library reserve an
 * arena of 64 MiB for it, which counts against `ulimit -v` and `ulimit -l`. */
static struct pooled_start {
    struct thread_start start;
    atomic_bool is_taken;
    struct pooled_start *next;
} *_Atomic start_pool;

/* It is set once, so that _exit needs no call that is unsafe in a signal handler. */
static const struct eaves_runtime *loaded_runtime;

static inline bool counting_is_on(void)
{
    return eaves_load_runtime();
}

/* Returns NULL if there is no memory. */
static inline struct thread_start *counting_take_start(void)
{
    struct pooled_start *entry = start_pool;
    while (entry && atomic_exchange(&entry->is_taken, true))
        entry = entry->next;
    if (!entry && (entry = malloc(sizeof *entry))) {
        *entry = (struct pooled_start){.is_taken = true, .next = start_pool};
        while (!atomic_compare_exchange_weak(&start_pool, &entry->next, entry))
            ;
    }
    return (struct thread_start *)entry;
}

static inline void counting_release_start(struct thread_start *start)
{
    ((struct pooled_start *)start)->is_taken = false;
}

static inline void counting_begin_thread(void)
{
    const struct eaves_runtime *runtime = eaves_load_runtime();
    if (runtime)
        runtime->begin_thread();
}

__attribute__((constructor(101))) static void counting_begin_process(void)
{
    loaded_runtime = eaves_load_runtime();
    if (loaded_runtime)
        loaded_runtime->watch_threads();
}

/* In a static program, the destructor in markers.c does this. */
#ifndef EAVES_STATIC
__attribute__((destructor(101))) static void counting_end_process(void)
{
    if (loaded_runtime)
        loaded_runtime->before_exit();
}
#endif
