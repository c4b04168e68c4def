/* A preload that makes MISHAP happen to the drafts in the directory MISHAP_IN. A number is a signal
   that comes in the middle of the first write. "quota" fails the close, as NFS does. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_chosen(int descriptor) {
    char link[32], path[4096] = "";
    int before = errno;
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    int is_named = readlink(link, path, sizeof path - 1) > 0;
    errno = before;
    return is_named && strstr(path, getenv("MISHAP_IN"));
}

ssize_t write(int descriptor, const void *bytes, size_t count) {
    static int has_come;
    int number = atoi(getenv("MISHAP"));
    if (!number || has_come || count < 2 || !is_chosen(descriptor))
        return syscall(SYS_write, descriptor, bytes, count);
    has_come = 1;
    ssize_t half = syscall(SYS_write, descriptor, bytes, count / 2);
    kill(getpid(), number);
    return half;
}

int close(int descriptor) {
    int fails = !strcmp(getenv("MISHAP"), "quota") && is_chosen(descriptor);
    int result = syscall(SYS_close, descriptor);
    if (fails) errno = EDQUOT;
    return fails ? -1 : result;
}
