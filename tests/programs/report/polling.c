/* Sleeps very briefly, again and again, in a call that Linux does not restart after a stop. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

int main(void)
{
    sigset_t none;
    sigemptyset(&none);
    prctl(PR_SET_TIMERSLACK, 1);
    int failed = 0;
    for (int round = 0; round < 5000; round++) {
        for (volatile int work = 0; work < 2000; work++)
            ;
        failed += sigtimedwait(&none, NULL, &(struct timespec){0, 20000}) < 0 && errno != EAGAIN;
    }
    printf("%d calls failed\n", failed);
}
