/* Two threads mark regions with known numbers of additions, and one reads its own back. */
#include "../count/work.h"

#include <likwid-marker.h>
#include <pthread.h>
#include <stdio.h>

static void *work(void *additions)
{
    LIKWID_MARKER_THREADINIT;
    LIKWID_MARKER_REGISTER("both");
    LIKWID_MARKER_START("both");
    add(77777);
    LIKWID_MARKER_STOP("both");
    LIKWID_MARKER_RESET("both");
    for (int call = 0; call < 3; call++) {
        LIKWID_MARKER_START("both");
        add((long)additions);
        LIKWID_MARKER_STOP("both");
    }
    return NULL;
}

int main(void)
{
    LIKWID_MARKER_INIT;
    LIKWID_NVMARKER_INIT;
    pthread_t other;
    pthread_create(&other, NULL, work, (void *)2000);
    pthread_join(other, NULL);
    work((void *)1000);
    LIKWID_MARKER_START("empty");
    LIKWID_MARKER_STOP("empty");

    for (int turn = 0; turn < 3; turn++) {
        int length = 1, calls = -1;
        double events[2] = {-1, -1}, seconds = -1;
        LIKWID_MARKER_GET("both", &length, events, &seconds, &calls);
        printf("%d %g %g %d %d\n", length, events[0], events[1], seconds > 0, calls);
        LIKWID_MARKER_SWITCH;
    }
    LIKWID_MARKER_CLOSE;
    return 0;
}
