#include "process.h"

#include <errno.h>

#include "llvm_fork.h"
#include "next.h"
#include "plan.h"
#include "runtimes.h"
#include "slots.h"
#include "threads.h"

__thread struct placement *own_placement;
pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;
_Atomic int main_slot = NO_SLOT;
_Atomic bool main_has_begun, team_has_begun, teams_float;

static struct placement main_placement;
static main_function *program_main;

void placement_assign(struct placement *placement, int cpu) {
    placement->cpu = cpu;
    journal_put(placement->record, RECORD_ASSIGNED, cpu + 1);
}

bool placement_is_ours(const struct placement *placement, const mask_word *mask) {
    if (!placement || !plan.slots || placement->is_chosen) return false;
    int cpu = placement->cpu;
    return cpu == NO_CPU || mask_is_only(mask, cpu);
}

static void adopt_main_thread(pid_t creator) {
    main_placement = (struct placement){.tid = own_tid(), .cpu = NO_CPU};
    main_placement.record = journal_open(creator, ROLE_MAIN, program_invocation_short_name, NO_CPU);
    own_placement = &main_placement;
    main_slot = NO_SLOT;
}

/* Moves the main thread to its slot, or frees it if it has none. */
static void move_main(void) {
    int cpu = main_slot == NO_SLOT || plan.floats_main || teams_float ? NO_CPU : (int)plan.cpus[main_slot];
    MASK(mask);
    mask_only(mask, cpu);
    if (mask_set(main_placement.tid, cpu == NO_CPU ? plan.all : mask)) placement_assign(&main_placement, cpu);
}

static bool main_is_ours(void) {
    MASK(mask);
    return mask_get(main_placement.tid, mask) && placement_is_ours(&main_placement, mask);
}

void process_settle_main(bool is_for_openmp) {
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

void process_begin_team(void) {
    bool is_first_team = !atomic_exchange(&team_has_begun, true);
    if (plan.has_rival_places) return journal_flag(HEADER_RIVAL_PLACES);
    if (is_first_team && main_slot != 0 && !slots_claim(0)) {
        teams_float = true;
        if (main_is_ours()) move_main();
    }
    if (teams_float) return;
    process_settle_main(true);
    if (!own_placement || !own_placement->owes_first_place || own_placement->is_chosen) return;
    own_placement->owes_first_place = false;
    mask_bind(plan.cpus[0]);
    placement_assign(own_placement, NO_CPU);
}

void process_review_openmp_binding(void) {
    MASK(mask);
    if (!own_placement || !plan.slots || !mask_get(0, mask)) return;
    bool is_first_place = mask_is_only(mask, plan.cpus[0]);
    if (plan.has_rival_places) {
        own_placement->is_chosen = !mask_equal(mask, plan.all);
        return placement_assign(own_placement, NO_CPU);
    }
    if (teams_float && own_placement->cpu == NO_CPU) {
        mask_set(0, plan.all);
        return;
    }
    /* GCC's runtime moves any thread that enters a parallel region, even one with no team. */
    if (own_placement != &main_placement && own_placement->cpu != NO_CPU && is_first_place) {
        own_placement->owes_first_place = true;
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

/* Holds no lock across fork: other handlers join threads. The child starts afresh anyway. */
static void start_child(void) {
    int saved = errno;
    MASK(mask);
    bool is_ours = mask_get(0, mask) && placement_is_ours(own_placement, mask);
    pid_t creator = own_placement ? own_placement->tid : getppid();
    if (is_ours) {
        mask_set(0, plan.all);
    } else if (own_placement) {
        journal_flag(HEADER_PASSED_OWN_MASK);
        plan_narrow();
    }
    plan.is_first_process = team_has_begun = teams_float = false;
    pthread_mutex_init(&process_lock, NULL);
    slots_reset();
    threads_reset();
    adopt_main_thread(creator);
    llvm_fork_respell_places();
    errno = saved;
}

static bool start(void) {
    if (!plan_init() || !slots_init() || !threads_init()) return false;
    plan.floats_main |= runtime_needs_whole_list();
    journal_init();
    adopt_main_thread(plan.is_first_process ? 0 : getppid());
    if (plan.was_cut_to_one) journal_flag(HEADER_CUT_TO_ONE);
    /* What constructors touch first should lie near the CPU that main() will run on. */
    if (plan.is_first_process && plan.slots > 1 && mask_bind(plan.cpus[0])) mask_set(0, plan.all);
    return !pthread_atfork(NULL, NULL, start_child);
}

/* The first call comes before the second thread, so it needs no lock. It can recur through malloc. */
bool process_is_ready(void) {
    static bool has_looked_up, has_tried, is_ready;
    if (has_tried) return is_ready;
    int saved = errno;
    has_tried = true;
    if (!has_looked_up) next_init();
    has_looked_up = true;
    /* Sanitizers start up before libc has an environment, and musl learns the program's name late. */
    has_tried = environ && program_invocation_short_name;
    is_ready = has_tried && start();
    errno = saved;
    return is_ready;
}

static int begin(int argc, char **argv, char **envp) {
    if (!process_is_ready()) return program_main(argc, argv, envp);
    int saved = errno;
    pthread_mutex_lock(&process_lock);
    main_has_begun = true;
    if (plan.is_first_process) process_settle_main(false);
    pthread_mutex_unlock(&process_lock);
    runtime_share_thread_counts();
    errno = saved;
    return program_main(argc, argv, envp);
}

EXPORT int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini,
                             void *loader_fini, void *stack_end) {
    program_main = main;
    process_is_ready();
    return next.__libc_start_main(begin, argc, argv, init, fini, loader_fini, stack_end);
}

__attribute__((constructor)) static void at_load(void) { process_is_ready(); }

/* The child of a vfork still sees its parent's state. */
__attribute__((destructor)) static void at_exit(void) {
    if (getpid() == main_placement.tid) journal_close_process(main_placement.record);
}

/* How shells and Python's multiprocessing end their children. */
EXPORT void _exit(int status) {
    if (process_is_ready()) at_exit();
    next._exit(status);
    __builtin_unreachable();
}
