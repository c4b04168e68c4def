/* Writes the records of threads into the memory that is shared with eaves. */
#include "journal.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "files.h"
#include "plan.h"

/* A thread that ran for less cannot have been busy, so its waiting time is not read from /proc. */
enum { BRIEF_NS = 1000000 };

static journal_word *header;
/* These are private copies, so that a stray write by the program cannot send us out of bounds. */
static uint64_t mask_length, record_words, capacity, page_words;
static journal_word *claims, *records, *pages;

void journal_init(void) {
    const char *path = getenv(ENV_JOURNAL), *run = getenv(ENV_RUN);
    int fd = path && run ? open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    if (fd < 0) return;
    /* If eaves has ended, the path may lead to some other process's file. */
    uint64_t found[HEADER_WORDS];
    struct stat file;
    void *memory = MAP_FAILED;
    if (!fstat(fd, &file) && S_ISREG(file.st_mode) && pread(fd, found, sizeof found, 0) == sizeof found &&
        found[HEADER_RUN] == strtoull(run, NULL, 10))
        memory = mmap(NULL, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (memory == MAP_FAILED) return;
    header = memory;
    mask_length = found[HEADER_MASK_WORDS];
    capacity = found[HEADER_CAPACITY];
    page_words = found[HEADER_PAGE_WORDS];
    record_words = RECORD_MASK + mask_length;
    claims = header + HEADER_WORDS;
    records = claims + 64 * mask_length;
    pages = records + capacity * record_words;
}

void journal_put(journal_word *record, int field, uint64_t value) {
    if (record) atomic_store_explicit(&record[field], value, memory_order_release);
}

void journal_flag(int field) { journal_put(header, field, 1); }

static void put_text(journal_word *record, int field, size_t words, const char *text) {
    memcpy((void *)&record[field], text, strnlen(text, 8 * words));
}

static void put_mask(journal_word *record, pid_t tid) {
    MASK(mask);
    if (!mask_get(tid, mask)) return;
    for (size_t i = 0; i < mask_length && i < mask_words; i++) journal_put(record, RECORD_MASK + i, mask[i]);
}

journal_word *journal_open(pid_t creator, int role, const char *starter, int cpu) {
    uint64_t index = header ? header[HEADER_RECORDS]++ : capacity;
    if (index >= capacity) return NULL;
    journal_word *record = records + index * record_words;
    journal_put(record, RECORD_PID, getpid());
    journal_put(record, RECORD_TID, own_tid());
    journal_put(record, RECORD_CREATOR, creator);
    journal_put(record, RECORD_ROLE, role);
    journal_put(record, RECORD_ASSIGNED, cpu + 1);
    put_text(record, RECORD_STARTER, RECORD_NAME - RECORD_STARTER, starter);
    journal_put(record, RECORD_STATE, STATE_OPEN);
    return record;
}

void journal_moved(journal_word *record, bool has_moved) {
    if (!record) return;
    put_mask(record, 0);
    journal_put(record, RECORD_MOVED, has_moved);
}

static void close_record(journal_word *record) {
    pid_t tid = record[RECORD_TID];
    /* This is the id of the CPU-time clock of any thread in this process. */
    clockid_t clock = ~(unsigned)tid << 3 | 6;
    struct timespec used;
    if (clock_gettime(clock, &used)) return;
    uint64_t cpu_ns = used.tv_sec * 1000000000ULL + used.tv_nsec;
    journal_put(record, RECORD_CPU_NS, cpu_ns);
    put_mask(record, tid);

    char path[64], text[96];
    unsigned long long wait_ns, slices;
    snprintf(path, sizeof path, "/proc/self/task/%d/schedstat", tid);
    if ((cpu_ns >= BRIEF_NS || page_words) && read_text(path, text, sizeof text) &&
        sscanf(text, "%*u %llu %llu", &wait_ns, &slices) == 2 && slices)
        journal_put(record, RECORD_WAIT_NS, wait_ns + 1);
    char name[17] = "";
    if (tid == own_tid()) {
        prctl(PR_GET_NAME, name);
        journal_put(record, RECORD_LAST_CPU, sched_getcpu() + 1);
    } else {
        snprintf(path, sizeof path, "/proc/self/task/%d/comm", tid);
        size_t length = read_text(path, name, sizeof name);
        if (length) name[length - 1] = '\0';
    }
    put_text(record, RECORD_NAME, RECORD_MASK - RECORD_NAME, name);
    journal_put(record, RECORD_STATE, STATE_CLOSED);
}

void journal_close(journal_word *record) {
    if (record) close_record(record);
}

/* Copies numa_maps for the audit, because it is gone once the process has ended. */
static void copy_page_map(void) {
    char *text = map_zeroed(8 * page_words);
    if (!text) return;
    size_t bytes = read_text("/proc/self/numa_maps", text, 8 * page_words);
    uint64_t words = PAGES_TEXT + (bytes + 7) / 8;
    uint64_t at = atomic_fetch_add(&header[HEADER_PAGES_USED], words);
    if (at < page_words && words <= page_words - at) {
        journal_put(pages + at, PAGES_BYTES, bytes);
        memcpy((void *)(pages + at + PAGES_TEXT), text, bytes);
        journal_put(pages + at, PAGES_PID, getpid());
    }
    munmap(text, 8 * page_words);
}

void journal_close_process(journal_word *first) {
    if (!first) return;
    uint64_t count = header[HEADER_RECORDS], pid = getpid();
    journal_word *end = records + (count < capacity ? count : capacity) * record_words;
    for (journal_word *record = first; record < end; record += record_words)
        if (record[RECORD_STATE] == STATE_OPEN && record[RECORD_PID] == pid) close_record(record);
    if (page_words) copy_page_map();
}

journal_word *journal_claim_on(unsigned cpu) { return cpu / 64 < mask_length ? claims + cpu : NULL; }
