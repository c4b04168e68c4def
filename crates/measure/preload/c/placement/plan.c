/* Reads the list of CPUs and the other settings from the environment. */
#include "plan.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct plan plan;

void *map_zeroed(size_t bytes) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* Takes the next number of a list such as "0,2,1". */
static bool take_cpu(const char **list, unsigned *cpu) {
    char *end;
    *cpu = strtoul(*list, &end, 10);
    if (end == *list) return false;
    *list = end + (*end == ',');
    return true;
}

static bool has_foreign_places(void) {
    const char *ours = getenv(ENV_PLACES), *places = getenv("OMP_PLACES");
    const char *binding = getenv("OMP_PROC_BIND"), *intel = getenv("KMP_AFFINITY");
    if (!ours) return false;
    return !places || strcmp(places, ours) || getenv("GOMP_CPU_AFFINITY") ||
           (binding && (strcasestr(binding, "false") || strcasestr(binding, "master") || strcasestr(binding, "primary"))) ||
           (intel && (strcasestr(intel, "compact") || strcasestr(intel, "scatter") || strcasestr(intel, "balanced") ||
                      strcasestr(intel, "explicit") || strcasestr(intel, "none") || strcasestr(intel, "disabled")));
}

bool plan_init(void) {
    const char *cpus = getenv(ENV_CPUS), *parent = getenv(ENV_PARENT);
    const char *helpers = getenv(ENV_HELPERS), *skip = getenv(ENV_SKIP);
    if (!cpus || !parent || !mask_init()) return false;

    size_t list_bytes = (strlen(cpus) / 2 + 1) * sizeof *plan.cpus;
    char *memory = map_zeroed(2 * MASK_BYTES + list_bytes + (skip ? strlen(skip) + 1 : 0));
    if (!memory) return false;
    plan.all = (mask_word *)memory;
    plan.for_helpers = helpers ? plan.all + mask_words : plan.all;
    plan.cpus = (unsigned *)(plan.all + 2 * mask_words);
    /* The mask is copied, because some programs write their title over the environment. */
    plan.skip = skip ? strcpy((char *)plan.cpus + list_bytes, skip) : NULL;

    unsigned cpu;
    while (take_cpu(&cpus, &cpu)) plan.cpus[plan.slots++] = cpu;
    while (helpers && take_cpu(&helpers, &cpu)) mask_add(plan.for_helpers, cpu);
    plan.floats_main = getenv(ENV_FLOAT_MAIN);
    plan.is_first_process = getppid() == strtol(parent, NULL, 10);
    plan.has_foreign_places = has_foreign_places();
    plan.listed = plan.slots;
    plan_narrow();
    plan.inherited_one_cpu = plan.slots == 1 && plan.listed > 1;
    return true;
}

void plan_narrow(void) {
    MASK(given);
    if (!mask_get(0, given)) return;
    unsigned kept = 0;
    memset(plan.all, 0, MASK_BYTES);
    for (unsigned slot = 0; slot < plan.slots; slot++) {
        if (!mask_has(given, plan.cpus[slot])) continue;
        mask_add(plan.all, plan.cpus[slot]);
        plan.cpus[kept++] = plan.cpus[slot];
    }
    plan.slots = kept;
}

bool plan_skips(unsigned long number) {
    size_t digits = plan.skip ? strlen(plan.skip) : 0;
    if (number / 4 >= digits) return false;
    char digit = plan.skip[digits - 1 - number / 4];
    return (digit <= '9' ? digit - '0' : digit - 'a' + 10) >> number % 4 & 1;
}
