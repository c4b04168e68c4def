/* Walks through memory until a signal arrives, 20 times over. If one is lost, it ends after 60 s. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

static volatile sig_atomic_t has_come;
static volatile char memory[1 << 22];

static void note(int number)
{
    has_come = number;
}

int main(void)
{
    signal(SIGALRM, note);
    setrlimit(RLIMIT_CPU, &(struct rlimit){60, 60});
    for (int round = 0; round < 20; round++) {
        has_come = 0;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 3000}, 0);
        for (unsigned at = 1; !has_come; at = at * 1664525 + 1013904223)
            memory[at % sizeof memory]++;
    }
}
