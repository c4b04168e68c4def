/* Sets placement up when a process starts or forks, and closes its records when it exits. */
#include "process.h"

#include <errno.h>

#include "llvm_fork.h"
#include "next.h"
#include "placement.h"
#include "plan.h"
#include "runtimes.h"
#include "slots.h"
#include "thread_records.h"

static main_function *program_main;

/* Resets the state in the child of a fork. No lock is held across fork, because other fork handlers
 * join threads. */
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
    plan.is_first_process = team_has_begun = teams_are_unbound = false;
    pthread_mutex_init(&process_lock, NULL);
    slots_reset();
    thread_records_reset();
    placement_adopt_main(creator);
    llvm_fork_rewrite_places();
    errno = saved;
}

static bool start(void) {
    if (!plan_init() || !slots_init() || !thread_records_init()) return false;
    plan.floats_main |= runtime_needs_whole_list();
    journal_init();
    placement_adopt_main(plan.is_first_process ? 0 : getppid());
    if (plan.inherited_one_cpu) journal_flag(HEADER_INHERITED_ONE_CPU);
    /* Visit the CPU that main() will run on, so that the pages which constructors touch first lie
     * near it. */
    if (plan.is_first_process && plan.slots > 1 && mask_bind(plan.cpus[0])) mask_set(0, plan.all);
    return !pthread_atfork(NULL, NULL, start_child);
}

/* The first call comes before the second thread exists, so it needs no lock. It can recur through
 * malloc. */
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

static int run_main(int argc, char **argv, char **envp) {
    if (!process_is_ready()) return program_main(argc, argv, envp);
    int saved = errno;
    pthread_mutex_lock(&process_lock);
    main_has_begun = true;
    if (plan.is_first_process) placement_bind_main(false);
    pthread_mutex_unlock(&process_lock);
    runtime_share_thread_counts();
    errno = saved;
    return program_main(argc, argv, envp);
}

EXPORT int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini,
                             void *loader_fini, void *stack_end) {
    program_main = main;
    process_is_ready();
    return next.__libc_start_main(run_main, argc, argv, init, fini, loader_fini, stack_end);
}

__attribute__((constructor)) static void at_load(void) { process_is_ready(); }

/* The child of a vfork still sees its parent's state, and must leave it alone. */
__attribute__((destructor)) void process_end(void) {
    if (getpid() == main_placement.tid) journal_close_process(main_placement.record);
}
