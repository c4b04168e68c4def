/* Spends nearly all of its time in the kernel, so that the kernel counts no tick in user space. */
#include <fcntl.h>
#include <unistd.h>

static char buffer[1 << 24];

int main(void) {
    int zeros = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 600; i++) {
        if (read(zeros, buffer, sizeof buffer) < 0) return 1;
        if (i % 60 == 0)
            for (volatile int j = 0; j < 400000; j++) {}
    }
}
