/* What the creator of a thread passes to the new thread, in place of the program's argument. */
#pragma once

#include <stdbool.h>

struct thread_start {
    /* The program's start routine and its argument. */
    void *routine, *argument;
    /* Whether this is the first member of placement's record of the thread. If not, it comes from the
     * pool in counting.h. */
    bool is_placed;
};
