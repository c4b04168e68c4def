/* The functions for energy and temperature. The layout of PowerInfo depends on the release. */
#include "ask.h"
#include "likwid.h"

#include <math.h>

const char *power_names[NUM_POWER_DOMAINS] = {"PKG", "PP0", "PP1", "DRAM", "PLATFORM"};

static PowerInfo info;
static struct reply held;

int power_init(int cpu)
{
    if (info.hasRAPL)
        return 1;
    release(&held);
    held = ASK("i", cpu);
    info.hasRAPL = (int)take_number(&held);
    info.perfBias = held.error ? UINT8_MAX : (uint8_t)take_number(&held);
    info.baseFrequency = take_real(&held);
    info.minFrequency = take_real(&held);
    info.uncoreMinFreq = take_real(&held);
    info.uncoreMaxFreq = take_real(&held);
    /* These are the units of registers that eaves does not read. */
    info.powerUnit = info.timeUnit = NAN;
#if EAVES_LIKWID_LAYOUT >= 53
    info.statusRegWidth = 32;
    info.numDomains = NUM_POWER_DOMAINS;
#endif
    for (int i = 0; i < NUM_POWER_DOMAINS; i++) {
        PowerDomain *domain = &info.domains[i];
        domain->type = (PowerType)i;
        domain->supportFlags = (uint32_t)take_number(&held);
        domain->energyUnit = take_real(&held);
        domain->tdp = take_real(&held);
        domain->minPower = domain->maxPower = domain->maxTimeWindow = NAN;
    }
    uint32_t steps;
    info.turbo.steps = take_room(&held, &steps, sizeof(double));
    info.turbo.numSteps = (int)steps;
    for (uint32_t i = 0; i < steps; i++)
        info.turbo.steps[i] = take_real(&held);
    return info.hasRAPL;
}

PowerInfo_t get_powerInfo(void) { return power_init(likwid_getProcessorId()), &info; }

void power_finalize(void)
{
    if (info.hasRAPL)
        as_status(ASK(""));
    info.hasRAPL = 0;
}

static int as_count(struct reply reply, uint32_t *count)
{
    if (!reply.error)
        *count = (uint32_t)as_clock(reply);
    return reply.error;
}

/* A failure makes the domain invalid, so that a caller who ignores it gets NaN for the energy. */
int power_start(PowerData_t data, int cpu, PowerType domain)
{
    int error = as_count(ASK("ii", cpu, (int)domain), &data->before);
    data->domain = error ? -1 : (int)domain;
    return error;
}

int power_stop(PowerData_t data, int cpu, PowerType domain)
{
    int error = as_count(ASK("ii", cpu, (int)domain), &data->after);
    if (error)
        data->domain = -1;
    return error;
}

int power_read(int cpu, uint64_t address, uint32_t *count) { return as_count(ASK("iu", cpu, address), count); }

int power_tread(int socket, int cpu, uint64_t address, uint32_t *count)
{
    (void)socket;
    return power_read(cpu, address, count);
}

double power_getEnergyUnit(int domain)
{
    return domain >= 0 && domain < NUM_POWER_DOMAINS ? get_powerInfo()->domains[domain].energyUnit : NAN;
}

double power_printEnergy(const PowerData *data)
{
    return (uint32_t)(data->after - data->before) * power_getEnergyUnit(data->domain);
}

void thermal_init(int cpu) { (void)cpu; }
int thermal_read(int cpu, uint32_t *celsius) { return as_count(ASK("i", cpu), celsius); }

int thermal_tread(int socket, int cpu, uint32_t *celsius)
{
    (void)socket;
    return thermal_read(cpu, celsius);
}
