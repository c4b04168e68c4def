/* Chooses the role and the CPU of each new thread, and binds it. */
#include "threads.h"

#include <string.h>

#include "affinity.h"
#include "modules.h"
#include "next.h"
#include "plan.h"
#include "process.h"
#include "runtimes.h"
#include "slots.h"
#include "thread_records.h"

static int role_of(const struct module *starter, unsigned long number) {
    if (plan_skips(number)) return ROLE_SKIPPED;
    if (starter->kind == MODULE_HELPER || runtime_is_jvm(starter)) return ROLE_HELPER;
    return starter->kind == MODULE_OPENMP && !plan.skip ? ROLE_OPENMP : ROLE_WORKER;
}

static int team_of(const struct module *starter, const void *routine) {
    if (starter->kind == MODULE_POOL || starter->kind == MODULE_OPENMP) return slots_team_of(starter->segments);
    return runtime_is_node() ? slots_team_of(routine) : PROGRAM_TEAM;
}

/* The caller holds process_lock, and has already bound the main thread. */
static int take_cpu(struct thread *thread, int team) {
    thread->team = team;
    thread->slot = slots_take(team, main_slot);
    return plan.cpus[thread->slot];
}

struct thread_start *threads_prepare(const void *routine, const void *caller) {
    struct thread *thread = process_is_ready() ? calloc(1, sizeof *thread) : NULL;
    if (!thread) return NULL;
    struct module starter = module_starting(routine, caller);
    affinity_note_starter(&starter);
    strncpy(thread->starter, starter.name, sizeof thread->starter - 1);
    thread->start.is_placed = true;
    thread->creator = own_tid();
    thread->slot = NO_SLOT;
    thread->placement.cpu = NO_CPU;
    bool is_go = runtime_is_go(&starter);

    pthread_mutex_lock(&process_lock);
    thread->role = role_of(&starter, threads_started++);
    thread->awaits_name = thread->role == ROLE_HELPER && runtime_is_jvm(&starter);
    if (plan.slots && thread->role == ROLE_OPENMP) placement_begin_team();
    if (thread->role == ROLE_OPENMP && teams_are_unbound) {
        thread->role = ROLE_WORKER;
        thread->ignores_own_mask = true;
    } else if (plan.slots && thread->role == ROLE_WORKER && !is_go) {
        placement_bind_main(false);
        if (!runtime_is_java_launcher(&starter))
            thread->placement.cpu = take_cpu(thread, team_of(&starter, routine));
        else if (main_slot != NO_SLOT && !plan.floats_main)
            thread->placement.cpu = plan.cpus[main_slot];
    }
    pthread_mutex_unlock(&process_lock);
    pthread_mutex_init(&thread->start_lock, NULL);
    pthread_mutex_lock(&thread->start_lock);
    return &thread->start;
}

/* In musl, attributes cannot hold a mask. */
#pragma weak pthread_attr_getaffinity_np

/* glibc answers with every bit set for attributes that hold no mask. */
static bool holds_mask(const pthread_attr_t *attributes) {
    mask_word mask[mask_words + 1];
    if (!attributes || !pthread_attr_getaffinity_np) return false;
    return pthread_attr_getaffinity_np(attributes, sizeof mask, (cpu_set_t *)mask) || mask[mask_words] != ~0UL;
}

static void bind_thread(struct thread *thread, const pthread_attr_t *attributes) {
    if (holds_mask(attributes) && !thread->ignores_own_mask) {
        thread->placement.is_set_by_program = thread->role != ROLE_OPENMP;
    } else if (plan.slots) {
        MASK(own);
        mask_only(own, thread->placement.cpu);
        bool is_helper = thread->role == ROLE_HELPER || thread->role == ROLE_SKIPPED;
        const mask_word *mask = thread->placement.cpu != NO_CPU ? own : is_helper ? plan.for_helpers : plan.all;
        next.pthread_setaffinity_np(thread->handle, MASK_BYTES, (const cpu_set_t *)mask);
    }
}

void threads_created(struct thread_start *start, pthread_t handle, const pthread_attr_t *attributes) {
    struct thread *thread = (struct thread *)start;
    int state = PTHREAD_CREATE_JOINABLE;
    if (attributes) pthread_attr_getdetachstate(attributes, &state);
    thread->handle = handle;
    thread->is_joined_or_detached = state == PTHREAD_CREATE_DETACHED;
    bind_thread(thread, attributes);
    /* An earlier thread with this handle may have been joined by a function that we do not wrap. */
    thread_records_note_joined(handle);
    if (!thread->is_joined_or_detached) thread_records_add_joinable(thread);
    pthread_mutex_unlock(&thread->start_lock);
}

void threads_abandon(struct thread_start *start) {
    struct thread *thread = (struct thread *)start;
    pthread_mutex_unlock(&thread->start_lock);
    thread_records_discard(thread);
}

void threads_enter(struct thread_start *start) {
    struct thread *thread = (struct thread *)start;
    pthread_mutex_lock(&thread->start_lock);
    pthread_mutex_unlock(&thread->start_lock);
    own_placement = &thread->placement;
    own_placement->tid = own_tid();
    own_placement->record = journal_open(thread->creator, thread->role, thread->starter, own_placement->cpu);
    pthread_setspecific(thread_key, thread);
}

/* The JVM names each thread from within it, before any Java code runs there. */
EXPORT int pthread_setname_np(pthread_t handle, const char *name) {
    struct thread *thread = process_is_ready() && handle == pthread_self() ? pthread_getspecific(thread_key) : NULL;
    if (thread && thread->awaits_name && plan.slots && !runtime_is_jvm_service(name)) {
        pthread_mutex_lock(&process_lock);
        placement_bind_main(false);
        int cpu = take_cpu(thread, PROGRAM_TEAM);
        pthread_mutex_unlock(&process_lock);
        journal_put(thread->placement.record, RECORD_ROLE, ROLE_WORKER);
        if (mask_bind(cpu)) placement_assign(&thread->placement, cpu);
    }
    if (thread) thread->awaits_name = false;
    return next.pthread_setname_np(handle, name);
}

EXPORT int pthread_join(pthread_t handle, void **result) {
    if (process_is_ready()) thread_records_note_joined(handle);
    return next.pthread_join(handle, result);
}

EXPORT int pthread_detach(pthread_t handle) {
    if (process_is_ready()) thread_records_note_joined(handle);
    return next.pthread_detach(handle);
}

EXPORT int thrd_join(pthread_t handle, int *result) {
    if (process_is_ready()) thread_records_note_joined(handle);
    return next.thrd_join(handle, result);
}

EXPORT int thrd_detach(pthread_t handle) {
    if (process_is_ready()) thread_records_note_joined(handle);
    return next.thrd_detach(handle);
}
