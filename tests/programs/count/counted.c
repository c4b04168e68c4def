/* usage: counted plain|killed|forks|sealed|crowd|wait
 * For AArch64: loops with a known number of instructions, in regions and on several threads. */
#define _GNU_SOURCE
#include <eaves.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const long MILLION = 1000000;

static void *region(void *millions)
{
    long pairs = (long)millions * MILLION / 2;
    eaves_start("loop");
    __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(pairs) : : "cc");
    eaves_stop("loop");
    return NULL;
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
    region((void *)20);
    if (!strcmp(scenario, "plain")) {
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
