/* The functions for CPU expressions, and those that must run in the program itself: pinning and
 * memory policies. */
#define _GNU_SOURCE
#include "ask.h"
#include "likwid.h"

#include <linux/mempolicy.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WORD_BITS = 8 * sizeof(long) };
/* A set of CPUs or of nodes. */
typedef unsigned long mask[MAX_CPUS / WORD_BITS];

static int add(mask set, int id)
{
    if (id < 0 || id >= MAX_CPUS)
        return 0;
    set[id / WORD_BITS] |= 1UL << id % WORD_BITS;
    return 1;
}

static int select_ids(const char *function, const char *expression, int *ids, int room)
{
    need_topology();
    struct reply reply = ask(function, "si", expression, room);
    int length = take_ids(&reply, ids, room);
    release(&reply);
    return length;
}

int cpustr_to_cpulist(const char *expression, int *cpus, int room) { return select_ids(__func__, expression, cpus, room); }
int nodestr_to_nodelist(const char *list, int *nodes, int room) { return select_ids(__func__, list, nodes, room); }
int sockstr_to_socklist(const char *list, int *sockets, int room) { return select_ids(__func__, list, sockets, room); }

static int pin(const char *function, int length, const int *cpus)
{
    mask set = {0};
    int done = 0;
    while (done < length && add(set, cpus[done]))
        done++;
    if (done == length && !sched_setaffinity(0, sizeof set, (cpu_set_t *)set))
        return 1;
    char cause[80];
    snprintf(cause, sizeof cause, "CPU %d is not one that this process may use",
             length > 0 ? cpus[done % length] : -1);
    refuse(function, EINVAL, cause);
    return 0;
}

int likwid_pinThread(int cpu) { return pin(__func__, 1, &cpu); }
int likwid_pinProcess(int cpu) { return pin(__func__, 1, &cpu); }
void affinity_pinThread(int cpu) { pin(__func__, 1, &cpu); }
void affinity_pinProcess(int cpu) { pin(__func__, 1, &cpu); }
void affinity_pinProcesses(int length, const int *cpus) { pin(__func__, length, cpus); }

int likwid_getProcessorId(void) { return sched_getcpu(); }
int affinity_threadGetProcessorId(void) { return sched_getcpu(); }
int affinity_processGetProcessorId(void) { return sched_getcpu(); }

static void set_policy(const char *function, int mode, const int *cpus, int length)
{
    int nodes[MAX_NODES];
    mask set = {0};
    struct reply reply = ask(function, "I", length, cpus);
    int found = take_ids(&reply, nodes, MAX_NODES);
    release(&reply);
    for (int i = 0; i < found; i++)
        add(set, nodes[i]);
    /* The kernel reads one bit fewer than it is told. */
    if (found >= 0 && syscall(SYS_set_mempolicy, mode, set, MAX_NODES + 1))
        refuse(function, errno, strerror(errno));
}

void numa_setInterleaved(const int *cpus, int length) { set_policy(__func__, MPOL_INTERLEAVE, cpus, length); }
void numa_setMembind(const int *cpus, int length) { set_policy(__func__, MPOL_BIND, cpus, length); }

void numa_membind(void *start, size_t bytes, int node)
{
    mask set = {0};
    add(set, node);
    if (syscall(SYS_mbind, start, bytes, MPOL_BIND, set, MAX_NODES + 1, MPOL_MF_STRICT))
        refuse(__func__, errno, strerror(errno));
}
