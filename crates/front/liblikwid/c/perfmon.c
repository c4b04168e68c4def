/* The perfmon_* functions for counting, groups and marker files. The server keeps all their state. */
#define _GNU_SOURCE
#include "ask.h"
#include "likwid.h"

#include <stdlib.h>

#define PERFMON(...) (describe_marked_run(), ASK(__VA_ARGS__))

int perfmon_init(int length, const int *cpus) { return need_topology(), as_status(PERFMON("I", length, cpus)); }
void perfmon_finalize(void) { as_status(PERFMON("")); }

/* These do nothing: there are no counter maps to prepare, and only errors are ever printed. */
int perfmon_init_maps(void) { return 0; }
void perfmon_check_counter_map(int cpu) { (void)cpu; }
void perfmon_setVerbosity(int level) { (void)level; }

int perfmon_addEventSet(const char *group_or_events) { return as_status(PERFMON("s", group_or_events)); }
int perfmon_setupCounters(int group) { return as_status(PERFMON("i", group)); }
int perfmon_switchActiveGroup(int group) { return as_status(PERFMON("i", group)); }
int perfmon_startCounters(void) { return as_status(PERFMON("")); }
int perfmon_stopCounters(void) { return as_status(PERFMON("")); }
int perfmon_readCounters(void) { return as_status(PERFMON("")); }
int perfmon_readCountersCpu(int cpu) { return as_status(PERFMON("i", cpu)); }
int perfmon_readGroupCounters(int group) { return as_status(PERFMON("i", group)); }
int perfmon_readGroupThreadCounters(int group, int thread) { return as_status(PERFMON("ii", group, thread)); }

double perfmon_getResult(int group, int event, int thread) { return as_real(PERFMON("iii", group, event, thread)); }
double perfmon_getLastResult(int group, int event, int thread) { return as_real(PERFMON("iii", group, event, thread)); }
double perfmon_getMetric(int group, int metric, int thread) { return as_real(PERFMON("iii", group, metric, thread)); }
double perfmon_getLastMetric(int group, int metric, int thread) { return as_real(PERFMON("iii", group, metric, thread)); }
double perfmon_getTimeOfGroup(int group) { return as_real(PERFMON("i", group)); }
double perfmon_getLastTimeOfGroup(int group) { return as_real(PERFMON("i", group)); }

int perfmon_getNumberOfThreads(void) { return as_status(PERFMON("")); }
int perfmon_getNumberOfGroups(void) { return as_status(PERFMON("")); }
int perfmon_getIdOfActiveGroup(void) { return as_status(PERFMON("")); }
int perfmon_getNumberOfEvents(int group) { return as_status(PERFMON("i", group)); }
int perfmon_getNumberOfMetrics(int group) { return as_status(PERFMON("i", group)); }
char *perfmon_getEventName(int group, int event) { return as_kept(PERFMON("ii", group, event)); }
char *perfmon_getCounterName(int group, int event) { return as_kept(PERFMON("ii", group, event)); }
char *perfmon_getMetricName(int group, int metric) { return as_kept(PERFMON("ii", group, metric)); }
char *perfmon_getGroupName(int group) { return as_kept(PERFMON("i", group)); }
char *perfmon_getGroupInfoShort(int group) { return as_kept(PERFMON("i", group)); }
char *perfmon_getGroupInfoLong(int group) { return as_kept(PERFMON("i", group)); }

void perfmon_returnGroups(int length, char **names, char **summaries, char **descriptions)
{
    char **lists[] = {names, summaries, descriptions};
    for (int list = 0; list < 3; list++) {
        for (int i = 0; lists[list] && i < length; i++)
            free(lists[list][i]);
        free(lists[list]);
    }
}

int perfmon_getGroups(char ***names, char ***summaries, char ***descriptions)
{
    struct reply reply = ASK("");
    int length = (int)take_number(&reply);
    char ***lists[] = {names, summaries, descriptions};
    for (int list = 0; list < 3; list++)
        if (!(*lists[list] = calloc((size_t)length + 1, sizeof(char *))))
            reply.error = -ENOMEM;
    for (int i = 0; !reply.error && i < 3 * length; i++)
        if (!((*lists[i % 3])[i / 3] = strdup(take_text(&reply))))
            reply.error = -ENOMEM;
    release(&reply);
    if (!reply.error)
        return length;
    perfmon_returnGroups(length, *names, *summaries, *descriptions);
    *names = *summaries = *descriptions = NULL;
    return reply.error;
}

int perfmon_readMarkerFile(const char *path)
{
    char *absolute = path ? realpath(path, NULL) : NULL;
    int regions = as_status(PERFMON("si", absolute ? absolute : path, absolute ? 0 : path ? errno : EINVAL));
    free(absolute);
    return regions;
}

void perfmon_destroyMarkerResults(void) { as_status(ASK("")); }
int perfmon_getNumberOfRegions(void) { return as_status(ASK("")); }
char *perfmon_getTagOfRegion(int region) { return as_kept(ASK("i", region)); }
int perfmon_getGroupOfRegion(int region) { return as_status(ASK("i", region)); }
int perfmon_getEventsOfRegion(int region) { return as_status(ASK("i", region)); }
int perfmon_getMetricsOfRegion(int region) { return as_status(ASK("i", region)); }
int perfmon_getThreadsOfRegion(int region) { return as_status(ASK("i", region)); }
int perfmon_getCountOfRegion(int region, int thread) { return as_status(ASK("ii", region, thread)); }
double perfmon_getTimeOfRegion(int region, int thread) { return as_real(ASK("ii", region, thread)); }
double perfmon_getResultOfRegionThread(int region, int event, int thread) { return as_real(ASK("iii", region, event, thread)); }
double perfmon_getMetricOfRegionThread(int region, int metric, int thread) { return as_real(ASK("iii", region, metric, thread)); }

int perfmon_getCpulistOfRegion(int region, int room, int *cpus)
{
    struct reply reply = ASK("i", region);
    int length = take_ids(&reply, cpus, room);
    release(&reply);
    return length;
}
