/* usage: marked SCENARIO [ARGUMENT]...
 * Ways of using markers, with known numbers of double-precision additions. */
#define _GNU_SOURCE
#include "work.h"

#include <dlfcn.h>
#include <eaves.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

static char **arguments;
static pthread_barrier_t barrier;

static void region(const char *name, long additions)
{
    eaves_start(name);
    add(additions);
    eaves_stop(name);
}

static void in_threads(long count, void *(*routine)(void *))
{
    pthread_t threads[count];
    for (long number = 0; number < count; number++)
        pthread_create(&threads[number], NULL, routine, (void *)number);
    for (long number = 0; number < count; number++)
        pthread_join(threads[number], NULL);
}

static void recurse(int levels)
{
    eaves_start("recursive");
    add(10);
    if (levels > 1)
        recurse(levels - 1);
    eaves_stop("recursive");
}

static void shapes(void)
{
    eaves_register("never started");
    eaves_start("outer");
    add(100);
    region("inner", 20);
    region("inner", 20);
    eaves_start("overlapping");
    add(3);
    eaves_stop("outer");
    add(4000);
    eaves_stop("overlapping");
    recurse(5);
    region("warmed", 999);
    eaves_reset("warmed");
    region("warmed", 7);
    eaves_start("reset while open");
    add(999);
    eaves_reset("reset while open");
    add(8);
    eaves_stop("reset while open");
    region("empty", 0);

    char buffer[] = "buffer 1";
    region(buffer, 1);
    buffer[7] = '2';
    region(buffer, 2);
    region("buffer 1", 1);
}

static void reading(void)
{
    const char *asked[][2] = {{"solve", "calls"},  {"solve", "flops_dp"}, {"solve", "seconds"},
                              {"solve", "cycles"}, {"other", "calls"}};
    region("solve", 300);
    eaves_start("solve");
    usleep(20000);
    eaves_stop("solve");
    for (size_t i = 0; i < sizeof asked / sizeof *asked; i++) {
        double value = 0;
        int result = eaves_read(asked[i][0], asked[i][1], &value);
        printf("%d %.9g\n", result, value);
    }
}

static void names(void)
{
    for (long index = 0; arguments[index]; index++)
        region(arguments[index], index + 1);
}

static void many_regions(void)
{
    for (long index = 0; index < 2 * atol(arguments[0]); index++) {
        char name[32];
        snprintf(name, sizeof name, "region %ld", index % atol(arguments[0]));
        region(name, 1);
    }
}

static void *race(void *number)
{
    for (long call = 0; call <= (long)number; call++)
        region("shared", 1000);
    return NULL;
}

static void many_threads(void)
{
    add(12345);
    in_threads(atol(arguments[0]), race);
}

static void *pool_worker(void *unused)
{
    add(5); /* before the region */
    pthread_barrier_wait(&barrier);
    for (int call = 0; call < 2; call++) {
        pthread_barrier_wait(&barrier);
        add(20000);
        pthread_barrier_wait(&barrier);
    }
    pthread_barrier_wait(&barrier);
    add(5); /* after it */
    return unused;
}

static void *visitor(void *unused)
{
    add(300);
    return unused;
}

/* Makes two calls. Each adds once here, 20,000 times in a waiting worker, and 300 in a short-lived thread. */
static void process_wide(void)
{
    pthread_t worker;
    in_threads(1, visitor);
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&worker, NULL, pool_worker, NULL);
    pthread_barrier_wait(&barrier);
    for (int call = 0; call < 2; call++) {
        eaves_start_process("all");
        pthread_barrier_wait(&barrier);
        add(1);
        in_threads(1, visitor);
        pthread_barrier_wait(&barrier);
        eaves_stop_process("all");
    }
    pthread_barrier_wait(&barrier);
    pthread_join(worker, NULL);
    double flops;
    eaves_read("all", "flops_dp", &flops);
    printf("%g\n", flops);
}

static void *busy(void *unused)
{
    struct timespec used;
    do {
        add(100000);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    } while (used.tv_nsec < 50000000);
    return unused;
}

static void *busy_in_a_region(void *unused)
{
    eaves_start("worker");
    busy(NULL);
    eaves_stop("worker");
    return unused;
}

static void delegating(void)
{
    in_threads(1, busy);
    region("serial", 100000);
    eaves_start("delegates");
    in_threads(1, busy);
    eaves_stop("delegates");
    eaves_start("supervises");
    in_threads(1, busy_in_a_region);
    eaves_stop("supervises");
}

static void on_timer(union sigval unused)
{
    busy(unused.sival_ptr);
    pthread_barrier_wait(&barrier);
}

static int busy_c11(void *unused)
{
    return busy(unused) != NULL;
}

/* Spends 50 ms of CPU time in a C11 thread, and as much in one that the C library starts by itself. */
static void other_threads(void)
{
    thrd_t thread;
    eaves_start_process("c11");
    thrd_create(&thread, busy_c11, NULL);
    thrd_join(thread, NULL);
    eaves_stop_process("c11");

    timer_t timer;
    pthread_barrier_init(&barrier, NULL, 2);
    eaves_start_process("timer");
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL);
    pthread_barrier_wait(&barrier);
    eaves_stop_process("timer");
}

static void taking_turns(void)
{
    for (int turn = 0; turn < 2; turn++)
        in_threads(1, busy_in_a_region);
}

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void *many_turns(void *unused)
{
    pthread_barrier_wait(&barrier);
    for (int call = 0; call < 20000; call++) {
        pthread_mutex_lock(&turn);
        region("locked", 100);
        pthread_mutex_unlock(&turn);
    }
    pthread_barrier_wait(&barrier);
    return unused;
}

/* Both threads are in "together" for 20 ms, while one of them is in "enclosing" too. */
static void *side_by_side(void *number)
{
    if (number)
        eaves_start("enclosing");
    pthread_barrier_wait(&barrier);
    eaves_start("together");
    pthread_barrier_wait(&barrier);
    usleep(20000);
    pthread_barrier_wait(&barrier);
    eaves_stop("together");
    pthread_barrier_wait(&barrier);
    if (number)
        eaves_stop("enclosing");
    return NULL;
}

static void overlapping(void)
{
    pthread_barrier_init(&barrier, NULL, 4);
    in_threads(4, many_turns);
    pthread_barrier_init(&barrier, NULL, 2);
    in_threads(2, side_by_side);
    for (int child = 0; child < 3; child++) {
        if (!fork()) {
            eaves_start_process("children");
            region("forked", 1000);
            eaves_stop_process("children");
            exit(0);
        }
        wait(NULL);
    }
}

static void *one_region(void *unused)
{
    region("thread", 1);
    return unused;
}

/* Prints the address space that it takes, in KiB, after four threads with small stacks. */
static void address_space(void)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    pthread_setattr_default_np(&small);
    in_threads(4, one_region);
    long pages = 0;
    if (fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages) == 1)
        printf("%ld\n", pages * (getpagesize() / 1024));
}

static void raw_fork(void)
{
    region("both", 1);
    if (!syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) {
        region("both", 20);
        syscall(SYS_exit_group, 0);
    }
    wait(NULL);
}

static void children(void)
{
    region("family", 1);
    eaves_start("around");
    if (!fork()) {
        region("family", 20);
        execl("/proc/self/exe", "marked", "names", "first", "second", "family", (char *)NULL);
    }
    wait(NULL);
    eaves_stop("around");
    region("family", 1);
}

static void plugin(void)
{
    for (int load = 0; load < 2; load++) {
        void *library = dlopen(arguments[0], RTLD_NOW | RTLD_LOCAL);
        eaves_start("host");
        region("both", 1);
        ((void (*)(void))dlsym(library, "work_in_plugin"))();
        eaves_stop("host");
        dlclose(library);
    }
}

static void migrating(void)
{
    eaves_start("hops");
    for (int hop = 1; hop <= 10; hop++) {
        cpu_set_t cpu;
        CPU_ZERO(&cpu);
        CPU_SET(atoi(arguments[hop % 2]), &cpu);
        sched_setaffinity(0, sizeof cpu, &cpu);
    }
    eaves_stop("hops");
    region("stays", 10);
}

static void ending(void)
{
    const char *how = arguments[0];
    region("done", 600);
    eaves_start("open");
    if (!strcmp(how, "crash"))
        *(volatile int *)8 = 0;
    if (!strcmp(how, "kill"))
        raise(SIGKILL);
    if (!strcmp(how, "_exit"))
        _exit(5);
    if (!strcmp(how, "wait")) {
        printf("%s\n", getenv("EAVES_LEDGER"));
        fflush(stdout);
        sleep(60);
    }
    exit(43);
}

static void mistakes(void)
{
    static char endless[5000];
    memset(endless, 'x', sizeof endless - 1);
    for (int time = 0; time < 3; time++)
        eaves_stop("unstarted");
    region(NULL, 1);
    region(endless, 1);
    region("fine", 2);
}

static void missed_stop(void)
{
    region("lost", 1);
    eaves_start("lost");
    region("lost", 1);
}

/* Calls one region until it is killed from outside, at no particular instruction. */
static void endless(void)
{
    region("spin", 10);
    printf("%d\n", getpid());
    fflush(stdout);
    for (;;)
        region("spin", 10);
}

static volatile sig_atomic_t handled;

static void mark_in_handler(int number)
{
    region("handler", number * 0);
    handled++;
}

static void interrupted(void)
{
    long calls = 0;
    signal(SIGALRM, mark_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (; handled < 200; calls++)
        region("main", 0);
    signal(SIGALRM, SIG_IGN);
    printf("%ld %d\n", calls, (int)handled);
}

/* From here on, any system call but the exit kills the process. */
static void without_system_calls(void)
{
    struct sock_filter only_exit[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
    };
    region("hot", 1);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, only_exit}))
        exit(1);
    for (int call = 0; call < 1000; call++)
        region("hot", 1);
    syscall(SYS_exit_group, 0);
}

/* Overwrites the start of the memory that it shares with eaves. */
static void wild_write(void)
{
    char line[512], *start;
    FILE *maps = fopen("/proc/self/maps", "r");
    region("done", 1);
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "eaves-shared-counts") && sscanf(line, "%p", (void **)&start) == 1)
            memset(start, 0xab, 1024);
    syscall(SYS_exit_group, 0);
}

int main(int argc, char **argv)
{
#define SCENARIO(name) {#name, name}
    const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(shapes),       SCENARIO(reading),      SCENARIO(names),      SCENARIO(many_regions),
        SCENARIO(many_threads), SCENARIO(process_wide), SCENARIO(delegating), SCENARIO(children),
        SCENARIO(plugin),       SCENARIO(migrating),    SCENARIO(ending),     SCENARIO(mistakes),
        SCENARIO(endless),      SCENARIO(interrupted),  SCENARIO(wild_write), SCENARIO(without_system_calls),
        SCENARIO(other_threads), SCENARIO(taking_turns), SCENARIO(raw_fork),  SCENARIO(missed_stop),
        SCENARIO(overlapping),  SCENARIO(address_space),
    };
    arguments = argv + 2;
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (!strcmp(argv[1], scenarios[i].name))
            return scenarios[i].run(), 0;
    return 2;
}
