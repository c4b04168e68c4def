/* The marker functions. Under `eaves stat -m` they call eaves's own markers. A program that sets
 * LIKWID_EVENTS and LIKWID_THREADS measures itself instead, by asking the server for its CPU's
 * counts at each marker. */
#define _GNU_SOURCE
#include "ask.h"
#include "eaves.h"
#include "likwid.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

static int is_initialised, measures_itself;

void likwid_markerInit(void)
{
    const char *events = getenv("LIKWID_EVENTS"), *cpus = getenv("LIKWID_THREADS");
    is_initialised = 1;
    if (eaves_functions || measures_itself)
        return;
    if (events && cpus)
        measures_itself = !need_topology() && !as_status(ASK("ss", events, cpus));
    else
        refuse(__func__, 0, "markers are off; run under `eaves stat -m` or `likwid-perfctr -m`");
}

void likwid_markerThreadInit(void)
{
}

static void describe(void)
{
    need_topology();
    as_status(ask("describe_marked_run", "sss", getenv("LIKWID_EVENTS"), getenv("LIKWID_THREADS"),
                  getenv("EAVES_LIKWID_QUANTITIES")));
}

void describe_marked_run(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (eaves_functions && is_initialised)
        pthread_once(&once, describe);
}

/* This is not inlined, so that the measured path needs no stack frame for it. */
static __attribute__((noinline)) int mark_without_eaves(const char *function, const char *region)
{
    return measures_itself ? as_status(ask(function, "si", region, sched_getcpu())) : -EFAULT;
}

#define MARKER(function, own)                            \
    int function(const char *region)                     \
    {                                                    \
        if (!eaves_functions)                            \
            return mark_without_eaves(__func__, region); \
        own(region);                                     \
        return 0;                                        \
    }
MARKER(likwid_markerRegisterRegion, eaves_register)
MARKER(likwid_markerStartRegion, eaves_start)
MARKER(likwid_markerStopRegion, eaves_stop)
MARKER(likwid_markerResetRegion, eaves_reset)

/* Reads the quantities behind the active group's events, and has the server compute the events. */
static struct reply events_of_region(const char *region)
{
    is_initialised = 1;
    describe_marked_run();
    struct reply names = ask("marked_quantities", "");
    uint32_t length;
    double *values = take_room(&names, &length, sizeof *values);
    for (uint32_t i = 0; i < length; i++)
        eaves_read(region, take_text(&names), &values[i]);
    struct reply events = ask("marked_events", "D", (int)length, values);
    release(&names);
    return events;
}

void likwid_markerGetRegion(const char *region, int *length, double *events, double *seconds, int *calls)
{
    int room = length && events ? *length : 0, written = 0;
    double time = 0, count = 0;
    struct reply reply = {0};
    if (eaves_functions) {
        if (eaves_read(region, "calls", &count) || eaves_read(region, "seconds", &time)) {
            char cause[256];
            snprintf(cause, sizeof cause, "this thread has no region \"%.200s\"", region ? region : "");
            /* Only printable ASCII is shown, so that the name cannot control the terminal. */
            for (char *byte = cause; *byte; byte++)
                if (*byte < ' ' || *byte > '~')
                    *byte = '?';
            refuse(__func__, ENOENT, cause);
            time = count = 0;
        }
        if (room > 0)
            reply = events_of_region(region);
    } else if (measures_itself) {
        reply = ASK("si", region, sched_getcpu());
        if (!reply.error) {
            count = (double)take_number(&reply);
            time = take_real(&reply);
        }
    }
    for (int known = (int)take_number(&reply); written < known && written < room; written++)
        events[written] = take_real(&reply);
    release(&reply);
    if (length)
        *length = written;
    if (seconds)
        *seconds = time;
    if (calls)
        *calls = count > INT_MAX ? INT_MAX : (int)count;
}

void likwid_markerNextGroup(void)
{
    /* eaves counts all groups at once. Without LIKWID_EVENTS there is only one group. */
    if (measures_itself || (eaves_functions && getenv("LIKWID_EVENTS"))) {
        describe_marked_run();
        as_status(ASK(""));
    }
}

int likwid_markerWriteFile(const char *path)
{
    if (eaves_functions)
        return refuse(__func__, ENOTSUP, "the regions go to eaves's report\n  fix: save that, with -o");
    if (!measures_itself || !path)
        return -EFAULT;
    struct reply reply = ASK("");
    FILE *file = reply.error ? NULL : fopen(path, "we");
    int is_written = file && fputs(take_text(&reply), file) >= 0;
    if (((file && fclose(file)) || !is_written) && !reply.error) {
        int error = errno;
        char cause[PATH_MAX];
        snprintf(cause, sizeof cause, "cannot write %s: %s", path, strerror(error));
        reply.error = refuse(__func__, error, cause);
    }
    release(&reply);
    return reply.error;
}

void likwid_markerClose(void)
{
    if (measures_itself)
        likwid_markerWriteFile(getenv("LIKWID_FILEPATH"));
    measures_itself = 0;
}
