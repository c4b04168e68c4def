/* Wraps the calls that start a child process, which would inherit the one CPU of a bound thread.
 * The thread gets the whole list for the length of the call, which also works for children that
 * load no preload. */

#include <stdarg.h>

#include "llvm_fork.h"
#include "next.h"
#include "placement.h"
#include "plan.h"
#include "process.h"

/* After vfork we share the parent's memory, and must only make system calls. */
static void note_cpu(int cpu) {
    if (own_tid() == own_placement->tid) journal_put(own_placement->record, RECORD_ASSIGNED, cpu + 1);
}

static bool widen(mask_word *before) {
    if (!own_placement || !mask_get(0, before) || mask_equal(before, plan.all)) return false;
    if (!placement_is_ours(own_placement, before)) {
        journal_flag(HEADER_PASSED_OWN_MASK);
        return false;
    }
    note_cpu(NO_CPU);
    return mask_set(0, plan.all);
}

static void restore(const mask_word *before) {
    mask_set(0, before);
    note_cpu(own_placement->cpu);
}

#define WRAP(type, name, parameters, arguments)              \
    EXPORT type name parameters {                            \
        if (!process_is_ready()) return next.name arguments; \
        MASK(before);                                        \
        bool is_widened = widen(before);                     \
        type result = next.name arguments;                   \
        if (is_widened) restore(before);                     \
        return result;                                       \
    }

typedef char *const words[];
#define SPAWN_PARAMETERS                                                    \
    (pid_t *pid, const char *path, const posix_spawn_file_actions_t *files, \
     const posix_spawnattr_t *attributes, words argv, words envp)

WRAP(int, execve, (const char *path, words argv, words envp), (path, argv, envp))
WRAP(int, execv, (const char *path, words argv), (path, argv))
WRAP(int, execvp, (const char *name, words argv), (name, argv))
WRAP(int, execvpe, (const char *name, words argv, words envp), (name, argv, envp))
WRAP(int, fexecve, (int fd, words argv, words envp), (fd, argv, envp))
WRAP(int, posix_spawn, SPAWN_PARAMETERS, (pid, path, files, attributes, argv, envp))
WRAP(int, posix_spawnp, SPAWN_PARAMETERS, (pid, path, files, attributes, argv, envp))
WRAP(int, system, (const char *command), (command))
WRAP(FILE *, popen, (const char *command, const char *mode), (command, mode))

/* glibc's execl functions reach execve without passing through its wrapper. */
static int exec_list(int (*exec)(const char *, words, words), const char *path, const char *first,
                     va_list rest, bool has_environment) {
    va_list counted;
    size_t count = 1;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, char *)) count++;
    va_end(counted);
    char *argv[count];
    argv[0] = (char *)first;
    for (size_t i = 1; i < count; i++) argv[i] = va_arg(rest, char *);
    return exec(path, argv, has_environment ? va_arg(rest, char **) : environ);
}

#define WRAP_LIST(name, exec, has_environment)                            \
    EXPORT int name(const char *path, const char *first, ...) {           \
        va_list rest;                                                     \
        va_start(rest, first);                                            \
        int result = exec_list(exec, path, first, rest, has_environment); \
        va_end(rest);                                                     \
        return result;                                                    \
    }

WRAP_LIST(execl, execve, false)
WRAP_LIST(execle, execve, true)
WRAP_LIST(execlp, execvpe, false)

/* The child gets its mask from the fork handler in process.c. */
EXPORT pid_t fork(void) {
    process_is_ready();
    llvm_fork_begin();
    pid_t pid = next.fork();
    llvm_fork_end();
    return pid;
}
