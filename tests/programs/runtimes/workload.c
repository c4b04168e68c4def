/* Each workload sums in two threads, survives an error, starts a child, reads its own file, and
 * exits with 3. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static sigjmp_buf recovery;

static void *sum(void *result)
{
    for (int i = 1; i <= 1000000; i++)
        *(double *)result += 1.0 / i;
    return NULL;
}

static void recover(int number)
{
    siglongjmp(recovery, number);
}

int main(void)
{
    pthread_t thread;
    double sums[2] = {0};
    struct stat own;
    pthread_create(&thread, NULL, sum, &sums[0]);
    sum(&sums[1]);
    pthread_join(thread, NULL);
    printf("sum %.15g\n", sums[0] + sums[1]);
    signal(SIGSEGV, recover);
    if (!sigsetjmp(recovery, 1))
        *(volatile char *)"constant" = 0;
    printf("child %d\n", WEXITSTATUS(system("exit 7")));
    stat("/proc/self/exe", &own);
    printf("size %ld\n", own.st_size);
    return 3;
}
