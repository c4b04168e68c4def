/* usage: crowd THREADS REGIONS [NAME_BYTES]. Each thread in turn makes one call of each region. */
#include <eaves.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static int regions, name_bytes;

static void *mark(void *unused) {
    char name[4096];
    for (int region = 0; region < regions; region++) {
        snprintf(name, sizeof name, "%0*d", name_bytes, region);
        eaves_start(name);
        eaves_stop(name);
    }
    return unused;
}

int main(int count, char **words) {
    if (count < 3) return 2;
    regions = atoi(words[2]);
    name_bytes = count > 3 ? atoi(words[3]) : 8;
    for (int left = atoi(words[1]); left > 0; left--) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, mark, NULL) || pthread_join(thread, NULL)) return 1;
    }
}
