/* LLVM's OpenMP runtime reads its environment again in the child of a fork, and version 14 aborts
 * there on an explicit list in OMP_PLACES. A program that works alone must work under eaves, so
 * for that moment the list is spelt as GOMP_CPU_AFFINITY, which the runtime also understands. */
#pragma once

/* The runtime is active in this process. */
void llvm_fork_note_runtime(void);
/* In the child, before the runtime's own fork handler. */
void llvm_fork_respell_places(void);
