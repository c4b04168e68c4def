/* Finds the module (the executable or a shared library) in which an address lies, and what that
 * says about the threads that it starts. */
#pragma once

#include <link.h>
#include <stdbool.h>

enum module_kind {
    /* The user's own code, and every library that we know nothing about. */
    MODULE_PROGRAM,
    MODULE_OPENMP,
    /* A library with one worker per CPU, which run while the program's other workers wait. */
    MODULE_POOL,
    /* A library whose threads mostly sleep. */
    MODULE_HELPER,
    /* A library that starts threads on behalf of its caller. */
    MODULE_WRAPPER,
};

struct module {
    enum module_kind kind;
    const char *name;
    /* False for the executable, and for an interpreter, which acts for the user's script. */
    bool is_library;
    /* The module's segments. Their address also identifies the module. */
    const ElfW(Phdr) *segments;
    unsigned segment_count;
    ElfW(Addr) base;
};

struct module module_at(const void *address);
/* The module that asks for a thread, looking through wrappers such as std::thread. */
struct module module_starting(const void *routine, const void *caller);
/* Whether the module's constant data hold this text. */
bool module_mentions(const struct module *module, const char *text);
