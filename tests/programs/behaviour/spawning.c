/* Starts threads and programs in ways that fail, and then in ways that work. It writes files into
 * the current directory. */
#include "scenario.h"

#include <elf.h>
#include <linux/sched.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

static char *self;

static void *nothing(void *unused)
{
    return unused;
}

static void spawn_in_every_way(void)
{
    pthread_t thread;
    printf("thread %d\n", pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL));
    printf("system %#x\n", system("exit 7"));
    IN_CHILD(_exit(3));
    signal(SIGUSR1, SIG_DFL);
}

static void refused_clones(void)
{
    static char stack[32768];
    const uint64_t unknown = 1ull << 50, thread = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD;
    const uint64_t kinds[] = {CLONE_VM | CLONE_VFORK, CLONE_VM, thread, 0};
    for (int kind = 0; kind < 4; kind++) {
        struct clone_args args = {.flags = kinds[kind] | unknown};
        args.stack = (uintptr_t)stack;
        args.stack_size = sizeof stack;
        SHOW(syscall(SYS_clone3, &args, sizeof args));
        args.flags = kinds[kind];
        SHOW(syscall(SYS_clone3, &args, 1l << 31));
        args.stack_size = 0;
        SHOW(syscall(SYS_clone3, &args, sizeof args));
        SHOW(syscall(SYS_clone, kinds[kind] | CLONE_NEWNS | CLONE_FS, stack + sizeof stack, 0, 0, 0));
        spawn_in_every_way();
    }
}

static void no_more_processes(void)
{
    struct rlimit before;
    pthread_t thread;
    give_up_root();
    getrlimit(RLIMIT_NPROC, &before);
    setrlimit(RLIMIT_NPROC, &(struct rlimit){0, before.rlim_max});
    pid_t child = vfork();
    if (!child)
        _exit(0);
    SHOW(child);
    if (!(child = fork()))
        _exit(0);
    SHOW(child);
    printf("thread %d\n", pthread_create(&thread, NULL, nothing, NULL));
    setrlimit(RLIMIT_NPROC, &before);
    spawn_in_every_way();
}

static void write_file(const char *name, mode_t mode, const char *text)
{
    unlink(name);
    int file = open(name, O_WRONLY | O_CREAT, mode);
    text ? (void)dprintf(file, "%s", text) : copy_file(self, file);
    close(file);
}

/* Makes a copy of this program with one byte changed. */
static void write_variant(const char *name, off_t offset)
{
    write_file(name, 0755, NULL);
    int file = open(name, O_WRONLY);
    SHOW(pwrite(file, "?", 1, offset));
    close(file);
}

static off_t loader_offset(void)
{
    const Elf64_Phdr *part = (const Elf64_Phdr *)getauxval(AT_PHDR);
    while (part->p_type != PT_INTERP)
        part++;
    return part->p_offset;
}

static void refused_execs(void)
{
    char *arguments[] = {"name", "inherited", NULL};
    write_file("plain", 0644, NULL);
    write_file("plain-script", 0644, "#!/bin/sh\necho ran\n");
    write_file("text", 0755, "echo ran\n");
    write_file("lost", 0755, "#!/nonexistent\n");
    write_file("by-plain", 0755, "#!./plain\n");
    write_file("circle", 0755, "#!./circle\n");
    write_variant("foreign", offsetof(Elf64_Ehdr, e_machine));
    write_variant("no-loader", loader_offset() + 1);
    mkfifo("pipe", 0755);
    const char *names[] = {"missing",  "plain",  "plain-script", "text",      "lost", "by-plain",
                           "circle",   "foreign", "no-loader",   "pipe",      ".",    ""};
    for (size_t index = 0; index < sizeof names / sizeof *names; index++) {
        pid_t child;
        printf("%s: %d, ", names[index], posix_spawn(&child, names[index], NULL, NULL, arguments, environ));
        SHOW(execve(names[index], arguments, environ));
    }
    SHOW(syscall(SYS_execve, 1l, arguments, environ));
    SHOW(syscall(SYS_execve, self, 1l, environ));
    SHOW(syscall(SYS_execve, self, arguments, 1l));
    SHOW(syscall(SYS_execveat, 999, "", arguments, environ, AT_EMPTY_PATH));
    spawn_in_every_way();
}

static int show_inherited(char **argv)
{
    char name[16];
    sigset_t blocked, pending;
    struct rlimit files;
    prctl(PR_GET_NAME, name);
    getrlimit(RLIMIT_NOFILE, &files);
    printf("%s from %s, %lu of %lu files:", name, (char *)getauxval(AT_EXECFN), files.rlim_cur,
           files.rlim_max);
    for (; *argv; argv++)
        printf(" [%s]", *argv);
    for (char **variable = environ; *variable; variable++)
        printf(" %s", *variable);
    for (int file = 3; file < 20; file++)
        if (fcntl(file, F_GETFD) != -1)
            printf(" open %d", file);
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigpending(&pending);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        if (action.sa_handler == SIG_IGN || sigismember(&blocked, number))
            printf(" signal %d: %d%d%d", number, action.sa_handler == SIG_IGN,
                   sigismember(&blocked, number), sigismember(&pending, number));
    }
    return puts("") < 0;
}

static void execs(void)
{
    char *arguments[] = {"name", "inherited", NULL}, *variables[] = {"A=1", "DYNAMORIO_OPTIONS=own", NULL};
    char line[220];
    sigset_t some;
    sigemptyset(&some);
    sigaddset(&some, SIGUSR2);
    sigaddset(&some, SIGTERM);
    sigprocmask(SIG_BLOCK, &some, NULL);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    SHOW(setrlimit(RLIMIT_NOFILE, &(struct rlimit){40, 900}));
    write_file("copy", 0755, NULL);
    snprintf(line, sizeof line, "#!./copy inherited%0180d\n", 0);
    write_file("script", 0755, line);
    write_file("outer", 0755, "#!./script x\n");
    IN_CHILD(raise(SIGUSR2); execve("missing", arguments, NULL); execve("copy", arguments, variables));
    IN_CHILD(execve("./outer", arguments, NULL));
    IN_CHILD(syscall(SYS_execveat, open(".", O_PATH), "script", arguments, variables, 0));
}

static void exhausted_descriptors(void)
{
    set_limit(RLIMIT_NOFILE, 32);
    int last = 0;
    for (int file; (file = dup(0)) != -1;)
        last = file;
    printf("last %d\n", last);
    pthread_t thread;
    printf("thread %d\n", pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL));
    IN_CHILD(*(volatile int *)getauxval(AT_PHDR) = 0);
}

static void *keep_spawning(void *unused)
{
    for (pid_t child;;)
        posix_spawn(&child, "missing", NULL, NULL, (char *[]){"name", NULL}, environ);
    return unused;
}

static void fork_and_exit_during_spawns(void)
{
    pthread_t thread;
    for (int index = 0; index < 2; index++)
        pthread_create(&thread, NULL, keep_spawning, NULL);
    for (int round = 0; round < 30; round++) {
        usleep(1000);
        pid_t child = fork();
        child ? waitpid(child, NULL, 0) : (_exit(0), 0);
    }
}

static void *keep_starting_threads(void *unused)
{
    for (pthread_t thread;;)
        if (!pthread_create(&thread, NULL, nothing, NULL))
            pthread_join(thread, NULL);
    return unused;
}

static void exit_while_threads_start(void)
{
    pthread_t thread;
    for (int index = 0; index < 3; index++)
        pthread_create(&thread, NULL, keep_starting_threads, NULL);
    usleep(10000);
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strncmp(argv[1], "inherited", strlen("inherited")))
        return show_inherited(argv);
    begin();
    self = argv[0];
    set_limit(RLIMIT_CORE, 0);
    refused_clones();
    refused_execs();
    IN_CHILD(execs());
    IN_CHILD(exhausted_descriptors());
    IN_CHILD(fork_and_exit_during_spawns());
    for (int round = 0; round < 10; round++)
        IN_CHILD(exit_while_threads_start());
    IN_CHILD(no_more_processes());
    return 0;
}
