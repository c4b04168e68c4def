/* Works around a fault in LLVM 14's OpenMP runtime, which rereads its environment in the child of a
 * fork and aborts there on an explicit list in OMP_PLACES. For that moment the list is passed as
 * GOMP_CPU_AFFINITY, which the runtime also understands. */
#pragma once

/* Notes that LLVM's runtime is active in this process. */
void llvm_fork_note_runtime(void);
/* Rewrites the variables. It runs in the child, before the runtime's own fork handler. */
void llvm_fork_rewrite_places(void);
/* These go around fork(). The second puts the environment back. */
void llvm_fork_begin(void);
void llvm_fork_end(void);
