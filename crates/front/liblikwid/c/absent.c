/* Stubs for the functions that eaves does not implement, so that programs which import them still
 * load. */
#include "ask.h"
#include "likwid.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC visibility push(default)

static int no_gpus(void)
{
    return refuse("GPU markers", ENODEV, "eaves counts nothing on a GPU, so they measure nothing");
}

#define GPU_MARKERS(prefix)                                                                         \
    void prefix##Init(void) { no_gpus(); }                                                          \
    void prefix##ThreadInit(void) { no_gpus(); }                                                    \
    int prefix##RegisterRegion(const char *region) { return no_gpus(); }                            \
    int prefix##StartRegion(const char *region) { return no_gpus(); }                               \
    int prefix##StopRegion(const char *region) { return no_gpus(); }                                \
    int prefix##ResetRegion(const char *region) { return no_gpus(); }                               \
    void prefix##NextGroup(void) { no_gpus(); }                                                     \
    int prefix##WriteFile(const char *path) { return no_gpus(); }                                   \
    void prefix##Close(void) { no_gpus(); }                                                         \
    void prefix##GetRegion(const char *region, int *gpus, int *length, void *events, void *seconds, \
                           void *calls)                                                             \
    {                                                                                               \
        no_gpus();                                                                                  \
        *gpus = *length = 0;                                                                        \
    }
GPU_MARKERS(likwid_gpuMarker)
GPU_MARKERS(nvmon_marker)
GPU_MARKERS(rocmon_marker)

static int no_limits(const char *function)
{
    return refuse(function, ENOTSUP, "power limits are not supported\n  fix: `eaves power --info` shows them");
}

int power_limitGet(int cpu, PowerType domain, double *watts, double *seconds) { return no_limits(__func__); }
int power_limitSet(int cpu, PowerType domain, double watts, double seconds, int clamp) { return no_limits(__func__); }
int power_limitState(int cpu, PowerType domain) { return no_limits(__func__); }

/* The functions that edit groups. The header omits them, so that new code fails at compile time. */
static int no_editor(const char *function)
{
    return refuse(function, ENOTSUP, "groups cannot be edited in memory\n  fix: write a group file, for perfmon_addEventSet");
}

#define FAILS(name) int perfgroup_##name(void) { return no_editor(__func__); }
#define GIVES_NULL(name) char *perfgroup_##name(void) { no_editor(__func__); return NULL; }
#define FREES_NOTHING(name) void perfgroup_##name(void) {}
FAILS(new) FAILS(addEvent) FAILS(removeEvent) FAILS(addMetric) FAILS(removeMetric)
FAILS(setGroupName) FAILS(setShortInfo) FAILS(setLongInfo)
FAILS(mergeGroups) FAILS(readGroup) FAILS(customGroup) FAILS(getGroups)
GIVES_NULL(getEventStr) GIVES_NULL(getGroupName) GIVES_NULL(getShortInfo) GIVES_NULL(getLongInfo)
FREES_NOTHING(returnEventStr) FREES_NOTHING(returnGroupName) FREES_NOTHING(returnShortInfo)
FREES_NOTHING(returnLongInfo) FREES_NOTHING(returnGroup) FREES_NOTHING(returnGroups)
