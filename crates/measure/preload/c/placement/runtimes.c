/* Recognises Go, Node.js, the JVM and Python, and handles their special cases. */
#include "runtimes.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "next.h"
#include "plan.h"

/* Only their addresses are used. Each is null in a process that has no such runtime. */
extern void crosscall2(void) __attribute__((weak));
extern void node_module_register(void) __attribute__((weak));
extern void Py_GetVersion(void) __attribute__((weak));

/* This is glibc's second name for sysconf. It needs no dlsym, which matters because allocators call
 * sysconf before we are ready. musl lacks it. */
extern long __sysconf(int name) __attribute__((weak));

/* How the names of HotSpot's own threads begin, within the 15 bytes that the kernel keeps. */
static const char *const JVM_SERVICES[] = {
    "Attach Listener", "C1 Compiler", "C2 Compiler", "Common-Cleaner", "Finalizer", "G1 ",
    "GC Thread", "JFR ", "JVMCI", "Monitor Deflati", "Notification Th", "process reaper",
    "Reference Handl", "RuntimeWorker", "Service Thread", "Shenandoah", "Signal Dispatch",
    "StringDedup", "Sweeper thread", "VM Periodic", "VM Thread", "ZDirector", "ZDriver", "ZStat",
    "ZUncommitter", "ZUnmapper", "ZWorker",
};

static bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

static bool defines(const struct module *module, void (*symbol)(void)) {
    return symbol && module_at(symbol).segments == module->segments;
}

bool runtime_is_go(const struct module *module) { return defines(module, crosscall2); }

bool runtime_is_node(void) { return node_module_register; }

bool runtime_is_jvm(const struct module *module) { return starts_with(module->name, "libjvm."); }

bool runtime_is_jvm_service(const char *thread_name) {
    for (size_t i = 0; i < sizeof JVM_SERVICES / sizeof *JVM_SERVICES; i++)
        if (starts_with(thread_name, JVM_SERVICES[i])) return true;
    return false;
}

bool runtime_is_java_launcher(const struct module *module) { return starts_with(module->name, "libjli."); }

bool runtime_needs_whole_list(void) {
    /* An eaves within the run reads its CPUs from /proc. */
    const char *name = program_invocation_short_name;
    return !strcmp(name, "eaves") || starts_with(name, "likwid-") ||
           (crosscall2 && !module_at(crosscall2).is_library);
}

/* joblib gives each worker its share of the CPUs in a list of variables, but passes on those that
 * are set already. It would take ours for the user's, and n workers would start n threads each. */
void runtime_share_thread_counts(void) {
    static const char *const COUNTS[] = {"OMP_NUM_THREADS", "NUMBA_NUM_THREADS"};
    const char *ours = getenv(ENV_VARIABLES), *share = getenv("VECLIB_MAXIMUM_THREADS");
    if (!Py_GetVersion || plan.is_first_process || !ours || !share || !getenv("ENABLE_IPC")) return;
    for (size_t i = 0; i < sizeof COUNTS / sizeof *COUNTS; i++) {
        const char *count = getenv(COUNTS[i]);
        if (count && strstr(ours, COUNTS[i]) && strtoul(count, NULL, 10) == plan.listed)
            setenv(COUNTS[i], share, true);
    }
}

/* Python reads PYTHON_CPU_COUNT only from 3.13 on, and sizes its pools by this before then. Other
 * callers get the machine's count, as they may index arrays by the numbers of CPUs. */
EXPORT long sysconf(int name) {
    if (name == _SC_NPROCESSORS_ONLN && Py_GetVersion) {
        struct module caller = module_at(CALLER);
        const char *count = defines(&caller, Py_GetVersion) ? getenv("PYTHON_CPU_COUNT") : NULL;
        if (count && atoi(count) > 0) return atoi(count);
    }
    return (__sysconf ?: (__typeof__(sysconf) *)dlsym(RTLD_NEXT, "sysconf"))(name);
}
