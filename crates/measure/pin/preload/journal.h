/* What we tell eaves about each thread, in shared memory. Its layout is in src/protocol.rs.
 * A process that cannot reach the journal is placed all the same, and its records are NULL. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef _Atomic uint64_t journal_word;

void journal_init(void);
/* Sets a word of the header. */
void journal_flag(int field);
/* A record for the calling thread. */
journal_word *journal_open(pid_t creator, int role, const char *starter, int cpu);
void journal_put(journal_word *record, int field, uint64_t value);
/* Notes the calling thread's mask, and whether the program has changed it. */
void journal_moved(journal_word *record, bool has_moved);
/* The calling thread ends. */
void journal_close(journal_word *record);
/* The process ends. None of its records comes before `first`. */
void journal_close_process(journal_word *first);
/* The pid that has claimed a CPU, shared by all of the program's processes. May be NULL. */
journal_word *journal_claim_on(unsigned cpu);
