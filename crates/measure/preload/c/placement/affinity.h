/* Watches the program get and set affinity masks.
 *
 * A runtime that sizes its pool from a bound thread's mask would start only one worker. Runtimes
 * are therefore told the whole list. So is any library that can start threads and has not done so
 * yet, or that asks again on the same thread. All other callers get the real mask, until they pass
 * it to CPU_COUNT: code that reports its place lists the CPUs, while code that sizes a pool counts
 * them. */
#pragma once

#include "modules.h"

/* Notes that this module starts a thread, and so has sized its pool by now. */
void affinity_note_starter(const struct module *module);
