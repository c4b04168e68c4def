/* Hands out the slots of the CPU list. The caller holds process_lock.
 *
 * Each team has its own count of threads per slot. A BLAS pool and the program's own threads take
 * turns at running, so both get the whole list. Processes that run at the same time avoid each
 * other's CPUs. */
#pragma once

#include <stdbool.h>

enum { NO_SLOT = -1, PROGRAM_TEAM = 0 };

bool slots_init(void);
/* Forgets every thread, after fork. */
void slots_reset(void);
int slots_team_of(const void *pool);
/* Claims a slot's CPU for this process. It fails if another process has it that is not our
 * ancestor. */
bool slots_claim(int slot);
/* Takes the least used slot, searching from the one after the main thread's, which counts as
 * used. */
int slots_take(int team, int main_slot);
void slots_release(int team, int slot, int main_slot);
