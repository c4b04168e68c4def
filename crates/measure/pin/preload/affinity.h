/* Watches the program get and set affinity masks.
 *
 * A runtime that sizes its pool from a bound thread's mask would start one worker. So runtimes are
 * told the whole list, and so is any library that can start threads and has yet to, or asks again
 * on the same thread. Everyone else is told the truth, until they count it with CPU_COUNT: code that
 * reports its place lists the CPUs, and code that sizes a pool counts them. */
#pragma once

#include "modules.h"

/* This module starts a thread, so it has sized its pool by now. */
void affinity_note_starter(const struct module *module);
