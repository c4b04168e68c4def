/* Reads small files of /proc by raw system calls. */
#include "files.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "mask.h"

/* It bypasses the C library, whose open and read are cancellation points. */
size_t read_text(const char *path, char *text, size_t size) {
    size_t length = 0;
    long fd = raw_syscall(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0, 0, 0), got;
    if (fd >= 0) {
        while ((got = raw_syscall(SYS_read, fd, (long)(text + length), size - 1 - length, 0, 0, 0)) > 0)
            length += got;
        raw_syscall(SYS_close, fd, 0, 0, 0, 0, 0);
    }
    text[length] = '\0';
    return length;
}
