/* Affinity masks of whatever length this kernel needs, through system calls that bypass our own
 * wrappers. Nothing here allocates or changes errno, so it is safe after vfork and inside malloc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

typedef unsigned long mask_word;
enum { MASK_WORD_BITS = 8 * sizeof(mask_word) };

extern size_t mask_words;
#define MASK_BYTES (mask_words * sizeof(mask_word))
#define MASK(name) mask_word name[mask_words]

/* Returns the result, or minus the error number. */
long raw_syscall(long number, long a, long b, long c, long d, long e, long f);
pid_t own_tid(void);

/* Determines mask_words. */
bool mask_init(void);
/* A tid of 0 is the calling thread. */
bool mask_get(pid_t tid, mask_word *mask);
bool mask_set(pid_t tid, const mask_word *mask);
/* Binds the calling thread to one CPU. */
bool mask_bind(unsigned cpu);

void mask_add(mask_word *mask, unsigned cpu);
void mask_only(mask_word *mask, unsigned cpu);
bool mask_has(const mask_word *mask, unsigned cpu);
bool mask_is_only(const mask_word *mask, unsigned cpu);
bool mask_equal(const mask_word *a, const mask_word *b);
unsigned long mask_hash(const mask_word *mask);
