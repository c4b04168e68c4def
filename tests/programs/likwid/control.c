/* Calls the LIKWID functions that read or change clocks, energy, prefetchers and memory policies.
 * Run it only in a guest, never on a host. */
#include <likwid.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void clocks(void)
{
    printf("%lu %lu %lu %s ", freq_getConfCpuClockMin(6), freq_getConfCpuClockMax(6),
           freq_getCpuClockBase(6), freq_getGovernor(6));
    printf("%lu ", freq_setCpuClockMax(6, 9000000));
    int changes = freq_setGovernor(6, "performance");
    for (int round = 0; round < 9; round++)
        for (int cpu = 0; cpu < 8; cpu++)
            changes += freq_setCpuClockMax(cpu, 1400000 + 100000 * cpu) == 1400000u + 100000 * cpu;
    printf("%d %lu %d\n", changes, freq_getCpuClockMax(6), freq_getTurbo(6) < 0);
}

/* The package's watts on the second socket come first. */
static void energy(void)
{
    PowerData package, graphics;
    TimerData timer;
    int has_energy = power_init(4);
    power_start(&graphics, 4, PP1);
    power_start(&package, 4, PKG);
    timer_start(&timer);
    timer_sleep(5000000);
    power_stop(&package, 4, PKG);
    timer_stop(&timer);
    power_stop(&graphics, 4, PP1);
    printf("%g %d %g %g\n", power_printEnergy(&package) / timer_print(&timer), has_energy,
           get_powerInfo()->domains[PKG].tdp / 1e6, power_printEnergy(&graphics));
}

static void counters(void)
{
    perfmon_init(3, (int[]){5, 4, 0});
    int group = perfmon_addEventSet("PWR_PKG_ENERGY:PWR0");
    perfmon_setupCounters(group);
    perfmon_startCounters();
    timer_sleep(2000000);
    perfmon_stopCounters();
    for (int thread = 0; thread < 3; thread++)
        printf("%g ", perfmon_getResult(group, 0, thread) / perfmon_getTimeOfGroup(group));
}

static void features(void)
{
    printf("%d %d %d\n", cpuFeatures_get(2, FEAT_DCU_PREFETCHER), cpuFeatures_get(2, FEAT_PEBS) < 0,
           cpuFeatures_disable(2, FEAT_DCU_PREFETCHER, 1) < 0);
}

/* Prints the kernel's names for the memory policies of this process and of one page. */
static void policies(void)
{
    static char page[4096] __attribute__((aligned(4096)));
    char command[99];
    snprintf(command, sizeof command, "cut -d' ' -f2 /proc/%d/numa_maps | sort -u", getpid());
    numa_setMembind((int[]){5}, 1);
    system(command);
    numa_setInterleaved((int[]){1, 6}, 2);
    numa_membind(page, sizeof page, 0);
    system(command);
}

int main(int argc, char **argv)
{
#define RUN(part) if (argc > 1 && !strcmp(argv[1], #part)) part()
    RUN(clocks);
    RUN(energy);
    RUN(counters);
    RUN(features);
    RUN(policies);
    return 0;
}
