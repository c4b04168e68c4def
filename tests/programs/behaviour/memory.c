/* Grows and trims its heap, locks its memory, and fills a limit on address space. */
#include "scenario.h"

#include <malloc.h>
#include <sys/prctl.h>

enum { MIB = 1 << 20 };

static long page_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

static void heap(void)
{
    char *start = sbrk(0);
    const long steps[] = {1, 4095, 100 * MIB, -100 * MIB, 5000, -5001, 1500l * MIB, 1500l * MIB};
    for (size_t index = 0; index < sizeof steps / sizeof *steps; index++) {
        SHOW(sbrk(steps[index]));
        char *end = (char *)syscall(SYS_brk, 0);
        printf("%td\n", end - start);
        end[-1] = 1;
        /* NumPy's advice splits the heap's mapping like this. */
        madvise((void *)((uintptr_t)(end - 1) & -4096), 4096, MADV_DONTDUMP);
    }
    SHOW(brk(start));
}

/* Each round gives its memory back, so the next one has to fault it in again. */
static void churn(void)
{
    enum { ROUNDS = 8, PIECES = 1000, BYTES = 100000 };
    static char *volatile pieces[PIECES];
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    long before = page_faults();
    for (int round = 0; round < ROUNDS; round++) {
        for (int piece = 0; piece < PIECES; piece++)
            (pieces[piece] = malloc(BYTES))[0] = 1;
        printf("%zu mapped apart, ", mallinfo2().hblks);
        for (int piece = PIECES; piece--;)
            free(pieces[piece]);
        printf("%zu MiB kept\n", mallinfo2().arena / MIB);
    }
    printf("every piece faults: %d\n", page_faults() - before > 0.99 * ROUNDS * PIECES);
}

static long kilobytes(const char *field)
{
    char text[4096] = {0};
    int status = open("/proc/self/status", O_RDONLY);
    long found = read(status, text, sizeof text - 1) > 0 ? atol(strstr(text, field) + strlen(field)) : -1;
    close(status);
    return found;
}

static void show_new_mapping(size_t bytes)
{
    unsigned char resident = 0;
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SHOW(start);
    mincore(start, 1, &resident);
    printf("resident %d\n", resident & 1);
}

static void lock(void)
{
    SHOW(mlockall(0));
    SHOW(mlockall(MCL_CURRENT | MCL_FUTURE));
    printf("locked 1 to 8 MiB: %d\n", kilobytes("VmLck:") > 1024 && kilobytes("VmLck:") <= 8192);
    show_new_mapping(MIB);
    show_new_mapping(16 * MIB);
    IN_CHILD(show_new_mapping(MIB));
    SHOW(munlockall());
    show_new_mapping(16 * MIB);
}

static void lock_within(rlim_t bytes)
{
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){bytes, bytes});
    give_up_root();
    lock();
}

static int fill(void)
{
    char *volatile large = malloc(1700l * MIB), *volatile excess = malloc(400l * MIB);
    return printf("large %d, excess %d\n", large != NULL, excess != NULL) < 0;
}

int main(int argc, char **argv)
{
    begin();
    if (argc > 1)
        return fill();
    IN_CHILD(heap());
    IN_CHILD(churn());
    IN_CHILD(lock_within(8 * MIB));
    IN_CHILD(lock_within(0));
    IN_CHILD(set_limit(RLIMIT_AS, 2000000l << 10); fill(); execl(argv[0], argv[0], "fill", NULL));
    return 0;
}
