/* The placement that eaves asks for, read from the environment and narrowed to the CPUs that this
 * process was given. */
#pragma once

#include "mask.h"

extern struct plan {
    /* The list of CPUs. An index into it is called a slot. It is empty if the program has moved to
     * other CPUs. */
    unsigned *cpus;
    unsigned slots;
    /* The length of the list as eaves gave it. */
    unsigned listed;
    /* The mask of the whole list. */
    mask_word *all;
    mask_word *for_helpers;
    /* The skip mask in hexadecimal, or NULL. With one, OpenMP runtimes leave their threads to
     * us. */
    const char *skip;
    bool floats_main;
    /* Something between eaves and this process, such as a script, has changed OpenMP's variables. */
    bool has_foreign_places;
    /* The process started with just one CPU of a longer list. */
    bool inherited_one_cpu;
    /* This is the process that eaves started, and not one of its descendants. */
    bool is_first_process;
} plan;

bool plan_init(void);
/* Drops the CPUs that the calling thread's mask lacks. */
void plan_narrow(void);
/* Whether the skip mask names the thread that is started `number`th, from 0. */
bool plan_skips(unsigned long number);
/* Returns zeroed memory without calling malloc, which may be our caller. */
void *map_zeroed(size_t bytes);
