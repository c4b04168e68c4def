/* The functions for access modes, the configuration, and the list of supported processors. */
#define _GNU_SOURCE
#include "ask.h"
#include "likwid.h"

#include <stdio.h>
#include <stdlib.h>

/* The access mode has no effect, because eaves always reaches the counters through the kernel. */
void HPMmode(int mode) { (void)mode; }
int HPMinit(void) { return need_topology(); }
int HPMaddThread(int cpu) { return as_status(ASK("i", cpu)); }
void HPMfinalize(void) {}

/* Callers size their arrays by the two limits. */
static Likwid_Configuration configuration = {
    .daemonMode = ACCESSMODE_PERF, .maxNumThreads = MAX_CPUS, .maxNumNodes = MAX_NODES};

int init_configuration(void)
{
    if (!configuration.groupPath)
        configuration.groupPath = as_kept(ASK(""));
    return configuration.groupPath ? 0 : -EIO;
}

Configuration_t get_configuration(void) { return init_configuration(), &configuration; }

int config_setGroupPath(const char *directory)
{
    char *absolute = directory ? realpath(directory, NULL) : NULL;
    struct reply reply = absolute ? ASK("s", absolute) :
        (struct reply){.error = refuse(__func__, ENOTDIR, "there is no such directory")};
    free(absolute);
    if (reply.error)
        return reply.error;
    configuration.groupPath = as_kept(reply);
    return 0;
}

int destroy_configuration(void)
{
    if (!configuration.groupPath)
        return -EFAULT;
    configuration.groupPath = NULL;
    return as_status(ASK(""));
}

int likwid_getNvidiaSupport(void) { return 0; }
int likwid_getRocmSupport(void) { return 0; }
int likwid_getSysFeaturesSupport(void) { return 0; }
int likwid_getMaxSupportedThreads(void) { return MAX_CPUS; }
int likwid_getMaxSupportedSockets(void) { return MAX_NODES; }

void print_supportedCPUs(void)
{
    puts("eaves runs on any x86-64 or AArch64 processor. `eaves list cpus` shows those whose counters it knows.");
}
