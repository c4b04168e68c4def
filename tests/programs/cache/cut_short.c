/* usage: cut_short loop|string|crash|spin BYTES
 * Writes to BYTES bytes, in a way that is interrupted. */
#include <eaves.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PAGE = 4096, GUARDS = 16 };

static char *memory;
static long bytes;
static volatile int is_written;

static void open_page(int signal, siginfo_t *fault, void *context)
{
    (void)signal, (void)context;
    mprotect((void *)((uintptr_t)fault->si_addr / PAGE * PAGE), PAGE, PROT_READ | PROT_WRITE);
}

__attribute__((noinline)) static void write_in_loop(long length)
{
    volatile long *words = (volatile long *)memory;
    for (long i = 0; i < length / 8; i++)
        words[i] = i;
}

static void *write_and_spin(void *unused)
{
    write_in_loop(bytes);
    is_written = 1;
    for (;;)
        __asm__ volatile("");
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    bytes = atol(argv[2]);
    memory = mmap(0, bytes + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + bytes, PAGE, PROT_NONE);
    if (!strcmp(argv[1], "crash")) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        write_in_loop(2 * bytes);
    }
    if (!strcmp(argv[1], "spin")) {
        pthread_t thread;
        pthread_create(&thread, NULL, write_and_spin, NULL);
        while (!is_written)
            usleep(1000);
        return 0;
    }

    /* The signal handler unprotects each of these pages, and the writing continues. */
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, 0);
    for (int guard = 1; guard <= GUARDS; guard++)
        mprotect(memory + bytes / GUARDS * guard - PAGE, PAGE, PROT_NONE);
    void *to = memory;
    long count = bytes;
    int is_string = !strcmp(argv[1], "string");
    eaves_start("write");
    if (is_string)
        __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(1) : "memory");
    else
        write_in_loop(bytes);
    eaves_stop("write");
}
