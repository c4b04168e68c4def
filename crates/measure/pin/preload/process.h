/* The life of a process under eaves, and where its main thread runs.
 *
 * The first process's main thread is bound to the first CPU when main() begins. In descendants it
 * keeps the whole list until it starts a worker: shells and process pools would otherwise pile
 * their children on one CPU. */
#pragma once

#include <pthread.h>

#include "journal.h"
#include "mask.h"

enum { NO_CPU = -1 };

/* Who chose a thread's mask. */
struct placement {
    pid_t tid;
    /* The CPU that we bound it to, or NO_CPU. */
    _Atomic int cpu;
    /* The program has set the mask, if only to what it was. */
    _Atomic bool is_chosen;
    bool has_moved, has_come_back, was_told_all, was_told_one;
    /* OpenMP wants this worker on its first place, which matters only once it starts a team. */
    bool owes_first_place;
    unsigned long hash_before_move;
    journal_word *record;
};

/* The calling thread's, or NULL if it was not started through us. */
extern __thread struct placement *own_placement __attribute__((tls_model("initial-exec")));
extern pthread_mutex_t process_lock;
extern _Atomic int main_slot;
extern _Atomic bool main_has_begun, team_has_begun;
/* Another process of the run had OpenMP's first place when this one's first team began. The places
 * are the same for both, so this one's teams are left to the kernel, within the list. */
extern _Atomic bool teams_float;

/* Whether there is a plan. Every wrapper asks first, since constructors may run before ours. */
bool process_is_ready(void);
void placement_assign(struct placement *placement, int cpu);
/* Whether `mask`, the thread's present one, comes from us or OpenMP and not from the program. */
bool placement_is_ours(const struct placement *placement, const mask_word *mask);

/* A worker is about to start. The caller holds process_lock. */
void process_settle_main(bool is_for_openmp);
/* An OpenMP thread is about to start. The caller holds process_lock. */
void process_begin_team(void);
/* An OpenMP runtime has just set the calling thread's mask. */
void process_review_openmp_binding(void);
