/* Chooses the least used CPU of the list for each new worker. */
#include "slots.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "files.h"
#include "journal.h"
#include "plan.h"

enum { TEAMS = 16, GENERATIONS = 64 };

static const void *pools[TEAMS];
/* The number of threads on each slot, team after team. */
static unsigned *loads;
static size_t load_bytes;
static bool is_in_use;

bool slots_init(void) {
    load_bytes = TEAMS * (plan.slots + 1) * sizeof *loads;
    return (loads = map_zeroed(load_bytes));
}

void slots_reset(void) {
    if (is_in_use) memset(loads, 0, load_bytes);
    is_in_use = false;
}

int slots_team_of(const void *pool) {
    for (int team = PROGRAM_TEAM + 1; team < TEAMS; team++) {
        if (!pools[team]) pools[team] = pool;
        if (pools[team] == pool) return team;
    }
    return PROGRAM_TEAM;
}

/* Returns 0 for a process that has ended. */
static pid_t parent_of(pid_t pid) {
    char path[32], text[128], state;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    const char *after_name = read_text(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    int parent;
    return after_name && sscanf(after_name, ") %c %d", &state, &parent) == 2 && state != 'Z' ? parent : 0;
}

/* Whether this process runs at the same time as ours. An ancestor is assumed to be waiting for us,
 * as a shell or a driver script does. */
static bool is_concurrent(pid_t pid) {
    if (!pid || pid == getpid() || !parent_of(pid)) return false;
    pid_t ancestor = getppid();
    for (int generation = 0; ancestor && generation < GENERATIONS; generation++) {
        if (ancestor == pid) return false;
        ancestor = parent_of(ancestor);
    }
    return true;
}

bool slots_claim(int slot) {
    journal_word *claim = plan.is_first_process ? NULL : journal_claim_on(plan.cpus[slot]);
    if (!claim) return true;
    uint64_t holder = *claim;
    do {
        if (is_concurrent(holder)) return false;
    } while (!atomic_compare_exchange_weak(claim, &holder, getpid()));
    return true;
}

int slots_take(int team, int main_slot) {
    unsigned *load = loads + team * plan.slots, least = UINT_MAX;
    int start = main_slot == NO_SLOT ? 0 : main_slot, chosen = NO_SLOT;
    for (unsigned step = 1; step <= plan.slots; step++) {
        int slot = (start + step) % plan.slots;
        unsigned threads = load[slot] + (slot == start);
        /* If the workers are spread evenly, the main thread's slot is next, as it may only be
         * waiting. */
        unsigned rank = 2 * threads - (slot == start);
        if (rank < least) least = rank, chosen = slot;
        /* A pool's workers exist whether or not they work, so they claim nothing. */
        if (!threads && (team != PROGRAM_TEAM || slots_claim(slot))) {
            chosen = slot;
            break;
        }
    }
    load[chosen]++;
    is_in_use = true;
    return chosen;
}

void slots_release(int team, int slot, int main_slot) {
    if (--loads[team * plan.slots + slot] || team != PROGRAM_TEAM || slot == main_slot) return;
    journal_word *claim = journal_claim_on(plan.cpus[slot]);
    uint64_t ours = getpid();
    if (claim) atomic_compare_exchange_strong(claim, &ours, 0);
}
