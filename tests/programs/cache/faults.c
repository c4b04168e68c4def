/* Writes to each of 16 protected pages, which its signal handler then unprotects. */
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>

enum { PAGE = 4096, PAGES = 16 };

static void open_page(int signal, siginfo_t *fault, void *context)
{
    (void)signal, (void)context;
    mprotect((void *)((uintptr_t)fault->si_addr / PAGE * PAGE), PAGE, PROT_READ | PROT_WRITE);
}

int main(void)
{
    volatile char *bytes = mmap(0, PAGES * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, 0);
    for (int i = 0; i < PAGES * PAGE; i++)
        bytes[i] = 1;
    return bytes[PAGES * PAGE - 1] != 1;
}
