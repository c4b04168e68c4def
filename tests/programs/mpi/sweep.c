/* usage: sweep BYTES      Reads that much twice, the second time in the region "again". */
#include <eaves.h>
#include <stdlib.h>

static void sweep(volatile char *memory, long bytes) {
    for (long at = 0; at < bytes; at += 64) (void)memory[at];
}

int main(int argc, char **argv) {
    long bytes = atol(argv[1]);
    char *memory = calloc(bytes, 1);
    eaves_register("again");
    sweep(memory, bytes);
    eaves_start("again");
    sweep(memory, bytes);
    eaves_stop("again");
    return 0;
}
