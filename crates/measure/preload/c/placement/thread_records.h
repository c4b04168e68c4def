/* The record of each thread that the preload has started. It holds the thread's slot until the thread
 * has ended and has been joined or detached. The CPU that a thread gets therefore depends on the
 * program's order of calls, and never on how quickly another thread finished. */
#pragma once

#include "../thread_start.h"
#include "placement.h"

struct thread {
    /* It comes first, so that a pointer to it is also one to the record. */
    struct thread_start start;
    struct placement placement;
    pid_t creator;
    int role, team, slot;
    /* The file name of the program or library that asked for the thread. */
    char starter[8 * (RECORD_NAME - RECORD_STARTER) + 1];
    /* The creator holds this lock until the thread is on its CPU. */
    pthread_mutex_t start_lock;
    bool has_ended, is_joined_or_detached;
    /* A JVM thread counts as a helper until its name shows that it is a worker. */
    bool awaits_name;
    /* The mask in its attributes is an OpenMP place that another process has taken. */
    bool ignores_own_mask;
    pthread_t handle;
    struct thread *next_joinable;
};

extern unsigned long threads_started;
/* This key holds the calling thread's record, and its destructor sees the thread end. */
extern pthread_key_t thread_key;

bool thread_records_init(void);
/* Forgets every thread, in the child of a fork. */
void thread_records_reset(void);
/* Remembers a thread that has yet to be joined or detached. */
void thread_records_add_joinable(struct thread *thread);
/* Notes that the thread with this handle is being joined or detached. */
void thread_records_note_joined(pthread_t handle);
/* Frees the record and the slot of a thread that could not be started. */
void thread_records_discard(struct thread *thread);
