/* Calls every function of eaves.h. A triad has 2 FLOPs for each of 4,096 elements. */
#include <eaves.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ELEMENTS = 4096 };

double a[ELEMENTS], b[ELEMENTS], c[ELEMENTS], d[ELEMENTS];

static void *triads(void *count)
{
    for (long call = 0; call < (long)count; call++) {
        eaves_start("triad");
        for (int i = 0; i < ELEMENTS; i++)
            a[i] = b[i] + c[i] * d[i];
        eaves_stop("triad");
    }
    return NULL;
}

int main(int count, char **words)
{
    eaves_register("triad");
    triads((void *)7);
    eaves_reset("triad");

    pthread_t thread;
    eaves_start_process("both");
    triads((void *)100);
    pthread_create(&thread, NULL, triads, (void *)50);
    pthread_join(thread, NULL);
    eaves_stop_process("both");

    double calls;
    int known = eaves_read("triad", "calls", &calls);
    printf("%d %g", known, calls);
    printf(" %d\n", eaves_read("never", "calls", &calls));

    if (count > 1 && !strcmp(words[1], "fork") && !fork()) {
        triads((void *)25);
        _exit(0);
    }
    wait(NULL);
    return 0;
}
