/* Carries out its arguments in order. Each is a step from the table at the end, such as "start:2".
 * Built with -fopenmp or -DWITH_MPI, it has more of them. */
#include "report.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>
#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef WITH_MPI
#include <mpi.h>
#endif

enum { MOST = 128 };
static pthread_t threads[MOST];
static int started, joined;
static double work_seconds;

static void check(int error) {
    if (error) abort();
}

static void *worker(void *number) {
    report("worker", (long)number);
    spin(work_seconds);
    return NULL;
}

static int c11_worker(void *number) { return worker(number) != NULL; }

static void *idle(void *nothing) { return nothing; }

static void start(const char *count) {
    for (int i = atoi(count); i--; started++)
        check(pthread_create(&threads[started], NULL, worker, (void *)(long)(started + 1)));
}

static void join(const char *unused) {
    while (joined < started) check(pthread_join(threads[joined++], NULL));
}

static void start_c11(const char *unused) {
    thrd_t thread;
    check(thrd_create(&thread, c11_worker, (void *)1) || thrd_join(thread, NULL));
}

static void churn(const char *count) {
    pthread_t thread;
    for (int i = atoi(count); i--;) check(pthread_create(&thread, NULL, idle, NULL) || pthread_join(thread, NULL));
}

static cpu_set_t only(const char *cpu) {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(atoi(cpu), &mask);
    return mask;
}

static void start_on(const char *cpu) {
    cpu_set_t mask = only(cpu);
    pthread_attr_t attributes;
    check(pthread_attr_init(&attributes) || pthread_attr_setaffinity_np(&attributes, sizeof mask, &mask));
    check(pthread_create(&threads[started], &attributes, worker, (void *)(long)(started + 1)));
    started++;
}

static void move_to(const char *cpu) {
    cpu_set_t mask = only(cpu);
    check(sched_setaffinity(0, sizeof mask, &mask));
}

static void visit(const char *cpu) {
    cpu_set_t before;
    check(sched_getaffinity(0, sizeof before, &before));
    move_to(cpu);
    check(sched_setaffinity(0, sizeof before, &before));
}

static void count(const char *unused) {
    cpu_set_t mask;
    check(sched_getaffinity(0, sizeof mask, &mask));
    dprintf(1, "count=%d\n", CPU_COUNT(&mask));
}

static void *counter(void *nothing) {
    count(NULL);
    return nothing;
}

static void count_in_worker(const char *unused) { check(pthread_create(&threads[started++], NULL, counter, NULL)); }

static void say(const char *name) { report(name, 0); }
static void set_work(const char *seconds) { work_seconds = atof(seconds); }
static void work(const char *seconds) { spin(atof(seconds)); }
static void die(const char *unused) { raise(SIGKILL); }

static void touch(const char *mebibytes) {
    size_t bytes = (size_t)atoi(mebibytes) << 20;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    memset(memory, 1, bytes);
}

static void call(const char *library) {
    void *handle = dlopen(library, RTLD_NOW);
    check(!handle);
    ((void (*)(void))dlsym(handle, "team"))();
}

static void *ask_forever(void *nothing) {
    for (cpu_set_t mask;;) sched_getaffinity(0, sizeof mask, &mask);
    return nothing;
}

/* Forks while another thread is inside the preload. A child that hangs dies of the alarm. */
static void fork_often(const char *count) {
    pthread_t asker;
    check(pthread_create(&asker, NULL, ask_forever, NULL));
    for (int i = atoi(count), status; i--; check(wait(&status) < 0 || status))
        if (!fork()) {
            alarm(20);
            churn("1");
            _exit(0);
        }
}

static void lock_memory(const char *unused) { puts(mlockall(MCL_CURRENT) ? "refused" : "locked"); }

static void by_raw_exec(const char *program) {
    syscall(SYS_execve, program, (const char *[]){program, "say:child", NULL}, environ);
}

static void by_fork(const char *unused) {
    if (!fork()) {
        say("fork");
        _exit(0);
    }
    wait(NULL);
}

/* The child carries out the remaining steps. */
static void go_on_in_child(const char *unused) {
    int status;
    if (!fork()) return;
    wait(&status);
    exit(status != 0);
}

static void by_system(const char *command) { check(system(command)); }
static void by_popen(const char *command) { check(pclose(popen(command, "w"))); }
static void by_exec(const char *command) { check(execlp("sh", "sh", "-c", command, NULL)); }

static void by_spawn(const char *command) {
    char *words[] = {"sh", "-c", (char *)command, NULL};
    check(posix_spawnp(NULL, "sh", NULL, NULL, words, environ));
    wait(NULL);
}

static void by_vfork(const char *command) {
    if (!vfork()) _exit(execle("/bin/sh", "sh", "-c", command, NULL, environ));
    wait(NULL);
}

#ifdef _OPENMP
static void team(const char *unused) {
#pragma omp parallel
    report("omp", omp_get_thread_num());
}

static void count_in_team(const char *unused) {
#pragma omp parallel
    count(NULL);
}

static void *lead_team(void *size) {
#pragma omp parallel num_threads((long)size)
    report("led", omp_get_thread_num());
    return NULL;
}

static void team_in_worker(const char *size) {
    check(pthread_create(&threads[started++], NULL, lead_team, (void *)atol(size)));
}

/* LLVM's runtime starts eight helpers for this. */
static void offload(const char *unused) {
#pragma omp target nowait
    {}
#pragma omp taskwait
}
#endif

#ifdef WITH_MPI
static void mpi_init(const char *unused) {
    int provided;
    check(MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided));
}

static void mpi_end(const char *unused) { check(MPI_Finalize()); }
#endif

static const struct {
    const char *name;
    void (*run)(const char *);
} steps[] = {
    {"say", say},       {"start", start},      {"start-on", start_on}, {"c11", start_c11},
    {"join", join},     {"churn", churn},      {"move", move_to},      {"visit", visit},
    {"each", set_work}, {"work", work},        {"touch", touch},       {"call", call},
    {"fork", by_fork},  {"system", by_system}, {"popen", by_popen},    {"spawn", by_spawn},
    {"exec", by_exec},  {"vfork", by_vfork},   {"die", die},           {"child", go_on_in_child},
    {"forks", fork_often}, {"lock", lock_memory}, {"raw-exec", by_raw_exec},
    {"count", count},   {"count-in-worker", count_in_worker},
#ifdef _OPENMP
    {"team", team},     {"offload", offload},   {"led", team_in_worker}, {"count-in-team", count_in_team},
#endif
#ifdef WITH_MPI
    {"mpi", mpi_init},  {"mpi-end", mpi_end},
#endif
};

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        char *value = argv[i], *name = strsep(&value, ":");
        size_t step = 0;
        while (strcmp(steps[step].name, name)) check(++step == sizeof steps / sizeof *steps);
        steps[step].run(value);
    }
    join(NULL);
    return 0;
}
