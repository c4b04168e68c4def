/* Prints the machine's topology, and the CPUs of each argument. Lines that begin with "own" cannot be
 * compared with LIKWID's. */
#include <likwid.h>
#include <stdio.h>
#include <sys/wait.h>

#if EAVES_LIKWID_LAYOUT >= 54
#define TEXT(tag) (tag)
#else
#define TEXT(tag) bdata(tag)
#endif

static void list(const char *label, int length, const void *ids)
{
    printf("%s:", label);
    for (int i = 0; i < length; i++)
        printf(" %d", ((const int *)ids)[i]);
    printf("\n");
}

int main(int argc, char **argv)
{
    if (topology_init() || numa_init())
        return 1;
    affinity_init();
    const CpuInfo *cpu = get_cpuInfo();
    printf("%u %u %u %s %s intel %d\n", cpu->family, cpu->model, cpu->stepping, cpu->osname,
           cpu->architecture, cpu->isIntel);
    const CpuTopology *all = get_cpuTopology();
    printf("threads %u %u sockets %u of %u x %u\n", all->numHWThreads, all->activeHWThreads,
           all->numSockets, all->numCoresPerSocket, all->numThreadsPerCore);
    for (const HWThread *it = all->threadPool; it < all->threadPool + all->numHWThreads; it++)
        printf("cpu %u: %u %u %u %u\n", it->apicId, it->threadId, it->coreId, it->packageId, it->inCpuSet);
    for (const CacheLevel *it = all->cacheLevels; it < all->cacheLevels + all->numCacheLevels; it++)
        printf("L%u: %d %u %u %u %u %u\n", it->level, it->type, it->associativity, it->sets,
               it->lineSize, it->size, it->threads);
    const NumaTopology *numa = get_numaTopology();
    for (const NumaNode *it = numa->nodes; it < numa->nodes + numa->numberOfNodes; it++) {
        printf("node %u: %lu %d\n", it->id, it->totalMemory, it->freeMemory <= it->totalMemory);
        list("processors", (int)it->numberOfProcessors, it->processors);
        list("distances", (int)it->numberOfDistances, it->distances);
    }
    const AffinityDomains *domains = get_affinityDomains();
    list("domains", 6, domains);
    for (const AffinityDomain *it = domains->domains; it < domains->domains + domains->numberOfAffinityDomains; it++) {
        printf("%u cores in ", it->numberOfCores);
        list(TEXT(it->tag), (int)it->numberOfProcessors, it->processorList);
    }
    int ids[4096];
    for (int i = 1; i < argc; i++)
        list(argv[i], cpustr_to_cpulist(argv[i], ids, 4096), ids);
    list("sockets", sockstr_to_socklist("0", ids, 1), ids);
    list("nodes", nodestr_to_nodelist("0", ids, 1), ids);
    printf("own children %d\n", wait(NULL));
    return 0;
}
