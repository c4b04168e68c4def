/* Binds the main thread, and reviews the masks that OpenMP runtimes set. */
#include "placement.h"

#include <errno.h>

#include "plan.h"
#include "slots.h"

__thread struct placement *own_placement;
pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;
_Atomic int main_slot = NO_SLOT;
_Atomic bool main_has_begun, team_has_begun, teams_are_unbound;
struct placement main_placement;

void placement_assign(struct placement *placement, int cpu) {
    placement->cpu = cpu;
    journal_put(placement->record, RECORD_ASSIGNED, cpu + 1);
}

bool placement_is_ours(const struct placement *placement, const mask_word *mask) {
    if (!placement || !plan.slots || placement->is_set_by_program) return false;
    int cpu = placement->cpu;
    return cpu == NO_CPU || mask_is_only(mask, cpu);
}

void placement_adopt_main(pid_t creator) {
    main_placement = (struct placement){.tid = own_tid(), .cpu = NO_CPU};
    main_placement.record = journal_open(creator, ROLE_MAIN, program_invocation_short_name, NO_CPU);
    own_placement = &main_placement;
    main_slot = NO_SLOT;
}

/* Binds the main thread to its slot, or gives it the whole list if it has none. */
static void move_main(void) {
    int cpu = main_slot == NO_SLOT || plan.floats_main || teams_are_unbound ? NO_CPU : (int)plan.cpus[main_slot];
    MASK(mask);
    mask_only(mask, cpu);
    if (mask_set(main_placement.tid, cpu == NO_CPU ? plan.all : mask)) placement_assign(&main_placement, cpu);
}

static bool main_is_ours(void) {
    MASK(mask);
    return mask_get(main_placement.tid, mask) && placement_is_ours(&main_placement, mask);
}

void placement_bind_main(bool is_for_openmp) {
    /* The first process's constructors all get the whole list, even after one has started a pool. */
    if (plan.is_first_process && !main_has_begun) return;
    if (main_slot == 0 || (main_slot != NO_SLOT && !is_for_openmp) || !main_is_ours()) return;
    for (unsigned slot = 0; slot < plan.slots; slot++) {
        if (!slots_claim(slot) && !is_for_openmp) continue;
        main_slot = slot;
        move_main();
        return;
    }
}

void placement_begin_team(void) {
    bool is_first_team = !atomic_exchange(&team_has_begun, true);
    if (plan.has_foreign_places) return journal_flag(HEADER_FOREIGN_PLACES);
    if (is_first_team && main_slot != 0 && !slots_claim(0)) {
        teams_are_unbound = true;
        if (main_is_ours()) move_main();
    }
    if (teams_are_unbound) return;
    placement_bind_main(true);
    if (!own_placement || !own_placement->wants_first_place || own_placement->is_set_by_program) return;
    own_placement->wants_first_place = false;
    mask_bind(plan.cpus[0]);
    placement_assign(own_placement, NO_CPU);
}

void placement_review_openmp_binding(void) {
    MASK(mask);
    if (!own_placement || !plan.slots || !mask_get(0, mask)) return;
    bool is_first_place = mask_is_only(mask, plan.cpus[0]);
    if (plan.has_foreign_places) {
        own_placement->is_set_by_program = !mask_equal(mask, plan.all);
        return placement_assign(own_placement, NO_CPU);
    }
    if (teams_are_unbound && own_placement->cpu == NO_CPU) {
        mask_set(0, plan.all);
        return;
    }
    /* GCC's runtime moves any thread that enters a parallel region, even one with no team. */
    if (own_placement != &main_placement && own_placement->cpu != NO_CPU && is_first_place) {
        own_placement->wants_first_place = true;
        mask_bind(own_placement->cpu);
        return;
    }
    if (own_placement != &main_placement || !(is_first_place || mask_equal(mask, plan.all))) {
        placement_assign(own_placement, NO_CPU);
        return;
    }
    /* A runtime binds the main thread even in a process that will never start a team. */
    pthread_mutex_lock(&process_lock);
    if (main_slot == NO_SLOT && is_first_place && !plan.is_first_process && slots_claim(0)) main_slot = 0;
    move_main();
    pthread_mutex_unlock(&process_lock);
}
