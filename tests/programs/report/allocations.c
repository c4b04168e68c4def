/* Checks what the allocation functions promise, in threads and on a stack that ends at an inaccessible page. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { LARGE = 20000, BLOCKS = 6000, STACK = 1 << 16 };

static void check(void) {
    char *block = calloc(LARGE, 1);
    assert(block[LARGE - 1] == 0);
    block[0] = 7;
    block = realloc(block, 10 * LARGE);
    assert(block[0] == 7 && malloc_usable_size(block) >= 10 * LARGE);
    volatile size_t huge = SIZE_MAX / 2;
    assert(!realloc(block, huge) && errno == ENOMEM && !calloc(huge, 4) && !malloc(huge));
    free(block);
    void *aligned[3] = {aligned_alloc(4096, 5 * 4096), memalign(4096, LARGE)};
    assert(posix_memalign(&aligned[2], 3, LARGE) == EINVAL && !posix_memalign(&aligned[2], 4096, LARGE));
    for (int i = 0; i < 3; i++) {
        assert(aligned[i] && (uintptr_t)aligned[i] % 4096 == 0);
        free(aligned[i]);
    }
}

/* Holds more blocks at once than any table has room for. */
static void *crowd(void *unused) {
    void *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) assert((blocks[i] = malloc(LARGE)));
    check();
    for (int i = 0; i < BLOCKS; i++) free(blocks[i]);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, crowd, NULL);
    crowd(NULL);
    pthread_join(thread, NULL);

    char *stack = mmap(NULL, STACK + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + STACK, 4096, PROT_NONE);
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
    inner.uc_link = &outer;
    makecontext(&inner, check, 0);
    swapcontext(&outer, &inner);
    puts(dlsym(RTLD_DEFAULT, "eaves_allocations") ? "listed" : "not listed");
}
