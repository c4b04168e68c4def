// Prints what a compiled program takes from likwid.h: layouts, constants, and the types of the
// functions that FUNCTIONS lists as TYPE(name).
#include <cstddef>
#include <cstdio>
#include <likwid.h>
#include <typeinfo>

#define TYPE(function) printf(#function " %s\n", typeid(function).name());
#define VALUE(name) printf(#name " %lld\n", (long long)name);
#define F(field) printf(" " #field " %zu %s\n", offsetof(S, field), typeid(S().field).name());
#define STRUCT(name, fields) { typedef name S; printf(#name " %zu\n", sizeof(S)); fields }

int main()
{
    STRUCT(Likwid_Configuration, F(configFileName) F(topologyCfgFileName) F(daemonPath) F(groupPath)
           F(daemonMode) F(maxNumThreads) F(maxNumNodes))
    STRUCT(CpuInfo, F(family) F(model) F(stepping) F(vendor) F(part) F(clock) F(turbo) F(osname)
           F(name) F(short_name) F(features) F(isIntel) F(architecture) F(supportUncore)
           F(supportClientmem) F(featureFlags) F(perf_version) F(perf_num_ctr) F(perf_width_ctr)
           F(perf_num_fixed_ctr))
    STRUCT(HWThread, F(threadId) F(coreId) F(packageId) F(apicId) F(dieId) F(inCpuSet))
    STRUCT(CacheLevel, F(level) F(type) F(associativity) F(sets) F(lineSize) F(size) F(threads)
           F(inclusive))
    STRUCT(CpuTopology, F(numHWThreads) F(activeHWThreads) F(numSockets) F(numDies)
           F(numCoresPerSocket) F(numThreadsPerCore) F(numCacheLevels) F(threadPool) F(cacheLevels)
           F(topologyTree))
    STRUCT(NumaNode, F(id) F(totalMemory) F(freeMemory) F(numberOfProcessors) F(processors)
           F(numberOfDistances) F(distances))
    STRUCT(NumaTopology, F(numberOfNodes) F(nodes))
    STRUCT(tagbstring, F(mlen) F(slen) F(data))
    STRUCT(AffinityDomain, F(tag) F(numberOfProcessors) F(numberOfCores) F(processorList))
    STRUCT(AffinityDomains, F(numberOfSocketDomains) F(numberOfNumaDomains)
           F(numberOfProcessorsPerSocket) F(numberOfCacheDomains) F(numberOfCoresPerCache)
           F(numberOfProcessorsPerCache) F(numberOfAffinityDomains) F(domains))
    STRUCT(TscCounter, F(int64) F(int32.lo) F(int32.hi))
    STRUCT(TimerData, F(start) F(stop))
    STRUCT(TurboBoost, F(numSteps) F(steps))
    STRUCT(PowerDomain, F(type) F(supportFlags) F(energyUnit) F(tdp) F(minPower) F(maxPower)
           F(maxTimeWindow))
    STRUCT(PowerInfo, F(baseFrequency) F(minFrequency) F(turbo) F(hasRAPL) F(powerUnit) F(timeUnit)
           F(uncoreMinFreq) F(uncoreMaxFreq) F(perfBias) F(domains))
    STRUCT(PowerData, F(domain) F(before) F(after))
    VALUE(ACCESSMODE_PERF) VALUE(ACCESSMODE_DAEMON) VALUE(DATACACHE) VALUE(UNIFIEDCACHE) VALUE(DTLB)
    VALUE(PP0) VALUE(DRAM) VALUE(PLATFORM) VALUE(NUM_POWER_DOMAINS)
    VALUE(POWER_DOMAIN_SUPPORT_STATUS) VALUE(POWER_DOMAIN_SUPPORT_LIMIT)
    VALUE(POWER_DOMAIN_SUPPORT_POLICY) VALUE(POWER_DOMAIN_SUPPORT_PERF)
    VALUE(POWER_DOMAIN_SUPPORT_INFO) VALUE(FEAT_CL_PREFETCHER) VALUE(FEAT_DCU_PREFETCHER)
    VALUE(FEAT_IP_PREFETCHER) VALUE(FEAT_PEBS) VALUE(FEAT_TURBO_MODE) VALUE(CPUFEATURES_MAX)
    VALUE(DEBUGLEV_DEVELOP)
    FUNCTIONS
}
