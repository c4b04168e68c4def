/* usage: toucher threads|processes|process-wide|reset|open
 * Eight workers enter the region "touch" with no barrier, and take 2,000 page faults each in it and
 * more outside it. */
#include <eaves.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 8, PAGES = 2000, PAGE = 4096 };

static void touch(void)
{
    volatile char *memory = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int page = 0; page < PAGES; page++)
        memory[page * PAGE] = 1;
}

static void *work(void *is_marked)
{
    if (is_marked)
        eaves_start("touch");
    touch();
    if (is_marked)
        eaves_stop("touch");
    return NULL;
}

static void in_threads(void *is_marked)
{
    pthread_t threads[WORKERS];
    for (int worker = 0; worker < WORKERS; worker++)
        pthread_create(&threads[worker], NULL, work, is_marked);
    for (int worker = 0; worker < WORKERS; worker++)
        pthread_join(threads[worker], NULL);
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "threads";
    /* madvise comes too late: until then, a huge page of a neighbouring stack can reach into a new mapping. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    touch();
    if (!strcmp(scenario, "processes")) {
        for (int worker = 0; worker < WORKERS; worker++)
            if (!fork())
                _exit(work("marked") != NULL);
        while (wait(NULL) > 0)
            ;
    } else if (!strcmp(scenario, "process-wide")) {
        eaves_start_process("touch");
        in_threads(NULL);
        eaves_stop_process("touch");
    } else {
        if (!strcmp(scenario, "reset")) {
            work("marked");
            eaves_reset("touch");
        } else if (!strcmp(scenario, "open")) {
            eaves_start("touch");
        }
        in_threads("marked");
    }
    touch();
    return 0;
}
