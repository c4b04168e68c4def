/* Makes 12,345 calls of a region, and then overwrites memory that it shares with eaves.
 *
 * usage: scribbler MAPPING fill BYTE | scribbler MAPPING replace WORD | scribbler MAPPING stray SEED
 *
 * `replace` puts the word in place of each that holds the number of calls. */
#define _GNU_SOURCE
#include <eaves.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CALLS = 12345 };

/* `is_first` is true for the segment that has the header. */
static void scribble(volatile uint64_t *memory, size_t words, int is_first, char how, uint64_t value) {
    uint64_t state = value;
    for (size_t at = 0; at < words; at++) {
        if (how == 'f') {
            if (is_first && at < 1 << 14) memory[at] = value * 0x0101010101010101;
        } else if (how == 'r') {
            if (memory[at] == CALLS) memory[at] = value;
        } else if (at > 16 && memory[at] != 0) {
            state = state * 6364136223846793005 + 1442695040888963407;
            if (state >> 58 == 0) memory[at] = state * 0x9e3779b97f4a7c15;
        }
    }
}

int main(int count, char **words) {
    if (count != 4) return 2;
    volatile double sum = 0;
    for (int call = 0; call < CALLS; call++) {
        eaves_start("add");
        sum += 1;
        eaves_stop("add");
    }
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    unsigned long start, end, offset;
    while (fgets(line, sizeof line, maps))
        if (strstr(line, words[1]) && sscanf(line, "%lx-%lx %*s %lx", &start, &end, &offset) == 3)
            scribble((uint64_t *)start, (end - start) / 8, !offset, words[2][0], strtoull(words[3], NULL, 0));
    /* The program waits long enough for a timeline to see the damage. */
    usleep(50000);
    syscall(SYS_exit_group, 0);
}
