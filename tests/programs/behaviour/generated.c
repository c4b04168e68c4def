/* Runs code that it writes, as just-in-time compilers and nested functions do. For x86-64 and GCC. */
#include "scenario.h"

#include <stdatomic.h>

enum { PAGE = 4096, PAGES = 8 };
static unsigned char *code;
static atomic_int finished;

static int call(size_t offset)
{
    return ((int (*)(void))(code + offset))();
}

/* mov $value, %eax; ret */
static void emit(size_t offset, int value)
{
    code[offset] = 0xb8;
    memcpy(code + offset + 1, &value, sizeof value);
    code[offset + 5] = 0xc3;
}

static void *keep_calling(void *unused)
{
    uintptr_t wrong = 0;
    while (!finished)
        for (int function = 0; function < 4; function++)
            wrong += call(16 * function) != function;
    return (void *)wrong;
}

/* Each write makes the engine drop the code that the other threads are about to branch to. */
static void write_beside_running_code(void)
{
    pthread_t callers[2];
    void *wrong;
    for (int function = 0; function < 4; function++)
        emit(16 * function, function);
    for (int index = 0; index < 2; index++)
        pthread_create(&callers[index], NULL, keep_calling, NULL);
    long sum = 0;
    for (int round = 0; round < 2000; round++) {
        emit(1024, round);
        sum += call(1024);
        usleep(20);
    }
    finished = 1;
    for (int index = 0; index < 2; index++) {
        pthread_join(callers[index], &wrong);
        printf("sum %ld, wrong %p\n", sum, wrong);
    }
}

/* The kernel writes to a page whose code has run. */
static void read_code(void)
{
    int ends[2];
    emit(PAGE, 1);
    emit(2 * PAGE, 2);
    printf("before %d\n", call(PAGE));
    SHOW(pipe(ends));
    SHOW(write(ends[1], code + 2 * PAGE, 6));
    SHOW(read(ends[0], code + PAGE, 6));
    printf("after %d\n", call(PAGE));
}

static __attribute__((noipa)) long integrate(long (*function)(long), long steps)
{
    long sum = 0;
    struct stat status;
    for (long step = 0; step < steps; step++)
        sum += function(step) + (step < 100 && fstat(0, &status));
    return sum;
}

/* A nested function's trampoline is on the stack, like that of a contained Fortran procedure. */
static void pass_nested_function(long factor)
{
    long scale(long value)
    {
        return factor * value;
    }
    printf("integral %ld\n", integrate(scale, 100000));
}

int main(int argc, char **argv)
{
    begin();
    code = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    write_beside_running_code();
    read_code();
    pass_nested_function(argc + 2);
    return 0;
}
