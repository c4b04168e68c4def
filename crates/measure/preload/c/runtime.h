/* The interface between the marker run-time and the stub that loads it. Programs keep the stub that
 * they were linked with, so these structs may only grow at the end. The run-time's side is in
 * crates/inject/runtime/src/abi.rs and context.rs. */
#ifndef EAVES_RUNTIME_H
#define EAVES_RUNTIME_H

#include <pthread.h>
#include <time.h>

struct eaves_functions;

/* The run-time has no C library, so it borrows these from the program's. */
struct eaves_host {
    size_t size;
    const char *shared_counts;
    const void *random; /* AT_RANDOM, which is new with every exec */
    int (*clock_gettime)(clockid_t, struct timespec *);
    int (*key_create)(pthread_key_t *, void (*)(void *));
    void *(*getspecific)(pthread_key_t);
    int (*setspecific)(pthread_key_t, const void *);
};

struct eaves_runtime {
    const struct eaves_functions *(*markers)(void); /* returns NULL without -m */
    void (*after_fork)(void);
    void (*before_exit)(void);
    void (*watch_threads)(void); /* promises that every new thread will call begin_thread */
    void (*begin_thread)(void);
};

/* Loads the run-time on the first call. Returns NULL if the program is not run by eaves. */
__attribute__((visibility("hidden"))) const struct eaves_runtime *eaves_load_runtime(void);

#endif
