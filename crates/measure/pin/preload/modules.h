/* Which library an address lies in, and what that says about the threads that it starts. */
#pragma once

#include <link.h>
#include <stdbool.h>

enum module_kind {
    /* The user's own code, and every library that we know nothing about. */
    MODULE_PROGRAM,
    MODULE_OPENMP,
    /* Runs one worker per CPU, at times when the program's other workers wait. */
    MODULE_POOL,
    /* Starts threads that mostly sleep. */
    MODULE_HELPER,
    /* Starts threads for whoever calls it. */
    MODULE_WRAPPER,
};

struct module {
    enum module_kind kind;
    const char *name;
    /* Not the executable, nor an interpreter that speaks for the user's script. */
    bool is_library;
    /* Its segments, which also tell it from other modules. */
    const ElfW(Phdr) *segments;
    unsigned segment_count;
    ElfW(Addr) base;
};

struct module module_at(const void *address);
/* The module that wants a thread, seen through wrappers such as std::thread. */
struct module module_starting(const void *routine, const void *caller);
/* Whether its constant data hold this text. */
bool module_mentions(const struct module *module, const char *text);
