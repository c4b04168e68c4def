/* Counts a 0.2 s busy loop on the caller's CPU. The first argument selects the calls to use, and the
 * second selects the group. Each line of output is a label and a number. */
#define _GNU_SOURCE
#include <likwid.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SHOW(label, value) printf(label " %.17g\n", (double)(value))

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static void spin(void)
{
    for (double start = seconds(CLOCK_THREAD_CPUTIME_ID); seconds(CLOCK_THREAD_CPUTIME_ID) < start + 0.2;)
        continue;
}

static void timers(void)
{
    TimerData timer;
    timer_init();
    double before = seconds(CLOCK_MONOTONIC_RAW);
    timer_start(&timer);
    double first = seconds(CLOCK_MONOTONIC_RAW);
    spin();
    double last = seconds(CLOCK_MONOTONIC_RAW);
    timer_stop(&timer);
    SHOW("most", seconds(CLOCK_MONOTONIC_RAW) - before);
    SHOW("least", last - first);
    SHOW("timed", timer_print(&timer));
    SHOW("from_cycles", (double)timer_printCycles(&timer) / timer_getCycleClock());
}

static void counters(int cpu, const char *events)
{
    SHOW("too_early", perfmon_addEventSet(events));
    SHOW("no_cpu", perfmon_init(1, (int[]){99999}));
    SHOW("init", perfmon_init(1, &cpu));
    SHOW("no_group", perfmon_addEventSet("NO_SUCH_GROUP"));
    int group = perfmon_addEventSet(events);
    SHOW("group", group);
    SHOW("bad_setup", perfmon_setupCounters(7));
    perfmon_setupCounters(group);
    SHOW("unread", perfmon_getResult(group, 0, 0));
    perfmon_startCounters();
    spin();
    perfmon_readCounters();
    SHOW("first", perfmon_getLastResult(group, 0, 0));
    if (!fork()) {
        perfmon_finalize();
        _exit(0);
    }
    wait(NULL);
    spin();
    SHOW("stop", perfmon_stopCounters());
    SHOW("second", perfmon_getLastResult(group, 0, 0));
    SHOW("total", perfmon_getResult(group, 0, 0));
    SHOW("time", perfmon_getTimeOfGroup(group));
    SHOW("metric", perfmon_getMetric(group, 0, 0));
    SHOW("no_event", perfmon_getResult(group, 99, 0));
    SHOW("no_thread", perfmon_getResult(group, 0, -1));
    perfmon_finalize();
}

static void own_markers(int cpu, const char *events)
{
    char cpus[16];
    snprintf(cpus, sizeof cpus, "%d", cpu);
    setenv("LIKWID_THREADS", cpus, 1);
    setenv("LIKWID_EVENTS", events, 1);
    setenv("LIKWID_FILEPATH", "markers.out", 1);
    likwid_markerInit();
    for (int call = 0; call < 2; call++) {
        likwid_markerStartRegion("spin-1");
        spin();
        likwid_markerStopRegion("spin-1");
    }
    SHOW("stray", likwid_markerStopRegion("spin-1"));
    double first = 0;
    likwid_markerGetRegion("spin-1", &(int){1}, &first, NULL, NULL);
    SHOW("got", first);
    likwid_markerClose();
    SHOW("no_file", perfmon_readMarkerFile("missing"));
    SHOW("regions", perfmon_readMarkerFile("markers.out"));
    SHOW("is_named", !strcmp(perfmon_getTagOfRegion(0), "spin-1"));
    SHOW("calls", perfmon_getCountOfRegion(0, 0));
    SHOW("total", perfmon_getResultOfRegionThread(0, 0, 0));
    SHOW("time", perfmon_getTimeOfRegion(0, 0));
    SHOW("metric", perfmon_getMetricOfRegionThread(0, 0, 0));
}

int main(int argc, char **argv)
{
    int cpu = likwid_getProcessorId();
    if (argc < 3 || topology_init() || !likwid_pinThread(cpu) || likwid_pinThread(99999))
        return 1;
    if (!strcmp(argv[1], "timers"))
        timers();
    else
        (strcmp(argv[1], "markers") ? counters : own_markers)(cpu, argv[2]);
    return 0;
}
