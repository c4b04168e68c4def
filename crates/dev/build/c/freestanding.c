/* The C library functions that compiled Rust needs, for code that runs without a C library. */
#include <stddef.h>

#define HIDDEN __attribute__((visibility("hidden")))

typedef unsigned long __attribute__((may_alias, aligned(1))) word;

HIDDEN void *memcpy(void *target, const void *source, size_t bytes)
{
    char *to = target;
    const char *from = source;
    for (; bytes >= sizeof(word); bytes -= sizeof(word), to += sizeof(word), from += sizeof(word))
        *(word *)to = *(const word *)from;
    while (bytes--)
        *to++ = *from++;
    return target;
}

HIDDEN void *memmove(void *target, const void *source, size_t bytes)
{
    if ((const char *)target <= (const char *)source)
        return memcpy(target, source, bytes);
    while (bytes--)
        ((char *)target)[bytes] = ((const char *)source)[bytes];
    return target;
}

HIDDEN void *memset(void *target, int value, size_t bytes)
{
    char *to = target;
#ifdef __x86_64__
    if (bytes >= 512)
        __asm__ volatile("rep stosb" : "+D"(to), "+c"(bytes) : "a"(value) : "memory");
#endif
    for (; bytes >= sizeof(word); bytes -= sizeof(word), to += sizeof(word))
        *(word *)to = (unsigned char)value * (~0UL / 0xff);
    while (bytes--)
        *to++ = (char)value;
    return target;
}

HIDDEN int memcmp(const void *left, const void *right, size_t bytes)
{
    for (const unsigned char *a = left, *b = right; bytes--; a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

HIDDEN int bcmp(const void *left, const void *right, size_t bytes)
{
    return memcmp(left, right, bytes);
}

HIDDEN size_t strlen(const char *text)
{
    size_t bytes = 0;
    while (text[bytes])
        bytes++;
    return bytes;
}

/* Precompiled parts of Rust's libraries name these, though nothing here unwinds. */
HIDDEN void rust_eh_personality(void) {}
HIDDEN void _Unwind_Resume(void) {}

/* The constructors that detect AArch64's LSE atomics refer to this. They never run, and the older
 * atomic instructions work everywhere. */
HIDDEN unsigned long getauxval(unsigned long type)
{
    (void)type;
    return 0;
}
