/* usage: arm threads|forks|once|signals|generated|unknown|resizes
 * For AArch64 with SVE: regions in assembly, whose counts are known. Fails if a result is wrong. */
#define _GNU_SOURCE
#include <eaves.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* N is not a multiple of any SVE vector length above 128 bits. */
enum { N = 1002, INCREMENTS = 5000, SIGNALS = 20, STEPS = 2000 };

/* a[i] += b[i] * c[i], for i below n. */
typedef void kernel(double *a, const double *b, const double *c, long n);
kernel none, scalar, neon, sve;
__asm__(".text; .globl none, scalar, neon, sve\n"
        "none: ret\n"
        /* The loop counts in the register that the engine reserves, and holds values in eaves's scratch registers. */
        "scalar: mov x9, x28; mov x16, x0; mov x17, x1; mov x28, 0\n"
        "1:  ldr d0, [x16, x28, lsl 3]; ldr d1, [x17, x28, lsl 3]; ldr d2, [x2, x28, lsl 3]\n"
        "    fmul d1, d1, d2; fadd d0, d0, d1; str d0, [x16, x28, lsl 3]\n"
        "    add x28, x28, 1; cmp x28, x3; b.ne 1b; mov x28, x9; ret\n"
        "neon: ldr q0, [x0]; ld1 {v1.2d}, [x1], 16; ldr q2, [x2], 16\n"
        "    fmla v0.2d, v1.2d, v2.2d; str q0, [x0], 16; subs x3, x3, 2; b.ne neon; ret\n"
        "sve: mov x18, 0; whilelo p1.d, x18, x3\n"
        "1:  ld1d z0.d, p1/z, [x0, x18, lsl 3]; ld1d z1.d, p1/z, [x1, x18, lsl 3]\n"
        "    ld1d z2.d, p1/z, [x2, x18, lsl 3]; fmla z0.d, p1/m, z1.d, z2.d\n"
        "    st1d z0.d, p1, [x0, x18, lsl 3]; incd x18; whilelo p1.d, x18, x3; b.first 1b; ret\n");

/* This is not inlined, so that all regions have the same instructions around their kernel. */
__attribute__((noipa)) static void triad(const char *name, kernel *run)
{
    double a[N], b[N], c[N];
    for (int i = 0; i < N; i++)
        a[i] = b[i] = c[i] = 3;
    eaves_start(name);
    run(a, b, c, N);
    eaves_stop(name);
    if (strncmp(name, "none", 4) && (a[0] != 12 || a[N - 1] != 12))
        exit(3);
}

static long total;

/* Adds once between each exclusive load and its store, which are in different basic blocks. */
static void increment(void)
{
    for (int i = 0; i < INCREMENTS; i++)
        __asm__ volatile("1: ldaxr x9, %0; add x9, x9, 1; cbnz x9, 2f; nop\n"
                         "2: fadd d0, d0, d0; stlxr w10, x9, %0; cbnz w10, 1b"
                         : "+Q"(total) : : "x9", "x10", "d0");
}

static void *triads(void *unused)
{
    /* A thread's first marker does more than the others. */
    triad("none first", none);
    triad("none", none);
    triad("scalar", scalar);
    triad("neon", neon);
    triad("sve", sve);
    increment();
    return unused;
}

static volatile sig_atomic_t signals;

static void on_timer(int number)
{
    __asm__ volatile("pfalse p1.b; dup z0.d, 0; dup z1.d, 0" : : : "p1", "z0", "z1");
    signals += number != 0;
}

/* Adds up vectors while a timer's handler overwrites them, and prints the additions made. */
static int interrupted(void)
{
    long additions = 0;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    eaves_start("sums");
    while (signals < SIGNALS) {
        long lanes, right, steps = STEPS;
        __asm__ volatile("ptrue p1.d, mul3; dup z0.d, 0; fmov z1.d, 1\n"
                         "1: fadd z0.d, p1/m, z0.d, z1.d; subs %2, %2, 1; b.ne 1b\n"
                         "fcvtzs z0.d, p1/m, z0.d; dup z1.d, %3; cmpeq p2.d, p1/z, z0.d, z1.d\n"
                         "cntp %1, p2, p2.d; cntd %0, mul3"
                         : "=r"(lanes), "=r"(right), "+&r"(steps) : "r"((long)STEPS)
                         : "p1", "p2", "z0", "z1", "cc");
        if (right != lanes)
            return 4;
        additions += lanes * STEPS;
    }
    eaves_stop("sums");
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%ld\n", additions);
    return 0;
}

/* Runs one addition, and then a multiply-add from the same address. */
static void generated(void)
{
    unsigned *code = mmap(0, 8, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const unsigned fadd = 0x1e602800, fmadd = 0x1f400000, ret = 0xd65f03c0;
    eaves_start("generated");
    for (int round = 0; round < 2; round++) {
        code[0] = round ? fmadd : fadd;
        code[1] = ret;
        __builtin___clear_cache((char *)code, (char *)(code + 2));
        ((void (*)(void))code)();
    }
    eaves_stop("generated");
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "";
    char *again[] = {argv[0], "once", NULL};
    if (!strcmp(scenario, "threads")) {
        pthread_t thread;
        pthread_create(&thread, NULL, triads, NULL);
        triads(NULL);
        pthread_join(thread, NULL);
        return total != 2 * INCREMENTS;
    } else if (!strcmp(scenario, "forks")) {
        int forked = 1, spawned = 1;
        triad("neon", neon);
        if (!fork()) {
            triad("scalar", scalar);
            execvp(argv[0], again);
        }
        wait(&forked);
        posix_spawnp(NULL, argv[0], NULL, NULL, again, environ);
        wait(&spawned);
        return forked || spawned;
    } else if (!strcmp(scenario, "once")) {
        triad("sve", sve);
    } else if (!strcmp(scenario, "signals")) {
        return interrupted();
    } else if (!strcmp(scenario, "generated")) {
        generated();
    } else if (!strcmp(scenario, "unknown")) {
        triad("sve", sve);
        eaves_start("mixed");
        __asm__ volatile(".inst 0x6e40fc00" : : : "v0"); /* bfdot */
        eaves_stop("mixed");
    } else if (!strcmp(scenario, "resizes")) {
        prctl(PR_SVE_SET_VL, 16);
    } else {
        return 2;
    }
    return 0;
}
