/* The functions for clock frequencies, prefetchers and memory sweeps. */
#include "ask.h"
#include "likwid.h"

#include <stdio.h>

int freq_init(void) { return need_topology() != 0; }
void freq_finalize(void) {}

uint64_t freq_getCpuClockBase(int cpu) { return as_clock(ASK("i", cpu)); }
uint64_t freq_getCpuClockCurrent(int cpu) { return as_clock(ASK("i", cpu)); }
uint64_t freq_getCpuClockMin(int cpu) { return as_clock(ASK("i", cpu)); }
uint64_t freq_getCpuClockMax(int cpu) { return as_clock(ASK("i", cpu)); }
uint64_t freq_getConfCpuClockMin(int cpu) { return as_clock(ASK("i", cpu)); }
uint64_t freq_getConfCpuClockMax(int cpu) { return as_clock(ASK("i", cpu)); }
uint64_t freq_setCpuClockMin(int cpu, uint64_t kilohertz) { return as_clock(ASK("iu", cpu, kilohertz)); }
uint64_t freq_setCpuClockMax(int cpu, uint64_t kilohertz) { return as_clock(ASK("iu", cpu, kilohertz)); }
int freq_getTurbo(int cpu) { return as_status(ASK("i", cpu)); }
int freq_setTurbo(int cpu, int on) { return as_status(ASK("ii", cpu, on)) == 0; }
int freq_setGovernor(int cpu, const char *governor) { return as_status(ASK("is", cpu, governor)) == 0; }
char *freq_getGovernor(int cpu) { return as_copy(ASK("i", cpu)); }
char *freq_getAvailGovs(int cpu) { return as_copy(ASK("i", cpu)); }
char *freq_getAvailFreq(int cpu) { return as_copy(ASK("i", cpu)); }

uint64_t freq_getUncoreFreqMin(int socket) { return as_clock(ASK("i", socket)); }
uint64_t freq_getUncoreFreqMax(int socket) { return as_clock(ASK("i", socket)); }
uint64_t freq_getUncoreFreqCur(int socket) { return as_clock(ASK("i", socket)); }
int freq_setUncoreFreqMin(int socket, uint64_t megahertz) { return as_status(ASK("iu", socket, megahertz)); }
int freq_setUncoreFreqMax(int socket, uint64_t megahertz) { return as_status(ASK("iu", socket, megahertz)); }

void cpuFeatures_init(void) {}
int cpuFeatures_get(int cpu, CpuFeature feature) { return as_status(ASK("ii", cpu, (int)feature)); }
char *cpuFeatures_name(CpuFeature feature) { return as_kept(ASK("i", (int)feature)); }

static int tell(int status, CpuFeature feature, const char *state, int print)
{
    if (print && status >= 0)
        printf("%s:\t%s\n", cpuFeatures_name(feature), state);
    return status;
}

int cpuFeatures_enable(int cpu, CpuFeature feature, int print)
{
    return tell(as_status(ASK("ii", cpu, (int)feature)), feature, "enabled", print);
}

int cpuFeatures_disable(int cpu, CpuFeature feature, int print)
{
    return tell(as_status(ASK("ii", cpu, (int)feature)), feature, "disabled", print);
}

void cpuFeatures_print(int cpu)
{
    for (CpuFeature feature = FEAT_HW_PREFETCHER; feature <= FEAT_IP_PREFETCHER; feature++) {
        int state = cpuFeatures_get(cpu, feature);
        tell(state, feature, state ? "enabled" : "disabled", 1);
    }
}

void memsweep_domain(int node) { as_status(ASK("i", node)); }
void memsweep_threadGroup(const int *cpus, int length) { as_status(ASK("I", length, cpus)); }
