/* usage: counted plain|killed|forks|sealed|crowd|throng|wait
 *        counted long|late|moves MILLIONS
 * For AArch64: loops with a known number of instructions, in regions and on several threads. */
#define _GNU_SOURCE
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
#include <sys/wait.h>
#include <unistd.h>

static const long MILLION = 1000000;

static void spin(long instructions)
{
    long pairs = instructions / 2;
    __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(pairs) : : "cc");
}

static void *region(void *millions)
{
    eaves_start("loop");
    spin((long)millions * MILLION);
    eaves_stop("loop");
    return NULL;
}

enum { THRONG = 384 };
static pthread_barrier_t all_there;

static void *in_throng(void *unused)
{
    region((void *)1);
    pthread_barrier_wait(&all_there);
    pthread_barrier_wait(&all_there);
    return unused;
}

/* Fails unless the program can still open files of its own while all the threads live. */
static int throng(void)
{
    pthread_t threads[THRONG];
    pthread_barrier_init(&all_there, NULL, THRONG + 1);
    for (int thread = 0; thread < THRONG; thread++)
        pthread_create(&threads[thread], NULL, in_throng, NULL);
    pthread_barrier_wait(&all_there);
    int failed = 0;
    for (int file = 0; file < 450; file++)
        failed |= dup(0) < 0;
    pthread_barrier_wait(&all_there);
    for (int thread = 0; thread < THRONG; thread++)
        pthread_join(threads[thread], NULL);
    return failed;
}

static void move_to(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set))
        exit(1);
}

static void in_thread(long millions)
{
    pthread_t thread;
    pthread_create(&thread, NULL, region, (void *)millions);
    pthread_join(thread, NULL);
}

/* From here on, a read(2) kills the process. */
static void forbid_reads(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}))
        exit(1);
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "plain";
    long millions = argc > 2 ? atol(argv[2]) : 0;
    region((void *)20);
    if (!strcmp(scenario, "long")) {
        eaves_start("long");
        spin(millions * MILLION);
        eaves_stop("long");
        eaves_start("short");
        spin(100);
        eaves_stop("short");
        double seen;
        if (!eaves_read("long", "instructions", &seen))
            printf("%.0f\n", seen);
    } else if (!strcmp(scenario, "late")) {
        /* Says that it is ready, and works once it is told to. */
        puts("ready");
        fflush(stdout);
        getchar();
        region((void *)millions);
        in_thread(millions);
    } else if (!strcmp(scenario, "moves")) {
        move_to(0);
        eaves_start("moves");
        spin(3 * millions * MILLION);
        move_to(1);
        spin(millions * MILLION);
        eaves_stop("moves");
    } else if (!strcmp(scenario, "throng")) {
        return throng();
    } else if (!strcmp(scenario, "plain")) {
        eaves_start_process("all");
        in_thread(60);
        eaves_stop_process("all");
    } else if (!strcmp(scenario, "killed")) {
        raise(SIGKILL);
    } else if (!strcmp(scenario, "forks")) {
        if (!fork()) {
            region((void *)10);
            execlp(argv[0], argv[0], "once", (char *)NULL);
        }
        wait(NULL);
    } else if (!strcmp(scenario, "sealed")) {
        forbid_reads();
        region((void *)20);
        syscall(SYS_exit_group, 0);
    } else if (!strcmp(scenario, "crowd")) {
        for (int thread = 0; thread < 100; thread++)
            in_thread(1);
    } else if (!strcmp(scenario, "wait")) {
        puts(strchr(getenv("EAVES_LEDGER"), ':') + 1);
        fflush(stdout);
        pause();
    }
    return 0;
}
