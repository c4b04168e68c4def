#include "threads.h"

#include <errno.h>
#include <string.h>

#include "affinity.h"
#include "modules.h"
#include "next.h"
#include "plan.h"
#include "process.h"
#include "runtimes.h"
#include "slots.h"

/* A thread keeps its slot until it has ended and has been joined or detached. So which CPU a thread
 * gets depends on the program's order of calls, never on how quickly another thread finished. */
struct thread {
    struct placement placement;
    void *routine, *argument;
    pid_t creator;
    int role, team, slot;
    char starter[8 * (RECORD_NAME - RECORD_STARTER) + 1];
    /* Held by the creator until the thread is on its CPU. */
    pthread_mutex_t gate;
    bool has_ended, is_let_go;
    /* It counts as a helper until its name says that it is a worker. */
    bool awaits_name;
    /* The mask in its attributes is a place of OpenMP's that another process has. */
    bool ignores_own_mask;
    pthread_t handle;
    struct thread *next_joinable;
};

enum { BUCKETS = 509 };

static struct thread *joinable[BUCKETS];
static unsigned long threads_started;
static pthread_key_t ending;

/* The caller holds process_lock, and frees what this returns once it has dropped the lock. */
static struct thread *retire_if_done(struct thread *thread) {
    if (!thread->has_ended || !thread->is_let_go) return NULL;
    if (thread->slot != NO_SLOT) slots_give_back(thread->team, thread->slot, main_slot);
    return thread;
}

static void on_end(void *data) {
    struct thread *thread = data;
    int saved = errno;
    own_placement = NULL;
    journal_close(thread->placement.record);
    pthread_mutex_lock(&process_lock);
    thread->has_ended = true;
    thread = retire_if_done(thread);
    pthread_mutex_unlock(&process_lock);
    free(thread);
    errno = saved;
}

static void let_go(pthread_t handle) {
    if (!process_is_ready()) return;
    pthread_mutex_lock(&process_lock);
    struct thread **link = &joinable[handle % BUCKETS];
    while (*link && (*link)->handle != handle) link = &(*link)->next_joinable;
    struct thread *thread = *link;
    if (thread) {
        *link = thread->next_joinable;
        thread->is_let_go = true;
        thread = retire_if_done(thread);
    }
    pthread_mutex_unlock(&process_lock);
    free(thread);
}

bool threads_init(void) { return !pthread_key_create(&ending, on_end); }

void threads_reset(void) {
    if (threads_started) memset(joinable, 0, sizeof joinable);
    threads_started = 0;
    pthread_setspecific(ending, NULL);
}

static int role_of(const struct module *starter, unsigned long number) {
    if (plan_skips(number)) return ROLE_SKIPPED;
    if (starter->kind == MODULE_HELPER || runtime_is_jvm(starter)) return ROLE_HELPER;
    return starter->kind == MODULE_OPENMP && !plan.skip ? ROLE_OPENMP : ROLE_WORKER;
}

static int team_of(const struct module *starter, const void *routine) {
    if (starter->kind == MODULE_POOL || starter->kind == MODULE_OPENMP) return slots_team_of(starter->segments);
    return runtime_is_node() ? slots_team_of(routine) : PROGRAM_TEAM;
}

/* The caller holds process_lock, and has settled the main thread. */
static int take_cpu(struct thread *thread, int team) {
    thread->team = team;
    thread->slot = slots_take(team, main_slot);
    return plan.cpus[thread->slot];
}

/* Decides where the thread will run. NULL leaves it alone. */
static struct thread *prepare(void *routine, void *argument, const void *caller) {
    struct thread *thread = process_is_ready() ? calloc(1, sizeof *thread) : NULL;
    if (!thread) return NULL;
    struct module starter = module_starting(routine, caller);
    affinity_note_starter(&starter);
    strncpy(thread->starter, starter.name, sizeof thread->starter - 1);
    thread->routine = routine;
    thread->argument = argument;
    thread->creator = own_tid();
    thread->slot = NO_SLOT;
    thread->placement.cpu = NO_CPU;
    bool is_go = runtime_is_go(&starter);

    pthread_mutex_lock(&process_lock);
    thread->role = role_of(&starter, threads_started++);
    thread->awaits_name = thread->role == ROLE_HELPER && runtime_is_jvm(&starter);
    if (plan.slots && thread->role == ROLE_OPENMP) process_begin_team();
    if (thread->role == ROLE_OPENMP && teams_float) {
        thread->role = ROLE_WORKER;
        thread->ignores_own_mask = true;
    } else if (plan.slots && thread->role == ROLE_WORKER && !is_go) {
        process_settle_main(false);
        if (!runtime_is_java_launcher(&starter))
            thread->placement.cpu = take_cpu(thread, team_of(&starter, routine));
        else if (main_slot != NO_SLOT && !plan.floats_main)
            thread->placement.cpu = plan.cpus[main_slot];
    }
    pthread_mutex_unlock(&process_lock);
    pthread_mutex_init(&thread->gate, NULL);
    pthread_mutex_lock(&thread->gate);
    return thread;
}

/* In musl, attributes cannot hold a mask. */
#pragma weak pthread_attr_getaffinity_np

/* glibc answers with every bit set for attributes that hold no mask. */
static bool holds_mask(const pthread_attr_t *attributes) {
    mask_word mask[mask_words + 1];
    if (!attributes || !pthread_attr_getaffinity_np) return false;
    return pthread_attr_getaffinity_np(attributes, sizeof mask, (cpu_set_t *)mask) || mask[mask_words] != ~0UL;
}

static void move(struct thread *thread, const pthread_attr_t *attributes) {
    if (holds_mask(attributes) && !thread->ignores_own_mask) {
        thread->placement.is_chosen = thread->role != ROLE_OPENMP;
    } else if (plan.slots) {
        MASK(own);
        mask_only(own, thread->placement.cpu);
        bool is_aside = thread->role == ROLE_HELPER || thread->role == ROLE_SKIPPED;
        const mask_word *mask = thread->placement.cpu != NO_CPU ? own : is_aside ? plan.for_helpers : plan.all;
        next.pthread_setaffinity_np(thread->handle, MASK_BYTES, (const cpu_set_t *)mask);
    }
}

/* Moves the thread, which usually has not run yet, and opens its gate. */
static void release(struct thread *thread, pthread_t handle, const pthread_attr_t *attributes) {
    int state = PTHREAD_CREATE_JOINABLE;
    if (attributes) pthread_attr_getdetachstate(attributes, &state);
    thread->handle = handle;
    thread->is_let_go = state == PTHREAD_CREATE_DETACHED;
    move(thread, attributes);
    /* An earlier thread with this handle was joined in a way that we do not wrap. */
    let_go(handle);
    if (!thread->is_let_go) {
        pthread_mutex_lock(&process_lock);
        thread->next_joinable = joinable[handle % BUCKETS];
        joinable[handle % BUCKETS] = thread;
        pthread_mutex_unlock(&process_lock);
    }
    pthread_mutex_unlock(&thread->gate);
}

static void abandon(struct thread *thread) {
    pthread_mutex_unlock(&thread->gate);
    pthread_mutex_lock(&process_lock);
    thread->has_ended = thread->is_let_go = true;
    retire_if_done(thread);
    pthread_mutex_unlock(&process_lock);
    free(thread);
}

static void enter(struct thread *thread) {
    pthread_mutex_lock(&thread->gate);
    pthread_mutex_unlock(&thread->gate);
    own_placement = &thread->placement;
    own_placement->tid = own_tid();
    own_placement->record = journal_open(thread->creator, thread->role, thread->starter, own_placement->cpu);
    pthread_setspecific(ending, thread);
}

static void *run_posix(void *data) {
    struct thread *thread = data;
    enter(thread);
    return ((void *(*)(void *))thread->routine)(thread->argument);
}

static int run_c11(void *data) {
    struct thread *thread = data;
    enter(thread);
    return ((int (*)(void *))thread->routine)(thread->argument);
}

EXPORT int pthread_create(pthread_t *handle, const pthread_attr_t *attributes,
                          void *(*routine)(void *), void *argument) {
    struct thread *thread = prepare(routine, argument, CALLER);
    if (!thread) return next.pthread_create(handle, attributes, routine, argument);
    int error = next.pthread_create(handle, attributes, run_posix, thread);
    error ? abandon(thread) : release(thread, *handle, attributes);
    return error;
}

EXPORT int thrd_create(pthread_t *handle, int (*routine)(void *), void *argument) {
    struct thread *thread = prepare(routine, argument, CALLER);
    if (!thread) return next.thrd_create(handle, routine, argument);
    int error = next.thrd_create(handle, run_c11, thread);
    error ? abandon(thread) : release(thread, *handle, NULL);
    return error;
}

/* The JVM names each thread from within it, before any Java code runs there. */
EXPORT int pthread_setname_np(pthread_t handle, const char *name) {
    struct thread *thread = process_is_ready() && handle == pthread_self() ? pthread_getspecific(ending) : NULL;
    if (thread && thread->awaits_name && plan.slots && !runtime_is_jvm_service(name)) {
        pthread_mutex_lock(&process_lock);
        process_settle_main(false);
        int cpu = take_cpu(thread, PROGRAM_TEAM);
        pthread_mutex_unlock(&process_lock);
        journal_put(thread->placement.record, RECORD_ROLE, ROLE_WORKER);
        if (mask_bind(cpu)) placement_assign(&thread->placement, cpu);
    }
    if (thread) thread->awaits_name = false;
    return next.pthread_setname_np(handle, name);
}

EXPORT int pthread_join(pthread_t handle, void **result) {
    let_go(handle);
    return next.pthread_join(handle, result);
}

EXPORT int pthread_detach(pthread_t handle) {
    let_go(handle);
    return next.pthread_detach(handle);
}

EXPORT int thrd_join(pthread_t handle, int *result) {
    let_go(handle);
    return next.thrd_join(handle, result);
}

EXPORT int thrd_detach(pthread_t handle) {
    let_go(handle);
    return next.thrd_detach(handle);
}
