/* Follows a process through its start, main(), fork and exit. */
#pragma once

#include <stdbool.h>

/* Whether eaves has asked for placement. The first call sets everything up, so every wrapper calls
 * it first: other libraries' constructors may run before ours. */
bool process_is_ready(void);
/* Closes the journal's records of this process. */
void process_end(void);
