/* Fills LIKWID's topology, NUMA and affinity structs, whose layouts depend on the release. A pointer
 * from a getter stays valid until the next init that follows a finalize. */
#define _GNU_SOURCE
#include "ask.h"
#include "likwid.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

struct part {
    int is_read;
    struct reply reply;
};
static struct part cpu_part, numa_part, domain_part;

static CpuInfo processor;
static CpuTopology topology;
static NumaTopology numa;
static AffinityDomains domains;

static int read_once(struct part *part, struct reply (*question)(void), void (*fill)(struct reply *))
{
    pthread_mutex_lock(&lock);
    if (!part->is_read) {
        release(&part->reply);
        part->reply = question();
        fill(&part->reply);
        part->is_read = !part->reply.error;
    }
    int error = part->reply.error;
    pthread_mutex_unlock(&lock);
    return error;
}

static uint32_t take(struct reply *reply)
{
    return (uint32_t)take_number(reply);
}

static uint32_t *take_list(struct reply *reply, uint32_t *length)
{
    uint32_t *items = take_room(reply, length, sizeof *items);
    for (uint32_t i = 0; i < *length; i++)
        items[i] = take(reply);
    return items;
}

static struct reply ask_for_cpus(void)
{
    cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];
    static int allowed[MAX_CPUS];
    int length = 0;
    if (!sched_getaffinity(0, sizeof mask, mask))
        for (int cpu = 0; cpu < MAX_CPUS; cpu++)
            if (CPU_ISSET_S(cpu, sizeof mask, mask))
                allowed[length++] = cpu;
    return ask("topology_init", "I", length, allowed);
}

static void fill_processor(struct reply *reply)
{
    uint32_t *numbers[] = {&processor.family, &processor.model, &processor.stepping, &processor.vendor,
                           &processor.part, &processor.perf_version, &processor.perf_num_ctr,
                           &processor.perf_width_ctr, &processor.perf_num_fixed_ctr};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        *numbers[i] = take(reply);
    processor.turbo = (int)take(reply);
    processor.isIntel = (int)take(reply);
    processor.supportUncore = (int)take(reply);
    processor.featureFlags = (uint64_t)take_number(reply);
    processor.features = take_text(reply);
    processor.osname = take_text(reply);
    processor.name = take_text(reply);
    processor.short_name = take_text(reply);
    snprintf(processor.architecture, sizeof processor.architecture, "%s", take_text(reply));
}

static void fill_cpus(struct reply *reply)
{
    fill_processor(reply);
    topology.activeHWThreads = take(reply);
    topology.numSockets = take(reply);
    topology.numCoresPerSocket = take(reply);
    topology.numThreadsPerCore = take(reply);
    __attribute__((unused)) uint32_t dies = take(reply);
    topology.threadPool = take_room(reply, &topology.numHWThreads, sizeof(HWThread));
    for (uint32_t i = 0; i < topology.numHWThreads; i++) {
        HWThread *thread = &topology.threadPool[i];
        thread->apicId = take(reply);
        thread->threadId = take(reply);
        thread->coreId = take(reply);
        thread->packageId = take(reply);
        thread->inCpuSet = take(reply);
#if EAVES_LIKWID_LAYOUT >= 52
        thread->dieId = take(reply);
        topology.numDies = dies;
#else
        take(reply);
#endif
    }
    topology.cacheLevels = take_room(reply, &topology.numCacheLevels, sizeof(CacheLevel));
    for (uint32_t i = 0; i < topology.numCacheLevels; i++) {
        CacheLevel *cache = &topology.cacheLevels[i];
        cache->level = take(reply);
        cache->type = (CacheType)take(reply);
        cache->associativity = take(reply);
        cache->sets = take(reply);
        cache->lineSize = take(reply);
        cache->size = take(reply);
        cache->threads = take(reply);
        cache->inclusive = take(reply);
    }
}

int need_topology(void)
{
    return read_once(&cpu_part, ask_for_cpus, fill_cpus);
}

static struct reply ask_for_nodes(void)
{
    need_topology();
    return ask("numa_init", "");
}

static void fill_nodes(struct reply *reply)
{
    numa.nodes = take_room(reply, &numa.numberOfNodes, sizeof(NumaNode));
    for (uint32_t i = 0; i < numa.numberOfNodes; i++) {
        NumaNode *node = &numa.nodes[i];
        node->id = take(reply);
        node->totalMemory = (uint64_t)take_number(reply);
        node->freeMemory = (uint64_t)take_number(reply);
        node->processors = take_list(reply, &node->numberOfProcessors);
        node->distances = take_list(reply, &node->numberOfDistances);
    }
}

static struct reply ask_for_domains(void)
{
    need_topology();
    return ask("affinity_init", "");
}

static void fill_domains(struct reply *reply)
{
    domains.numberOfSocketDomains = take(reply);
    domains.numberOfNumaDomains = take(reply);
    domains.numberOfProcessorsPerSocket = take(reply);
    domains.numberOfCacheDomains = take(reply);
    domains.numberOfCoresPerCache = take(reply);
    domains.numberOfProcessorsPerCache = take(reply);
    /* The tags follow the domains in a single allocation. */
    uint32_t *length = &domains.numberOfAffinityDomains;
    domains.domains = take_room(reply, length, sizeof(AffinityDomain) + sizeof(struct tagbstring));
    for (uint32_t i = 0; i < *length; i++) {
        AffinityDomain *domain = &domains.domains[i];
        char *name = take_text(reply);
#if EAVES_LIKWID_LAYOUT >= 54
        domain->tag = name;
#else
        domain->tag = (bstring)(domains.domains + *length) + i;
        /* To bstrlib, a negative capacity means read-only. */
        *domain->tag = (struct tagbstring){-1, (int)strlen(name), (unsigned char *)name};
#endif
        domain->numberOfCores = take(reply);
        domain->processorList = (int *)take_list(reply, &domain->numberOfProcessors);
    }
}

int topology_init(void) { return need_topology(); }
int numa_init(void) { return read_once(&numa_part, ask_for_nodes, fill_nodes); }
int affinity_init(void) { return read_once(&domain_part, ask_for_domains, fill_domains); }

void topology_finalize(void) { cpu_part.is_read = 0; }
void numa_finalize(void) { numa_part.is_read = 0; }
void affinity_finalize(void) { domain_part.is_read = 0; }

/* Callers do not check for NULL, so after a failure the getters return empty structs. */
CpuInfo_t get_cpuInfo(void) { return topology_init(), &processor; }
CpuTopology_t get_cpuTopology(void) { return topology_init(), &topology; }
NumaTopology_t get_numaTopology(void) { return numa_init(), &numa; }
AffinityDomains_t get_affinityDomains(void) { return affinity_init(), &domains; }

int likwid_getNumberOfNodes(void)
{
    int error = numa_init();
    return error ? error : (int)numa.numberOfNodes;
}

int likwid_getMajorVersion(void) { return EAVES_LIKWID_LAYOUT / 10; }
int likwid_getMinorVersion(void) { return EAVES_LIKWID_LAYOUT % 10; }
int likwid_getBugfixVersion(void) { return EAVES_LIKWID_LAYOUT == 52 ? 2 : 0; }
