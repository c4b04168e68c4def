/* Rewrites OMP_PLACES during fork, for LLVM's OpenMP runtime. */
#include "llvm_fork.h"

#include <stdatomic.h>
#include <string.h>

#include "next.h"
#include "plan.h"

static _Atomic bool has_runtime;
/* Only a fork that passes through our wrapper can put the environment back. */
static __thread bool is_in_fork __attribute__((tls_model("initial-exec")));

static struct swap {
    char **entry, *original;
} places, binding;

void llvm_fork_note_runtime(void) { has_runtime = true; }

static char **entry_of(const char *prefix) {
    for (char **entry = environ; entry && *entry; entry++)
        if (!strncmp(*entry, prefix, strlen(prefix))) return entry;
    return NULL;
}

static void swap_in(struct swap *swap, char **entry, char *replacement) {
    if (!entry) return;
    *swap = (struct swap){entry, *entry};
    *entry = replacement;
}

static void swap_back(struct swap *swap) {
    if (swap->entry) *swap->entry = swap->original;
    swap->entry = NULL;
}

void llvm_fork_rewrite_places(void) {
    static const char NAME[] = "GOMP_CPU_AFFINITY=";
    char **entry = has_runtime && is_in_fork ? entry_of("OMP_PLACES={") : NULL;
    const char *list = entry ? strchr(*entry, '{') : NULL;
    if (!list || list[strspn(list, "{},0123456789")]) return;
    char *rewritten = map_zeroed(sizeof NAME + strlen(list));
    if (!rewritten) return;
    for (char *end = stpcpy(rewritten, NAME); *list; list++)
        if (*list != '{' && *list != '}') *end++ = *list;
    swap_in(&places, entry, rewritten);
    swap_in(&binding, entry_of("OMP_PROC_BIND="), "EAVES_PIN_FORKING=1");
}

void llvm_fork_begin(void) { is_in_fork = true; }

void llvm_fork_end(void) {
    is_in_fork = false;
    swap_back(&places);
    swap_back(&binding);
}
