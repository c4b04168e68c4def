/* Frees a thread's slot once it has ended and has been joined or detached. */
#include "thread_records.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "slots.h"

enum { BUCKETS = 509 };

static struct thread *joinable[BUCKETS];
unsigned long threads_started;
pthread_key_t thread_key;

/* The caller holds process_lock, and frees what this returns once it has dropped the lock. */
static struct thread *retire_if_done(struct thread *thread) {
    if (!thread->has_ended || !thread->is_joined_or_detached) return NULL;
    if (thread->slot != NO_SLOT) slots_release(thread->team, thread->slot, main_slot);
    return thread;
}

static void on_thread_end(void *data) {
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

void thread_records_add_joinable(struct thread *thread) {
    pthread_mutex_lock(&process_lock);
    thread->next_joinable = joinable[thread->handle % BUCKETS];
    joinable[thread->handle % BUCKETS] = thread;
    pthread_mutex_unlock(&process_lock);
}

void thread_records_discard(struct thread *thread) {
    pthread_mutex_lock(&process_lock);
    thread->has_ended = thread->is_joined_or_detached = true;
    retire_if_done(thread);
    pthread_mutex_unlock(&process_lock);
    free(thread);
}

void thread_records_note_joined(pthread_t handle) {
    pthread_mutex_lock(&process_lock);
    struct thread **link = &joinable[handle % BUCKETS];
    while (*link && (*link)->handle != handle) link = &(*link)->next_joinable;
    struct thread *thread = *link;
    if (thread) {
        *link = thread->next_joinable;
        thread->is_joined_or_detached = true;
        thread = retire_if_done(thread);
    }
    pthread_mutex_unlock(&process_lock);
    free(thread);
}

bool thread_records_init(void) { return !pthread_key_create(&thread_key, on_thread_end); }

void thread_records_reset(void) {
    if (threads_started) memset(joinable, 0, sizeof joinable);
    threads_started = 0;
    pthread_setspecific(thread_key, NULL);
}
