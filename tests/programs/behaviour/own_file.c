/* Opens its own executable through /proc in every way. It writes files into the current directory. */
#include "scenario.h"

#include <linux/openat2.h>
#include <sys/statfs.h>

static struct stat own;

static void show_file(const char *how, int result, const struct stat *found)
{
    printf(" %s: %s,", how, result ? strerror(errno) : found->st_ino == own.st_ino ? "own" : "other");
}

static void show_opened(const char *how, int file)
{
    struct stat found;
    show_file(how, file == -1 ? -1 : fstat(file, &found), &found);
    close(file);
}

static void show_link(int dir, const char *path, size_t room)
{
    char target[4096] = "untouched";
    ssize_t length = readlinkat(dir, path, target, room);
    printf(" link: %zd %s,", length, target);
}

static void probe(int dir, const char *path)
{
    struct stat found;
    struct statx extended = {0};
    show_opened("openat", openat(dir, path, O_RDONLY));
    show_opened("O_PATH", openat(dir, path, O_PATH));
    show_opened("O_NOFOLLOW", openat(dir, path, O_RDONLY | O_NOFOLLOW));
    show_opened("openat2", syscall(SYS_openat2, dir, path, &(struct open_how){0}, sizeof(struct open_how)));
    show_file("fstatat", fstatat(dir, path, &found, 0), &found);
    show_file("lstat", fstatat(dir, path, &found, AT_SYMLINK_NOFOLLOW), &found);
    statx(dir, path, 0, STATX_SIZE, &extended);
    printf(" statx: %d,", extended.stx_size == (uint64_t)own.st_size);
#ifdef SYS_open
    if (dir == AT_FDCWD) {
        show_opened("open", syscall(SYS_open, path, O_RDONLY));
        show_file("stat", syscall(SYS_stat, path, &found), &found);
    }
#endif
    show_link(dir, path, 4095);
    show_link(dir, path, 3);
    puts("");
}

static void probe_formatted(const char *format, int id)
{
    char path[64];
    snprintf(path, sizeof path, format, id);
    probe(AT_FDCWD, path);
}

static void *probe_in_thread(void *unused)
{
    probe(AT_FDCWD, "/proc/thread-self/exe");
    probe_formatted("/proc/self/task/%d/exe", gettid());
    probe_formatted("/proc/%d/exe", gettid());
    return unused;
}

/* Runs a copy that has no name. */
static void run_from_memory(void)
{
    int file = memfd_create("copy", MFD_CLOEXEC);
    copy_file("/proc/self/exe", file);
    fexecve(file, (char *[]){"nameless", "twice", NULL}, environ);
}

int main(int argc, char **argv)
{
    begin();
    if (argc > 1) {
        stat("/proc/self/exe", &own);
        printf("%s has %ld bytes,", argv[0], own.st_size);
        show_link(AT_FDCWD, "/proc/self/exe", 4095);
        puts("");
        return strcmp(argv[1], "twice") ? 0 : execl("/proc/self/exe", "again", "once", NULL);
    }
    pthread_t thread;
    char *once[] = {"/proc/self/exe", "once", NULL};
    stat(argv[0], &own);
    probe(AT_FDCWD, "/proc/self/exe");
    probe(AT_FDCWD, "/proc//self/./fd/../exe");
    probe(open("/proc/self", O_PATH), "exe");
    probe_formatted("/proc/%d/exe", getpid());
    IN_CHILD(probe_formatted("/proc/%d/exe", getppid()));
    pthread_create(&thread, NULL, probe_in_thread, NULL);
    pthread_join(thread, NULL);
    unlink("alias");
    SHOW(symlink("/proc/self/exe", "alias"));
    probe(AT_FDCWD, "alias");
    show_link(open("/proc/self/exe", O_PATH | O_NOFOLLOW), "", 4095);
    SHOW(open("/proc/self/exe", O_WRONLY));
    IN_CHILD(execv("/proc/thread-self/exe", once));
    IN_CHILD(execv("alias", once));
    IN_CHILD(syscall(SYS_execveat, open("/proc/self", O_PATH), "exe", once, environ, 0));
    IN_CHILD(fexecve(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), once, environ));
    IN_CHILD(run_from_memory());
    /* Another program looks at this one, as a crash handler's debugger does. */
    return system("readlink /proc/$PPID/exe; wc -c </proc/$PPID/exe");
}
