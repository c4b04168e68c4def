/* usage: unmarked SCENARIO
 * Programs with no markers and a known number of double-precision additions. */
#define _GNU_SOURCE
#include "work.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *add_in_thread(void *additions)
{
    add((long)additions);
    return NULL;
}

/* Adds 1,000 times here, 2,000 and 3,000 in threads, 4,000 in a child, and 500 after each of two execs. */
static int family(char *self)
{
    pthread_t thread;
    char *again[] = {self, "500", NULL};
    pid_t spawned;
    add(1000);
    for (long additions = 2000; additions <= 3000; additions += 1000) {
        pthread_create(&thread, NULL, add_in_thread, (void *)additions);
        pthread_join(thread, NULL);
    }
    if (!fork()) {
        add(4000);
        _exit(0);
    }
    wait(NULL);
    posix_spawn(&spawned, self, NULL, NULL, again, environ);
    wait(NULL);
    return execv(self, again);
}

#ifdef __x86_64__
/* Calls one addsd 100 times, rewrites it in place as an addpd, and calls that 100 times: 300 FLOPs. */
static int generated(void)
{
    unsigned char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, "\xf2\x0f\x58\xc0\xc3", 5);
    for (int call = 0; call < 200; call++) {
        if (call == 100)
            code[0] = 0x66;
        ((void (*)(void))code)();
    }
    return 0;
}
#endif

static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Causes at least 0.1 s of CPU time, 1,000 page faults and 20 sleeps. */
static void *use_the_kernel(void *unused)
{
    long page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 1000 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, 1000 * page, MADV_NOHUGEPAGE);
    for (int i = 0; i < 1000; i++)
        pages[i * page] = 1;
    for (int i = 0; i < 20; i++)
        usleep(1000);
    while (cpu_seconds() < 0.1)
        ;
    return unused;
}

static void use_the_kernel_at_the_end(void *unused)
{
    use_the_kernel(unused);
}

static void *leave_it_to_a_destructor(void *unused)
{
    static pthread_key_t key;
    pthread_key_create(&key, use_the_kernel_at_the_end);
    pthread_setspecific(key, &key);
    return unused;
}

/* With SIGCHLD ignored, the child's resource usage is not added to its parent's. */
static int unwaited(void)
{
    signal(SIGCHLD, SIG_IGN);
    if (!fork())
        exit(use_the_kernel(NULL) != NULL);
    wait(NULL);
    return 0;
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "";
    pthread_t thread;
    if (!strcmp(scenario, "family"))
        return family(argv[0]);
    if (!strcmp(scenario, "kernel"))
        return pthread_create(&thread, NULL, use_the_kernel, NULL) || pthread_join(thread, NULL);
    if (!strcmp(scenario, "destructor"))
        return pthread_create(&thread, NULL, leave_it_to_a_destructor, NULL) || pthread_join(thread, NULL);
    if (!strcmp(scenario, "unwaited"))
        return unwaited();
    if (!strcmp(scenario, "popen")) {
        FILE *pipe = popen("echo x", "r");
        return sysconf(_SC_OPEN_MAX) < 256 || !pipe || getc(pipe) != 'x' || pclose(pipe);
    }
    if (!strcmp(scenario, "fexecve"))
        return fexecve(open(argv[0], O_RDONLY), (char *[]){argv[0], "500", NULL}, environ);
    if (!strcmp(scenario, "closes")) {
        int high = fcntl(0, F_DUPFD, 200);
        return syscall(436 /* close_range */, 3, ~0U, 0) == 0 && fcntl(high, F_GETFD) != -1;
    }
    if (!strcmp(scenario, "killed")) {
        add(7000);
        raise(SIGKILL);
    }
#ifdef __x86_64__
    if (!strcmp(scenario, "generated"))
        return generated();
    if (!strcmp(scenario, "undecodable"))
        __asm__ volatile(".byte 0x0f, 0x04"); /* assigned to no instruction */
#endif
    add(atol(scenario));
    return 0;
}
