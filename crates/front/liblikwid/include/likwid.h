/* LIKWID's C interface, as implemented by eaves. Link with -llikwid.
 *
 * A call that cannot work here says why on standard error and returns an error: a negative errno,
 * NULL, NaN for a double, and 0 for a clock. The manual's page "Coming from LIKWID" lists what
 * differs.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef LIKWID_H
#define LIKWID_H

#include <errno.h>
#include <stdint.h>
#include <string.h>

/* The release whose structs these are: 52 is 5.2. Each soname is built with its own. */
#ifndef EAVES_LIKWID_LAYOUT
#define EAVES_LIKWID_LAYOUT 52
#endif
#define LIKWID_VERSION "5.2.2"

#define DEBUGLEV_ONLY_ERROR 0
#define DEBUGLEV_INFO 1
#define DEBUGLEV_DETAIL 2
#define DEBUGLEV_DEVELOP 3

/* A domain's tag is a string of bstrlib's. A program that has that library keeps its header. */
#if defined(__has_include) && !defined(EAVES_LIKWID_OWN_BSTRING)
#if __has_include(<bstrlib.h>)
#include <bstrlib.h>
#endif
#endif
#ifndef bdata
typedef struct tagbstring {
    int mlen, slen;
    unsigned char *data;
} *bstring;
#define bdata(string) ((string) ? (char *)(string)->data : (char *)0)
#define blength(string) ((string) ? (string)->slen : 0)
#endif

#include "likwid-marker.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Versions and limits */

int likwid_getMajorVersion(void);
int likwid_getMinorVersion(void);
int likwid_getBugfixVersion(void);
int likwid_getNvidiaSupport(void);
int likwid_getRocmSupport(void);
int likwid_getSysFeaturesSupport(void);
int likwid_getMaxSupportedThreads(void);
int likwid_getMaxSupportedSockets(void);

/* Markers. A region belongs to the calling thread. While they are off, markers return -EFAULT. */

void likwid_markerInit(void);
void likwid_markerThreadInit(void);
int likwid_markerRegisterRegion(const char *region);
int likwid_markerStartRegion(const char *region);
int likwid_markerStopRegion(const char *region);
int likwid_markerResetRegion(const char *region);
/* On entry *length is the capacity of events, and on return the number of counts written. */
void likwid_markerGetRegion(const char *region, int *length, double *events, double *seconds,
                            int *calls);
void likwid_markerNextGroup(void);
int likwid_markerWriteFile(const char *path);
void likwid_markerClose(void);

/* GPU markers, which measure nothing and return -ENODEV. */
#define EAVES_GPU_MARKERS(prefix)                                                    \
    void prefix##Init(void);                                                         \
    void prefix##ThreadInit(void);                                                   \
    int prefix##RegisterRegion(const char *region);                                  \
    int prefix##StartRegion(const char *region);                                     \
    int prefix##StopRegion(const char *region);                                      \
    int prefix##ResetRegion(const char *region);                                     \
    void prefix##GetRegion(const char *region, int *gpus, int *length, void *events, \
                           void *seconds, void *calls);                              \
    void prefix##NextGroup(void);                                                    \
    int prefix##WriteFile(const char *path);                                         \
    void prefix##Close(void)
EAVES_GPU_MARKERS(likwid_gpuMarker);
EAVES_GPU_MARKERS(nvmon_marker);
EAVES_GPU_MARKERS(rocmon_marker);
#undef EAVES_GPU_MARKERS

/* Access and configuration. Counters always go through perf_event_open. */

typedef enum { ACCESSMODE_PERF = -1, ACCESSMODE_DIRECT, ACCESSMODE_DAEMON } AccessMode;

typedef struct {
    char *configFileName, *topologyCfgFileName, *daemonPath, *groupPath;
    AccessMode daemonMode;
    int maxNumThreads, maxNumNodes;
} Likwid_Configuration, *Configuration_t;

void HPMmode(int mode);
int HPMinit(void);
int HPMaddThread(int cpu);
void HPMfinalize(void);

int init_configuration(void);
Configuration_t get_configuration(void);
int config_setGroupPath(const char *directory);
int destroy_configuration(void);

/* The processor, its threads and its caches */

typedef struct {
    uint32_t family, model, stepping, vendor, part;
    uint64_t clock;
    int turbo;
    char *osname, *name, *short_name, *features;
    int isIntel;
    char architecture[20];
    int supportUncore, supportClientmem;
    uint64_t featureFlags;
    uint32_t perf_version, perf_num_ctr, perf_width_ctr, perf_num_fixed_ctr;
} CpuInfo, *CpuInfo_t;

typedef struct {
    uint32_t threadId, coreId, packageId;
    uint32_t apicId; /* the kernel's number of the CPU */
#if EAVES_LIKWID_LAYOUT >= 52
    uint32_t dieId;
#endif
    uint32_t inCpuSet;
} HWThread;

typedef enum { NOCACHE, DATACACHE, INSTRUCTIONCACHE, UNIFIEDCACHE, ITLB, DTLB } CacheType;

typedef struct {
    uint32_t level;
    CacheType type;
    uint32_t associativity, sets, lineSize, size, threads, inclusive;
} CacheLevel;

typedef struct {
    uint32_t numHWThreads;    /* the length of threadPool */
    uint32_t activeHWThreads; /* those that this process may use */
    uint32_t numSockets;
#if EAVES_LIKWID_LAYOUT >= 52
    uint32_t numDies;
#endif
    uint32_t numCoresPerSocket, numThreadsPerCore, numCacheLevels;
    HWThread *threadPool;
    CacheLevel *cacheLevels;
    struct treeNode *topologyTree; /* always NULL */
} CpuTopology, *CpuTopology_t;

int topology_init(void);
CpuInfo_t get_cpuInfo(void);
CpuTopology_t get_cpuTopology(void);
void topology_finalize(void);
void print_supportedCPUs(void);

/* NUMA nodes */

typedef struct {
    uint32_t id;
    uint64_t totalMemory, freeMemory; /* KiB */
    uint32_t numberOfProcessors, *processors;
    uint32_t numberOfDistances, *distances;
} NumaNode;

typedef struct {
    uint32_t numberOfNodes;
    NumaNode *nodes;
} NumaTopology, *NumaTopology_t;

int numa_init(void);
NumaTopology_t get_numaTopology(void);
int likwid_getNumberOfNodes(void);
void numa_setInterleaved(const int *cpus, int length);
void numa_setMembind(const int *cpus, int length);
void numa_membind(void *start, size_t bytes, int node);
void numa_finalize(void);

void memsweep_domain(int node);
void memsweep_threadGroup(const int *cpus, int length);

/* Domains, CPU expressions and pinning */

typedef struct {
#if EAVES_LIKWID_LAYOUT >= 54
    char *tag;
#else
    bstring tag;
#endif
    uint32_t numberOfProcessors, numberOfCores;
    int *processorList;
} AffinityDomain;

typedef struct {
    uint32_t numberOfSocketDomains, numberOfNumaDomains, numberOfProcessorsPerSocket;
    uint32_t numberOfCacheDomains, numberOfCoresPerCache, numberOfProcessorsPerCache;
#if EAVES_LIKWID_LAYOUT >= 54
    uint32_t numberOfCudaDomains, numberOfRocmDomains; /* always 0 */
#endif
    uint32_t numberOfAffinityDomains;
    AffinityDomain *domains;
} AffinityDomains, *AffinityDomains_t;

int affinity_init(void);
AffinityDomains_t get_affinityDomains(void);
void affinity_finalize(void);

/* Each returns the number of ids that it has written. */
int cpustr_to_cpulist(const char *expression, int *cpus, int room);
int nodestr_to_nodelist(const char *list, int *nodes, int room);
int sockstr_to_socklist(const char *list, int *sockets, int room);

/* 1 on success, else 0. */
int likwid_pinThread(int cpu);
int likwid_pinProcess(int cpu);
int likwid_getProcessorId(void);
void affinity_pinThread(int cpu);
void affinity_pinProcess(int cpu);
void affinity_pinProcesses(int length, const int *cpus);
int affinity_threadGetProcessorId(void);
int affinity_processGetProcessorId(void);

/* Timers */

typedef union {
    uint64_t int64;
    struct {
        uint32_t lo, hi;
    } int32;
} TscCounter;

typedef struct {
    TscCounter start, stop;
} TimerData;

void timer_init(void);
void timer_start(TimerData *timer);
void timer_stop(TimerData *timer);
void timer_reset(TimerData *timer);
double timer_print(const TimerData *timer); /* seconds */
uint64_t timer_printCycles(const TimerData *timer);
uint64_t timer_getBaseline(void);   /* the ticks of an empty interval */
uint64_t timer_getCycleClock(void); /* Hz, as are the next two */
uint64_t timer_getCpuClock(void);
uint64_t timer_getCpuClockCurrent(int cpu);
int timer_sleep(unsigned long microseconds);
void timer_finalize(void);

/* Counting on whole CPUs. A "thread" is a position in the list given to perfmon_init. */

int perfmon_init(int length, const int *cpus);
int perfmon_init_maps(void);
void perfmon_check_counter_map(int cpu);
void perfmon_setVerbosity(int level);
void perfmon_finalize(void);

int perfmon_getGroups(char ***names, char ***summaries, char ***descriptions);
void perfmon_returnGroups(int length, char **names, char **summaries, char **descriptions);

int perfmon_addEventSet(const char *group_or_events); /* returns the group's number */
int perfmon_setupCounters(int group);
int perfmon_switchActiveGroup(int group);
int perfmon_startCounters(void);
int perfmon_stopCounters(void);
int perfmon_readCounters(void);
int perfmon_readCountersCpu(int cpu);
int perfmon_readGroupCounters(int group);
int perfmon_readGroupThreadCounters(int group, int thread);

double perfmon_getResult(int group, int event, int thread);
double perfmon_getLastResult(int group, int event, int thread);
double perfmon_getMetric(int group, int metric, int thread);
double perfmon_getLastMetric(int group, int metric, int thread);
double perfmon_getTimeOfGroup(int group);
double perfmon_getLastTimeOfGroup(int group);

int perfmon_getNumberOfThreads(void);
int perfmon_getNumberOfGroups(void);
int perfmon_getIdOfActiveGroup(void);
int perfmon_getNumberOfEvents(int group);
int perfmon_getNumberOfMetrics(int group);
/* The library keeps these strings. */
char *perfmon_getEventName(int group, int event);
char *perfmon_getCounterName(int group, int event);
char *perfmon_getMetricName(int group, int metric);
char *perfmon_getGroupName(int group);
char *perfmon_getGroupInfoShort(int group);
char *perfmon_getGroupInfoLong(int group);

/* Marker files */

int perfmon_readMarkerFile(const char *path); /* returns the number of regions */
int perfmon_getNumberOfRegions(void);
char *perfmon_getTagOfRegion(int region);
int perfmon_getGroupOfRegion(int region);
int perfmon_getEventsOfRegion(int region);
int perfmon_getMetricsOfRegion(int region);
int perfmon_getThreadsOfRegion(int region);
int perfmon_getCpulistOfRegion(int region, int room, int *cpus);
int perfmon_getCountOfRegion(int region, int thread);
double perfmon_getTimeOfRegion(int region, int thread);
double perfmon_getResultOfRegionThread(int region, int event, int thread);
double perfmon_getMetricOfRegionThread(int region, int metric, int thread);
void perfmon_destroyMarkerResults(void);

/* Energy and temperature */

#define NUM_POWER_DOMAINS 5
#define POWER_DOMAIN_SUPPORT_STATUS 1ULL
#define POWER_DOMAIN_SUPPORT_LIMIT 2ULL
#define POWER_DOMAIN_SUPPORT_POLICY 4ULL
#define POWER_DOMAIN_SUPPORT_PERF 8ULL
#define POWER_DOMAIN_SUPPORT_INFO 16ULL

typedef enum { PKG, PP0, PP1, DRAM, PLATFORM } PowerType;
extern const char *power_names[NUM_POWER_DOMAINS];

typedef struct {
    int numSteps;
    double *steps; /* MHz with 1, 2, ... cores active */
} TurboBoost;

typedef struct {
    PowerType type;
    uint32_t supportFlags;
    double energyUnit;              /* joules per count of PowerData */
    double tdp, minPower, maxPower; /* microwatts */
    double maxTimeWindow;
} PowerDomain;

typedef struct {
    double baseFrequency, minFrequency; /* MHz */
    TurboBoost turbo;
    int hasRAPL;
    double powerUnit, timeUnit;
    double uncoreMinFreq, uncoreMaxFreq; /* MHz */
    uint8_t perfBias;                    /* 255 if unknown */
#if EAVES_LIKWID_LAYOUT >= 53
    int statusRegWidth, numDomains;
#endif
    PowerDomain domains[NUM_POWER_DOMAINS];
} PowerInfo, *PowerInfo_t;

typedef struct {
    int domain;
    uint32_t before, after;
} PowerData, *PowerData_t;

int power_init(int cpu); /* 1 if energy can be measured, else 0 */
PowerInfo_t get_powerInfo(void);
int power_start(PowerData_t data, int cpu, PowerType domain);
int power_stop(PowerData_t data, int cpu, PowerType domain);
double power_printEnergy(const PowerData *data); /* joules */
double power_getEnergyUnit(int domain);
int power_read(int cpu, uint64_t address, uint32_t *count);
int power_tread(int socket, int cpu, uint64_t address, uint32_t *count);
int power_limitGet(int cpu, PowerType domain, double *watts, double *seconds);
int power_limitSet(int cpu, PowerType domain, double watts, double seconds, int clamp);
int power_limitState(int cpu, PowerType domain);
void power_finalize(void);

void thermal_init(int cpu);
int thermal_read(int cpu, uint32_t *celsius);
int thermal_tread(int socket, int cpu, uint32_t *celsius);

/* Clocks: cores in kHz, uncores in MHz. A change stays until `eaves restore`. */

int freq_init(void);
uint64_t freq_getCpuClockBase(int cpu);
uint64_t freq_getCpuClockCurrent(int cpu);
uint64_t freq_getCpuClockMin(int cpu);
uint64_t freq_getCpuClockMax(int cpu);
uint64_t freq_getConfCpuClockMin(int cpu);
uint64_t freq_getConfCpuClockMax(int cpu);
uint64_t freq_setCpuClockMin(int cpu, uint64_t kilohertz);
uint64_t freq_setCpuClockMax(int cpu, uint64_t kilohertz);
int freq_getTurbo(int cpu);
/* 1 on success, else 0. */
int freq_setTurbo(int cpu, int on);
int freq_setGovernor(int cpu, const char *governor);
/* The caller frees these strings. */
char *freq_getGovernor(int cpu);
char *freq_getAvailGovs(int cpu);
char *freq_getAvailFreq(int cpu);
uint64_t freq_getUncoreFreqMin(int socket);
uint64_t freq_getUncoreFreqMax(int socket);
uint64_t freq_getUncoreFreqCur(int socket);
int freq_setUncoreFreqMin(int socket, uint64_t megahertz);
int freq_setUncoreFreqMax(int socket, uint64_t megahertz);
void freq_finalize(void);

/* Features. Only the prefetchers can be read and switched. */

typedef enum {
    FEAT_HW_PREFETCHER,
    FEAT_CL_PREFETCHER,
    FEAT_DCU_PREFETCHER,
    FEAT_IP_PREFETCHER,
    FEAT_FAST_STRINGS,
    FEAT_THERMAL_CONTROL,
    FEAT_PERF_MON,
    FEAT_FERR_MULTIPLEX,
    FEAT_BRANCH_TRACE_STORAGE,
    FEAT_XTPR_MESSAGE,
    FEAT_PEBS,
    FEAT_SPEEDSTEP,
    FEAT_MONITOR,
    FEAT_SPEEDSTEP_LOCK,
    FEAT_CPUID_MAX_VAL,
    FEAT_XD_BIT,
    FEAT_DYN_ACCEL,
    FEAT_TURBO_MODE,
    FEAT_TM2,
    CPUFEATURES_MAX
} CpuFeature;

void cpuFeatures_init(void);
int cpuFeatures_get(int cpu, CpuFeature feature);
char *cpuFeatures_name(CpuFeature feature);
int cpuFeatures_enable(int cpu, CpuFeature feature, int print);
int cpuFeatures_disable(int cpu, CpuFeature feature, int print);
void cpuFeatures_print(int cpu);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
