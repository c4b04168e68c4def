/* These programs print what they observe, which must be the same under instrumentation as natively. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Prints a call and its error, if any. */
#define SHOW(call) printf("%s: %s\n", #call, (long)(call) == -1 ? strerror(errno) : "done")

/* Runs a statement in a child process, so that it has no effect on this one. */
#define IN_CHILD(statement)                                                                       \
    do {                                                                                          \
        int status;                                                                               \
        if (!fork()) {                                                                            \
            alarm(60);                                                                            \
            statement;                                                                            \
            _exit(0);                                                                             \
        }                                                                                         \
        wait(&status);                                                                            \
        printf("status %#x\n", status);                                                           \
    } while (0)

/* A hang ends the program rather than the test run. */
static inline void begin(void)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    alarm(120);
}

static inline void set_limit(int resource, rlim_t value)
{
    if (setrlimit(resource, &(struct rlimit){value, value}))
        abort();
}

/* Root is exempt from most limits and permissions. */
static inline void give_up_root(void)
{
    if (geteuid() == 0 && (setgid(65534) || setuid(65534)))
        puts("stays root");
}

static inline void copy_file(const char *from, int to)
{
    char buffer[4096];
    int source = open(from, O_RDONLY);
    for (ssize_t bytes; (bytes = read(source, buffer, sizeof buffer)) > 0;)
        if (write(to, buffer, bytes) != bytes)
            abort();
    close(source);
}
