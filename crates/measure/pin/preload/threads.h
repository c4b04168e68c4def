/* Gives each new thread its CPU before any of its own code runs. */
#pragma once

#include <stdbool.h>

bool threads_init(void);
/* Forgets every thread, after fork. */
void threads_reset(void);
