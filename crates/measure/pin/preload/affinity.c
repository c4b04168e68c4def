#include "affinity.h"

#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

#include "llvm_fork.h"
#include "next.h"
#include "plan.h"
#include "process.h"

/* Code that works out how many workers to start also looks for a cgroup's quota. That finds the
 * runtimes that are linked in, and so have no file name, such as Rust's. */
static const char SIZER_SIGN[] = "cpu.cfs_quota_us";
/* Such code also has a fallback for systems without masks. */
static const char FALLBACK_SIGN[] = "sysconf";
static const char LLVM_OPENMP_SIGN[] = "KMP_TOPOLOGY_METHOD";
static const char GCC_OPENMP_SIGN[] = "GOMP_SPINCOUNT";

/* Rust's available_parallelism() opens this just before it asks for the mask. */
static const char CGROUP_FILE[] = "/proc/self/cgroup";
static __thread bool has_opened_cgroup_file __attribute__((tls_model("initial-exec")));

/* The last answer that told this thread of one CPU, which it may yet count. */
static __thread struct {
    void *address;
    size_t bytes;
    unsigned long hash;
} narrow_answer __attribute__((tls_model("initial-exec")));

extern int omp_in_parallel(void) __attribute__((weak));

enum { NOTES = 32 };
enum verdict { UNSEARCHED, ABSENT, PRESENT };

static struct note {
    const void *_Atomic module;
    _Atomic bool has_started_thread;
    /* The thread that counted CPUs for it, and may do so again for its next pool. */
    _Atomic pid_t counter;
    _Atomic enum verdict sizer, fallback, posix_threads, cpp_threads, llvm_openmp, gcc_openmp;
} notes[NOTES];

static struct note *note_on(const struct module *module) {
    for (struct note *note = notes; module->segments && note < notes + NOTES; note++) {
        const void *found = NULL;
        if (atomic_compare_exchange_strong(&note->module, &found, module->segments) ||
            found == module->segments)
            return note;
    }
    return NULL;
}

void affinity_note_starter(const struct module *module) {
    struct note *note = module->kind == MODULE_PROGRAM ? note_on(module) : NULL;
    if (note) note->has_started_thread = true;
}

static bool shows(const struct module *module, const char *sign, _Atomic enum verdict *verdict) {
    if (*verdict == UNSEARCHED) *verdict = module_mentions(module, sign) ? PRESENT : ABSENT;
    return *verdict == PRESENT;
}

/* What tells a runtime from a program that it is linked into: LLVM's goes through syscall(), and
 * GCC's binds the main thread before main(). */
static bool is_openmp(const struct module *module, bool is_raw_call) {
    if (module->kind != MODULE_PROGRAM) return module->kind == MODULE_OPENMP;
    struct note *note = is_raw_call || !main_has_begun ? note_on(module) : NULL;
    if (!note) return false;
    return is_raw_call ? shows(module, LLVM_OPENMP_SIGN, &note->llvm_openmp)
                       : shows(module, GCC_OPENMP_SIGN, &note->gcc_openmp);
}

static bool is_sizing_a_pool(const struct module *module, bool is_raw_call) {
    if (module->kind == MODULE_POOL || is_openmp(module, is_raw_call)) return true;
    struct note *note = module->kind != MODULE_HELPER ? note_on(module) : NULL;
    if (!note) return false;
    if (note->counter == own_tid()) return true;
    if (note->has_started_thread && !has_opened_cgroup_file) return false;
    bool starts_threads = module->is_library && (shows(module, "pthread_create", &note->posix_threads) ||
                                                 shows(module, "_M_start_thread", &note->cpp_threads));
    if (starts_threads) note->counter = own_tid();
    return starts_threads || shows(module, SIZER_SIGN, &note->sizer);
}

static unsigned long hash_of_answer(const void *answer, size_t bytes) {
    MASK(mask);
    memset(mask, 0, MASK_BYTES);
    memcpy(mask, answer, bytes);
    return mask_hash(mask);
}

static void widen_answer(void *answer, size_t bytes, const void *caller, bool is_raw_call) {
    MASK(mask);
    if (bytes > MASK_BYTES) bytes = MASK_BYTES;
    if (!memcmp(answer, plan.all, bytes) || !mask_get(0, mask) || !placement_is_ours(own_placement, mask))
        return;
    struct module module = module_at(caller);
    own_placement->was_told_all = is_sizing_a_pool(&module, is_raw_call);
    if (own_placement->was_told_all) {
        memcpy(answer, plan.all, bytes);
        return;
    }
    own_placement->was_told_one = true;
    if (!module.is_library) journal_put(own_placement->record, RECORD_SAW_ONE_CPU, 1);
    narrow_answer.address = answer;
    narrow_answer.bytes = bytes;
    narrow_answer.hash = hash_of_answer(answer, bytes);
}

/* A member of a team that counts its CPUs is checking that it is bound, unless its code is that
 * of a portable runtime, such as an interpreter. */
static bool is_counting_for_a_pool(const void *caller) {
    if (!own_placement || own_placement->cpu == NO_CPU) return false;
    if (team_has_begun && omp_in_parallel && omp_in_parallel()) return false;
    struct module module = module_at(caller);
    if (module.kind == MODULE_HELPER) return false;
    if (own_placement->tid == getpid()) return true;
    struct note *note = note_on(&module);
    return note && shows(&module, FALLBACK_SIGN, &note->fallback);
}

static long or_errno(long result) {
    if ((unsigned long)result <= -4096UL) return result;
    errno = -result;
    return -1;
}

/* Gives the number of bytes that the kernel wrote. */
static long get_mask(pid_t tid, size_t bytes, void *answer, const void *caller, bool is_raw_call) {
    long result = kernel_call(SYS_sched_getaffinity, tid, bytes, (long)answer, 0, 0, 0);
    narrow_answer.address = NULL;
    if (result > 0 && process_is_ready() && (!tid || tid == own_tid() || tid == getpid()))
        widen_answer(answer, result, caller, is_raw_call);
    has_opened_cgroup_file = false;
    return or_errno(result);
}

/* hwloc visits every CPU and returns to where it was. That is no choice of a place. */
static void note_own_change(const mask_word *before) {
    struct placement *own = own_placement;
    MASK(now);
    if (!mask_get(0, now)) return;
    /* A thread can only restore the mask that it was told. To any other it goes by choice. */
    bool may_restore = mask_equal(now, plan.all) || own->cpu == NO_CPU || (own->was_told_one && !own->was_told_all);
    /* It restores the mask that we made up, and means the one that it had. */
    if (own->has_moved && own->was_told_all && own->cpu != NO_CPU && mask_equal(now, plan.all)) {
        mask_only(now, own->cpu);
        mask_set(0, now);
    }
    if (own->has_moved && mask_hash(now) == own->hash_before_move) {
        own->has_moved = false;
        own->has_come_back = true;
    } else if (!own->has_moved && !mask_equal(now, before)) {
        own->has_moved = true;
        own->hash_before_move = mask_hash(before);
    }
    own->is_chosen = own->has_moved || !own->has_come_back || !may_restore;
    journal_moved(own->record, own->has_moved);
}

/* The last test fails in the child of a vfork, which must leave its parent's state alone. */
static bool is_own_thread(pid_t tid) {
    return process_is_ready() && own_placement && (!tid || tid == own_placement->tid) &&
           own_tid() == own_placement->tid;
}

static long set_mask(pid_t tid, size_t bytes, const void *mask, const void *caller, bool is_raw_call) {
    narrow_answer.address = NULL;
    if (!is_own_thread(tid)) return kernel_call(SYS_sched_setaffinity, tid, bytes, (long)mask, 0, 0, 0);
    MASK(before);
    mask_get(0, before);
    long result = kernel_call(SYS_sched_setaffinity, 0, bytes, (long)mask, 0, 0, 0);
    if (result) return result;
    struct module module = module_at(caller);
    if (!is_openmp(&module, is_raw_call)) {
        note_own_change(before);
        return 0;
    }
    if (is_raw_call) llvm_fork_note_runtime();
    if (!own_placement->is_chosen) process_review_openmp_binding();
    return 0;
}

static int get_whole_mask(pid_t tid, size_t bytes, cpu_set_t *answer, const void *caller) {
    long written = get_mask(tid, bytes, answer, caller, false);
    if (written < 0) return -1;
    memset((char *)answer + written, 0, bytes - written);
    return 0;
}

EXPORT int sched_getaffinity(pid_t tid, size_t bytes, cpu_set_t *answer) {
    return get_whole_mask(tid, bytes, answer, CALLER);
}

EXPORT int sched_setaffinity(pid_t tid, size_t bytes, const cpu_set_t *mask) {
    return or_errno(set_mask(tid, bytes, mask, CALLER, false));
}

EXPORT int pthread_getaffinity_np(pthread_t thread, size_t bytes, cpu_set_t *answer) {
    if (!process_is_ready() && !next.pthread_getaffinity_np) return ENOSYS;
    if (thread != pthread_self()) return next.pthread_getaffinity_np(thread, bytes, answer);
    return get_whole_mask(0, bytes, answer, CALLER) ? errno : 0;
}

EXPORT int pthread_setaffinity_np(pthread_t thread, size_t bytes, const cpu_set_t *mask) {
    if (!process_is_ready() && !next.pthread_setaffinity_np) return ENOSYS;
    if (thread != pthread_self()) return next.pthread_setaffinity_np(thread, bytes, mask);
    return -set_mask(0, bytes, mask, CALLER, false);
}

/* What CPU_COUNT calls. The mask must grow with its count: Python reads on until it has found that
 * many CPUs. It is writable, as the kernel has just filled it. */
EXPORT int __sched_cpucount(size_t bytes, const cpu_set_t *mask) {
    if (mask == narrow_answer.address) {
        size_t filled = narrow_answer.bytes;
        narrow_answer.address = NULL;
        if (bytes >= filled && hash_of_answer(mask, filled) == narrow_answer.hash && is_counting_for_a_pool(CALLER)) {
            memcpy((void *)mask, plan.all, filled);
            own_placement->was_told_all = true;
            journal_put(own_placement->record, RECORD_SAW_ONE_CPU, 0);
        }
    }
    int count = 0;
    for (size_t i = 0; i < bytes / sizeof(mask_word); i++) count += __builtin_popcountl(((const mask_word *)mask)[i]);
    return count;
}

EXPORT int open64(const char *path, int flags, ...) {
    va_list list;
    va_start(list, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(list, mode_t) : 0;
    va_end(list);
    if (!process_is_ready() && !next.open64)
        return or_errno(kernel_call(SYS_openat, AT_FDCWD, (long)path, flags, mode, 0, 0));
    int fd = next.open64(path, flags, mode);
    /* Only now is the path known to be readable. */
    if (fd >= 0 && !strcmp(path, CGROUP_FILE)) has_opened_cgroup_file = true;
    return fd;
}

EXPORT long syscall(long number, ...) {
    va_list list;
    long a[6];
    va_start(list, number);
    for (int i = 0; i < 6; i++) a[i] = va_arg(list, long);
    va_end(list);
    switch (number) {
    case SYS_sched_getaffinity:
        return get_mask(a[0], (unsigned)a[1], (void *)a[2], CALLER, true);
    case SYS_sched_setaffinity:
        return or_errno(set_mask(a[0], (unsigned)a[1], (void *)a[2], CALLER, true));
    case SYS_execve:
        return execve((const char *)a[0], (char *const *)a[1], (char *const *)a[2]);
    default:
        return or_errno(kernel_call(number, a[0], a[1], a[2], a[3], a[4], a[5]));
    }
}
