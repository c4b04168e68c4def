/* Hands out the slots of the CPU list. The caller holds process_lock.
 *
 * Each team counts by itself: a BLAS pool and the program's own threads take turns at running, so
 * both get the whole list. Processes that run side by side keep out of each other's way. */
#pragma once

#include <stdbool.h>

enum { NO_SLOT = -1, PROGRAM_TEAM = 0 };

bool slots_init(void);
/* Forgets every thread, after fork. */
void slots_reset(void);
int slots_team_of(const void *pool);
/* Claims a slot's CPU for this process, unless another that is not our ancestor has it. */
bool slots_claim(int slot);
/* The least used slot after the main thread's, which counts as used. */
int slots_take(int team, int main_slot);
void slots_give_back(int team, int slot, int main_slot);
