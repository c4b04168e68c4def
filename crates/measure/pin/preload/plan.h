/* What eaves asks for, from the environment, narrowed to the CPUs that this process was given. */
#pragma once

#include "mask.h"

extern struct plan {
    /* The list of CPUs. An index into it is a slot. Empty if the program has moved elsewhere. */
    unsigned *cpus;
    unsigned slots;
    /* The length of the list as eaves gave it. */
    unsigned listed;
    mask_word *all;
    mask_word *for_helpers;
    /* Hexadecimal digits, or NULL. With it, OpenMP runtimes leave their threads to us. */
    const char *skip;
    bool floats_main;
    /* Something between eaves and this process, such as a script, has changed OpenMP's variables. */
    bool has_rival_places;
    /* The process started with just one CPU of a longer list. */
    bool was_cut_to_one;
    /* The process that eaves started, as opposed to its descendants. */
    bool is_first_process;
} plan;

bool plan_init(void);
/* Drops the CPUs that the calling thread's mask lacks. */
void plan_narrow(void);
/* Whether the skip mask names the thread that is started `number`th, from 0. */
bool plan_skips(unsigned long number);
/* Zeroed memory that does not come from malloc, which may be what called us. */
void *reserve(size_t bytes);
