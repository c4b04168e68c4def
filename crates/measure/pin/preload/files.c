#include "files.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "mask.h"

/* Not through libc, whose open and read are cancellation points. */
size_t read_text(const char *path, char *text, size_t size) {
    size_t length = 0;
    long fd = kernel_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0, 0, 0), got;
    if (fd >= 0) {
        while ((got = kernel_call(SYS_read, fd, (long)(text + length), size - 1 - length, 0, 0, 0)) > 0)
            length += got;
        kernel_call(SYS_close, fd, 0, 0, 0, 0, 0);
    }
    text[length] = '\0';
    return length;
}
