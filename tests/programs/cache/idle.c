/* usage: idle COUNT
 * Three workers read the same 1 MiB in turn. COUNT idle threads start before each, and the main
 * thread only waits. */
#define _GNU_SOURCE
#include <dirent.h>
#include <eaves.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { WORKERS = 3, BYTES = 1 << 20 };

static volatile char memory[BYTES];
static sem_t turns[WORKERS + 1];

static int running_threads(void)
{
    int running = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        char path[300], state = 0;
        snprintf(path, sizeof path, "/proc/self/task/%s/stat", task->d_name);
        FILE *file = task->d_name[0] == '.' ? NULL : fopen(path, "r");
        if (file) {
            running += fscanf(file, "%*d %*s %c", &state) == 1 && state != 'S';
            fclose(file);
        }
    }
    closedir(tasks);
    return running;
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

static void *work(void *argument)
{
    static const char *const names[WORKERS] = {"first", "second", "third"};
    long number = (long)argument;
    sem_wait(&turns[number]);
    /* This keeps the test independent of the scheduler. */
    while (running_threads() > 1)
        usleep(10000);
    eaves_start(names[number]);
    for (long i = 0; i < BYTES; i += 64)
        (void)memory[i];
    eaves_stop(names[number]);
    sem_post(&turns[number + 1]);
    return rest(NULL);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    for (int turn = 0; turn <= WORKERS; turn++)
        sem_init(&turns[turn], 0, 0);
    pthread_t thread;
    for (long number = 0; number < WORKERS; number++) {
        for (int idle = 0; idle < atoi(argv[1]); idle++)
            pthread_create(&thread, NULL, rest, NULL);
        pthread_create(&thread, NULL, work, (void *)number);
    }
    sem_post(&turns[0]);
    sem_wait(&turns[WORKERS]);
}
