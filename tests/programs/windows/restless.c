/* usage: restless ROUNDS
 * Computes while it sleeps, takes signals and faults, forks, execs, loads a library and generates code.
 * Its output is the same in every run. With 0 rounds it runs until the file "stop" exists, and then
 * also says whether its code is as it was. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

extern const char __executable_start[], etext[];
static atomic_long failures, ticks;
static atomic_bool is_done;
static sigjmp_buf after_fault;
static double expected;

#define CHECK(condition) ((condition) || (failures++, printf("failed: %s\n", #condition)))

__attribute__((noipa)) static double work(void)
{
    double grid[512], sum = 0;
    for (int i = 0; i < 512; i++) grid[i] = i % 7;
    for (int step = 0; step < 1000; step++)
        for (int i = 1; i < 511; i++) sum += grid[i] = 0.5 * (grid[i - 1] + grid[i + 1]);
    return sum;
}

static void *sleeper(void *unused)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event;
    while (!is_done) {
        CHECK(nanosleep(&(struct timespec){.tv_nsec = 300000}, 0) == 0);
        CHECK(poll(0, 0, 1) == 0);
        CHECK(epoll_wait(epoll, &event, 1, 1) == 0);
        CHECK(work() == expected);
    }
    return unused;
}

static void on_tick(int signal) { ticks += signal == SIGALRM; }
static void on_fault(int signal) { siglongjmp(after_fault, signal); }

static void run_generated(unsigned char *page, int round)
{
    /* mov eax, round; ret */
    page[0] = 0xb8, memcpy(page + 1, &round, 4), page[5] = 0xc3;
    CHECK(((int (*)(void))page)() == round);
}

static void run_child(char *program, int execs)
{
    int status;
    pid_t child = execs ? vfork() : fork();
    /* The child of vfork works long enough to get a window, in memory that outlives its exec. */
    if (child == 0 && execs && work() + work() + work() + work() > 0) execl(program, program, "child", (char *)0);
    if (child == 0) _exit(work() == expected ? 5 : 1);
    CHECK(waitpid(child, &status, 0) == child && status == 5 << 8);
}

int main(int argc, char **argv)
{
    expected = work();
    if (argc < 2 || !strcmp(argv[1], "child")) return 5;
    size_t code_bytes = etext - __executable_start;
    char *code = memcpy(malloc(code_bytes), __executable_start, code_bytes);
    unsigned char *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    sigset_t alarm;
    pthread_t thread;
    sigemptyset(&alarm), sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, 0);
    pthread_create(&thread, 0, sleeper, 0);
    pthread_sigmask(SIG_UNBLOCK, &alarm, 0);
    signal(SIGALRM, on_tick), signal(SIGSEGV, on_fault);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 3000}, {0, 3000}}, 0);

    int rounds = atoi(argv[1]);
    if (!rounds) puts("ready"), fflush(stdout);
    for (volatile int round = 0; rounds ? round < rounds : access("stop", F_OK); round++) {
        CHECK(work() == expected);
        run_generated(page, round);
        if (round % 7 == 0 && !sigsetjmp(after_fault, 1)) CHECK(*(volatile char *volatile){0} && 0);
        if (round % 20 == 0) run_child(argv[0], round % 40);
        if (round % 30 == 0) {
            void *library = dlopen("libm.so.6", RTLD_NOW);
            CHECK(((double (*)(double))dlsym(library, "cbrt"))(8) == 2);
            dlclose(library);
        }
    }
    is_done = 1;
    pthread_join(thread, 0);
    pthread_sigmask(SIG_BLOCK, 0, &alarm);
    CHECK(ticks > 0 && sigisemptyset(&alarm));
    printf("sum %.17g, %ld failures\n", expected, (long)failures);
    if (!rounds) puts(memcmp(code, __executable_start, code_bytes) ? "changed code" : "same code");
    return 3;
}
