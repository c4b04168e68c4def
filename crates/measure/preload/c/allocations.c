/* Keeps a table of the large heap blocks that are live, each with the top of its caller's stack.
 *
 * eaves reads the table from outside and unwinds those copies, so this needs no lock, no file and no
 * unwinder. Every call goes on to the allocator that the program would have used anyway.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/auxv.h>

#include "export.h"

/* A block's slot is in the one cache line that its address hashes to. */
#define WAYS 8
#define HASH_BITS 13
#define PAGE_BYTES 4096
/* The kernel maps nothing this close below the main thread's stack. */
#define MAIN_STACK_BYTES (8u << 20)

EXPORT _Alignas(64) struct {
    uint64_t addresses[BLOCK_SLOTS];
    struct {
        uint64_t bytes, serial;
    } blocks[BLOCK_SLOTS];
    uint64_t origins[BLOCK_SLOTS][ORIGIN_WORDS];
} eaves_allocations;

static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void (*free)(void *);
} next;
static uintptr_t main_stack_top;
/* The number of listed blocks with each hash, from which one load tells `free` that a block is none. */
static uint8_t listed[1 << HASH_BITS];

/* The first allocation comes before any thread starts. Returns false within dlsym's own call of
 * calloc, which dlsym can do without. */
__attribute__((noinline, cold)) static bool resolve(void) {
    static volatile bool has_begun;
    if (has_begun) return false;
    has_begun = true;
    main_stack_top = getauxval(AT_RANDOM);
#define FIND(name) next.name = dlsym(RTLD_NEXT, #name)
    FIND(malloc), FIND(calloc), FIND(realloc), FIND(memalign), FIND(aligned_alloc);
    FIND(posix_memalign), FIND(free);
    return true;
}

/* A later dlsym would clear an error that the program has yet to read. */
__attribute__((constructor)) static void resolve_early(void) { resolve(); }

#define HAS_NEXT(name) (__builtin_expect(next.name != NULL, true) || resolve())

static size_t hash(const void *block) {
    return (uintptr_t)block * 0x9e3779b97f4a7c15u >> (64 - HASH_BITS);
}

static size_t first_slot(const void *block) { return hash(block) % (BLOCK_SLOTS / WAYS) * WAYS; }

static void forget(const void *block) {
    uint64_t *addresses = &eaves_allocations.addresses[first_slot(block)];
    for (size_t way = 0; way < WAYS; way++)
        if (block && __atomic_load_n(&addresses[way], __ATOMIC_RELAXED) == (uintptr_t)block) {
            __atomic_store_n(&addresses[way], 0, __ATOMIC_RELEASE);
            __atomic_fetch_sub(&listed[hash(block)], 1, __ATOMIC_RELAXED);
        }
}

/* `frame` is a wrapper's frame pointer. Any stack but the main thread's may end with its page. */
static void copy_origin(uint64_t *origin, const volatile uint64_t *frame) {
    uintptr_t stack = (uintptr_t)&frame[2];
    uintptr_t end = main_stack_top - stack < MAIN_STACK_BYTES ? main_stack_top
                                                              : ((stack - 1) | (PAGE_BYTES - 1)) + 1;
    size_t words = (end - stack) / sizeof *frame;
    if (words > ORIGIN_WORDS - ORIGIN_COPY) words = ORIGIN_WORDS - ORIGIN_COPY;
    origin[ORIGIN_FRAME] = frame[0];
    origin[ORIGIN_RETURN] = frame[1];
    origin[ORIGIN_STACK] = stack;
    origin[ORIGIN_LENGTH] = words;
    for (size_t word = 0; word < words; word++) origin[ORIGIN_COPY + word] = frame[2 + word];
}

static void *remember(void *block, size_t bytes, const void *frame) {
    if (!block) return NULL;
    /* One allocation function may call another. */
    forget(block);
    for (size_t first = first_slot(block), slot = first; slot < first + WAYS; slot++) {
        uint64_t *address = &eaves_allocations.addresses[slot], empty = 0;
        if (!__atomic_compare_exchange_n(address, &empty, BLOCK_CLAIMED, false, __ATOMIC_ACQUIRE,
                                         __ATOMIC_RELAXED))
            continue;
        eaves_allocations.blocks[slot].bytes = bytes;
        eaves_allocations.blocks[slot].serial++;
        __atomic_fetch_add(&listed[hash(block)], 1, __ATOMIC_RELAXED);
        copy_origin(eaves_allocations.origins[slot], frame);
        __atomic_store_n(address, (uintptr_t)block, __ATOMIC_RELEASE);
        break;
    }
    return block;
}

/* Keeps the wrapper's frame alive during the call, which a tail call would not. */
#define REMEMBER(block, bytes)                                                                     \
    ({                                                                                             \
        void *result = remember(block, bytes, __builtin_frame_address(0));                         \
        __asm__ volatile("");                                                                      \
        result;                                                                                    \
    })

/* A small block costs only two comparisons and a jump. All else is in a function of its own. */
#define WRAP(name, parameters, arguments, bytes)                                                   \
    __attribute__((noinline)) static void *listing_##name parameters {                             \
        if (!HAS_NEXT(name)) return NULL;                                                          \
        void *block = next.name arguments;                                                         \
        return (bytes) < MIN_BLOCK_BYTES ? block : REMEMBER(block, bytes);                         \
    }                                                                                              \
    static inline void *wrapped_##name parameters {                                                \
        bool is_plain = (bytes) < MIN_BLOCK_BYTES && next.name;                                    \
        return __builtin_expect(is_plain, true) ? next.name arguments : listing_##name arguments;  \
    }

WRAP(malloc, (size_t bytes), (bytes), bytes)
WRAP(calloc, (size_t count, size_t size), (count, size), count * size)
WRAP(realloc, (void *old, size_t bytes), (old, bytes), bytes)
WRAP(memalign, (size_t alignment, size_t bytes), (alignment, bytes), bytes)
WRAP(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes), bytes)

static bool may_be_listed(const void *block) {
    return __atomic_load_n(&listed[hash(block)], __ATOMIC_RELAXED) != 0;
}

EXPORT void *malloc(size_t bytes) { return wrapped_malloc(bytes); }

EXPORT void *calloc(size_t count, size_t size) { return wrapped_calloc(count, size); }

EXPORT void *memalign(size_t alignment, size_t bytes) { return wrapped_memalign(alignment, bytes); }

EXPORT void *aligned_alloc(size_t alignment, size_t bytes) {
    return wrapped_aligned_alloc(alignment, bytes);
}

EXPORT void *realloc(void *old, size_t bytes) {
    if (may_be_listed(old)) forget(old);
    return wrapped_realloc(old, bytes);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t bytes) {
    if (!HAS_NEXT(posix_memalign)) return ENOMEM;
    int error = next.posix_memalign(block, alignment, bytes);
    if (!error && bytes >= MIN_BLOCK_BYTES) REMEMBER(*block, bytes);
    return error;
}

__attribute__((noinline)) static void forget_and_free(void *block) {
    forget(block);
    if (HAS_NEXT(free)) next.free(block);
}

EXPORT void free(void *block) {
    if (__builtin_expect(may_be_listed(block) || !next.free, false))
        forget_and_free(block);
    else
        next.free(block);
}
