/* The state of placement in one process: who set each thread's mask, and where the main thread
 * runs.
 *
 * The first process's main thread is bound to the first CPU when main() begins. In its descendants
 * the main thread keeps the whole list until it starts a worker. Shells and process pools would
 * otherwise put all their children on one CPU. */
#pragma once

#include <pthread.h>

#include "journal.h"
#include "mask.h"

enum { NO_CPU = -1 };

/* Where one thread is bound, and who bound it. */
struct placement {
    pid_t tid;
    /* The CPU that we bound it to, or NO_CPU. */
    _Atomic int cpu;
    /* The program has set the mask itself, even if only to what it was. */
    _Atomic bool is_set_by_program;
    /* These track whether the program restores a mask that it has read; see affinity.c. */
    bool has_moved, has_come_back, was_told_all, was_told_one;
    /* OpenMP wants this worker on its first place, which matters only once it starts a team. */
    bool wants_first_place;
    unsigned long hash_before_move;
    journal_word *record;
};

/* The calling thread's placement, or NULL if the preload did not start it. */
extern __thread struct placement *own_placement __attribute__((tls_model("initial-exec")));
extern struct placement main_placement;
extern pthread_mutex_t process_lock;
extern _Atomic int main_slot;
extern _Atomic bool main_has_begun, team_has_begun;
/* Another process of the run had OpenMP's first place when this one's first team began. Both have
 * the same places, so this one's teams are left to the kernel, within the list. */
extern _Atomic bool teams_are_unbound;

/* Makes the calling thread the main thread, as a process starts or after fork. */
void placement_adopt_main(pid_t creator);
/* Records the CPU that a thread has been bound to. */
void placement_assign(struct placement *placement, int cpu);
/* Whether `mask`, the thread's present one, comes from us or OpenMP and not from the program. */
bool placement_is_ours(const struct placement *placement, const mask_word *mask);

/* Binds the main thread, as a worker is about to start. The caller holds process_lock. */
void placement_bind_main(bool is_for_openmp);
/* Prepares for an OpenMP thread that is about to start. The caller holds process_lock. */
void placement_begin_team(void);
/* Accepts or corrects the mask that an OpenMP runtime has just given the calling thread. */
void placement_review_openmp_binding(void);
