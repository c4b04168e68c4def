/* Gives each new thread its CPU before any of its own code runs. wrappers.c calls these functions. */
#pragma once

#include <pthread.h>

#include "../thread_start.h"

/* Decides where a new thread will run. Returns NULL if it is to be left alone. */
struct thread_start *threads_prepare(const void *routine, const void *caller);
/* Binds the thread, which usually has not run yet, and lets it go on. */
void threads_created(struct thread_start *start, pthread_t handle, const pthread_attr_t *attributes);
/* Undoes threads_prepare if the thread could not be created. */
void threads_abandon(struct thread_start *start);
/* Runs in the new thread, and waits until the creator has bound it. */
void threads_enter(struct thread_start *start);
