/* Functions that eaves and its dependencies call and glibc 2.17 lacks. They are linked into eaves. */
#include <stdint.h>

long syscall(long number, ...);

int memfd_create(const char *name, unsigned flags)
{
#ifdef __x86_64__
    return syscall(319, name, flags);
#else
    return syscall(279, name, flags);
#endif
}

/* tree-sitter uses these macros in a way that only later headers support. */
uint16_t le16toh(uint16_t value)
{
    return value;
}

uint16_t be16toh(uint16_t value)
{
    return __builtin_bswap16(value);
}
