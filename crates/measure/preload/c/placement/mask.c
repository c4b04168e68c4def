/* Gets, sets and compares affinity masks by raw system calls. */
#include "mask.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

size_t mask_words;

long raw_syscall(long number, long a, long b, long c, long d, long e, long f) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                     x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e,
                     x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#else
    static long (*real)(long, ...);
    int saved = errno;
    if (!real) real = dlsym(RTLD_NEXT, "syscall");
    long result = real(number, a, b, c, d, e, f);
    if (result == -1) result = -errno;
    errno = saved;
    return result;
#endif
}

pid_t own_tid(void) { return raw_syscall(SYS_gettid, 0, 0, 0, 0, 0, 0); }

bool mask_init(void) {
    /* The kernel refuses a mask that is too short for its highest possible CPU. */
    for (mask_words = 1; mask_words <= 4096; mask_words *= 2) {
        MASK(probe);
        if (mask_get(0, probe)) return true;
    }
    return false;
}

bool mask_get(pid_t tid, mask_word *mask) {
    memset(mask, 0, MASK_BYTES);
    return raw_syscall(SYS_sched_getaffinity, tid, MASK_BYTES, (long)mask, 0, 0, 0) >= 0;
}

bool mask_set(pid_t tid, const mask_word *mask) {
    return raw_syscall(SYS_sched_setaffinity, tid, MASK_BYTES, (long)mask, 0, 0, 0) == 0;
}

void mask_add(mask_word *mask, unsigned cpu) {
    if (cpu / MASK_WORD_BITS < mask_words) mask[cpu / MASK_WORD_BITS] |= 1UL << cpu % MASK_WORD_BITS;
}

void mask_only(mask_word *mask, unsigned cpu) {
    memset(mask, 0, MASK_BYTES);
    mask_add(mask, cpu);
}

bool mask_has(const mask_word *mask, unsigned cpu) {
    return cpu / MASK_WORD_BITS < mask_words && mask[cpu / MASK_WORD_BITS] >> cpu % MASK_WORD_BITS & 1;
}

bool mask_is_only(const mask_word *mask, unsigned cpu) {
    MASK(only);
    mask_only(only, cpu);
    return mask_equal(mask, only);
}

bool mask_equal(const mask_word *a, const mask_word *b) { return !memcmp(a, b, MASK_BYTES); }

unsigned long mask_hash(const mask_word *mask) {
    unsigned long hash = 0;
    for (size_t i = 0; i < mask_words; i++) hash = (hash ^ hash >> 29) * 1000003 + mask[i];
    return hash;
}

bool mask_bind(unsigned cpu) {
    MASK(only);
    mask_only(only, cpu);
    return mask_set(0, only);
}
