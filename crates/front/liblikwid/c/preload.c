/* The preloaded library that intercepts a program's markers when LD_LIBRARY_PATH cannot replace its
 * LIKWID, because that is found by RPATH or opened by its path. It is loaded into every process of
 * a run, so it defines no symbol that another library might use differently, and loads nothing
 * until a marker is called. */
#define _GNU_SOURCE
#include "likwid.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

typedef void *open_function(const char *, int);

static open_function *next_dlopen(void)
{
    static open_function *next;
    return next ? next : (next = (open_function *)dlsym(RTLD_NEXT, "dlopen"));
}

/* The path of eaves's library for a minor release from '0' to '4'. It is beside this library. */
static void *open_stand_in(char release, int flags)
{
    static const char name[] = "/liblikwid.so.5.x";
    char path[PATH_MAX + sizeof name];
    Dl_info self;
    const char *slash = dladdr(name, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (!slash || slash - self.dli_fname > PATH_MAX)
        return NULL;
    char *end = mempcpy(mempcpy(path, self.dli_fname, (size_t)(slash - self.dli_fname)), name, sizeof name);
    end[-2] = release;
    return next_dlopen()(path, flags);
}

/* The release that a path names, or 0. An unversioned name is resolved through its links. */
static __attribute__((noinline)) char release_of(const char *path)
{
    static const char stem[] = "liblikwid.so";
    if (!path || strncmp(basename(path), stem, sizeof stem - 1))
        return 0;
    /* LIKWID's own commands are Lua scripts, and need the Lua half of their library. */
    if (dlsym(RTLD_DEFAULT, "lua_gettop"))
        return 0;
    char real[PATH_MAX];
    const char *name = basename(strchr(path, '/') && realpath(path, real) ? real : path);
    const char *version = strncmp(name, stem, sizeof stem - 1) ? "" : name + sizeof stem - 1;
    if (!*version || !strcmp(version, ".5"))
        return '2';
    int is_served = !strncmp(version, ".5.", 3) && version[3] >= '0' && version[3] <= '4' &&
                    (!version[4] || version[4] == '.');
    return is_served ? version[3] : 0;
}

static __attribute__((noinline)) void *replacement(const char *path, int flags)
{
    char release = release_of(path);
    return release ? open_stand_in(release, flags) : NULL;
}

__attribute__((visibility("default"))) void *dlopen(const char *path, int flags)
{
    void *library = replacement(path, flags);
    /* This must be a tail call: the C library finds RUNPATH and $ORIGIN from the return address. */
    return library ? library : next_dlopen()(path, flags);
}

#define MARKERS(X)                                                                     \
    X(Init) X(ThreadInit) X(RegisterRegion) X(StartRegion) X(StopRegion) X(ResetRegion) \
    X(GetRegion) X(NextGroup) X(WriteFile) X(Close)
#define POINTER(name) static __typeof__(likwid_marker##name) *to_##name;
MARKERS(POINTER)

/* All markers are resolved at once, so that no lookup is counted in a region. They come from the
 * replacement library that the program has already loaded, or else from the default one. */
static void find_markers(void)
{
    void *library = NULL;
    for (char release = '0'; !library && release <= '4'; release++)
        library = open_stand_in(release, RTLD_NOW | RTLD_NOLOAD);
    if (!library)
        library = open_stand_in('2', RTLD_NOW);
#define FIND(name) to_##name = dlsym(library ? library : RTLD_NEXT, "likwid_marker" #name);
    MARKERS(FIND)
}

#define FORWARD(result, name, parameters, arguments)                \
    result likwid_marker##name parameters                           \
    {                                                               \
        if (__builtin_expect(!to_##name, 0))                        \
            find_markers();                                         \
        return to_##name ? to_##name arguments : (result)(-EFAULT); \
    }
#define PLAIN(name) FORWARD(void, name, (void), ())
#define NAMED(name) FORWARD(int, name, (const char *text), (text))

PLAIN(Init)
PLAIN(ThreadInit)
NAMED(RegisterRegion)
NAMED(StartRegion)
NAMED(StopRegion)
NAMED(ResetRegion)
FORWARD(void, GetRegion, (const char *region, int *length, double *events, double *seconds, int *calls),
        (region, length, events, seconds, calls))
PLAIN(NextGroup)
NAMED(WriteFile)
PLAIN(Close)
