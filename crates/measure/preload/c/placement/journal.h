/* The journal is shared memory in which the preload keeps a record of each thread for eaves. Its
 * layout is in src/protocol.rs. A process that cannot reach it is still placed, and its records are
 * NULL. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef _Atomic uint64_t journal_word;

void journal_init(void);
/* Sets a word of the header. */
void journal_flag(int field);
/* Opens a record for the calling thread. */
journal_word *journal_open(pid_t creator, int role, const char *starter, int cpu);
void journal_put(journal_word *record, int field, uint64_t value);
/* Notes the calling thread's mask, and whether the program has changed it. */
void journal_moved(journal_word *record, bool has_moved);
/* Writes the final times of the calling thread. */
void journal_close(journal_word *record);
/* Closes all records of this process. None of them comes before `first`. */
void journal_close_process(journal_word *first);
/* Returns the word that holds the pid which has claimed a CPU, or NULL. All processes of the run
 * share it. */
journal_word *journal_claim_on(unsigned cpu);
