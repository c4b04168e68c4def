/* Receives signals that arrived while they were blocked, through every interface for that. */
#include "scenario.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

static sigset_t wanted, none;
static volatile sig_atomic_t handled;

static void count(int number)
{
    handled++;
}

static void show_pending(void)
{
    sigset_t pending;
    sigpending(&pending);
    printf("pending %d %d\n", sigismember(&pending, SIGUSR1), sigismember(&pending, SIGRTMIN));
}

static void take_all(void)
{
    siginfo_t signal;
    show_pending();
    while (sigtimedwait(&wanted, &signal, &(struct timespec){0}) > 0)
        printf("took %d with %d\n", signal.si_signo, signal.si_code == SI_QUEUE ? signal.si_int : 0);
    show_pending();
}

static void send_some(void)
{
    raise(SIGUSR1);
    for (int value = 1; value <= 3; value++)
        sigqueue(getpid(), SIGRTMIN, (union sigval){value});
}

static void *take_in_thread(void *unused)
{
    int number;
    sigwait(&wanted, &number);
    printf("the thread took %d\n", number);
    return unused;
}

static void send_before_the_thread_waits(void)
{
    pthread_t thread;
    kill(getpid(), SIGUSR1);
    pthread_create(&thread, NULL, take_in_thread, NULL);
    pthread_join(thread, NULL);
}

static void read_from_descriptor(void)
{
    struct signalfd_siginfo signals[8];
    struct pollfd file = {signalfd(-1, &wanted, SFD_NONBLOCK), POLLIN};
    send_some();
    printf("ready %d\n", poll(&file, 1, 0));
    printf("read %zd\n", read(file.fd, signals, sizeof signals));
}

static void unblock_while_waiting(void)
{
    struct epoll_event event;
    signal(SIGUSR1, count);
    raise(SIGUSR1);
    SHOW(sigsuspend(&none));
    raise(SIGUSR1);
    SHOW(ppoll(NULL, 0, &(struct timespec){60}, &none));
    raise(SIGUSR1);
    SHOW(epoll_pwait(epoll_create(1), &event, 1, 60000, &none));
    raise(SIGUSR1);
    printf("handled %d, ", handled);
    sigprocmask(SIG_SETMASK, &none, NULL);
    printf("then %d\n", handled);
}

/* Neither a blocked nor an ignored signal interrupts a call, and SIGCHLD is ignored by default. */
static void wait_through(void)
{
    int ends[2];
    signal(SIGHUP, SIG_IGN);
    SHOW(pipe(ends));
    if (!fork()) {
        for (const int *number = (int[]){SIGUSR1, SIGHUP, SIGCHLD, 0}; *number; number++) {
            usleep(20000);
            kill(getppid(), *number);
        }
        usleep(20000);
        _exit(0);
    }
    close(ends[1]);
    SHOW(poll(&(struct pollfd){ends[0], POLLIN}, 1, -1));
}

static void write_to_closed_pipe(void)
{
    int ends[2];
    sigaddset(&wanted, SIGPIPE);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    SHOW(pipe(ends) || close(ends[0]));
    SHOW(write(ends[1], "", 1));
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void show_value(int number, siginfo_t *signal, void *context)
{
    printf("handled %d\n", signal->si_int);
}

static void handle_a_queue(void)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = show_value, .sa_flags = SA_SIGINFO}, NULL);
    for (int value = 0; value < 30; value++)
        sigqueue(getpid(), SIGRTMIN, (union sigval){value});
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* A child that misses the signal ends by itself, as the pipe is closed afterwards. */
static void kill_new_children(void)
{
    for (int child = 0; child < 10; child++) {
        int ends[2], status;
        if (pipe(ends))
            abort();
        pid_t pid = fork();
        if (!pid)
            _exit(close(ends[1]) || read(ends[0], &status, 1));
        kill(pid, SIGTERM);
        close(ends[0]);
        close(ends[1]);
        wait(&status);
        printf("child's status %#x\n", status);
    }
}

/* A blocked signal stays pending, whether the exec fails or succeeds. */
static void exec_with_a_blocked_signal(void)
{
    raise(SIGUSR1);
    SHOW(execl("/dev/null", "null", NULL));
    show_pending();
    execlp("grep", "grep", "SigPnd", "/proc/self/status", NULL);
}

int main(void)
{
    begin();
    sigaddset(&wanted, SIGUSR1);
    sigaddset(&wanted, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    IN_CHILD(send_some(); take_all());
    IN_CHILD(send_before_the_thread_waits());
    IN_CHILD(read_from_descriptor());
    IN_CHILD(unblock_while_waiting());
    IN_CHILD(wait_through());
    IN_CHILD(write_to_closed_pipe());
    IN_CHILD(handle_a_queue());
    IN_CHILD(kill_new_children());
    IN_CHILD(exec_with_a_blocked_signal());
    return 0;
}
