/* Interposes the calls that get, set and count affinity masks. */
#include "affinity.h"

#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

#include "llvm_fork.h"
#include "next.h"
#include "placement.h"
#include "plan.h"
#include "process.h"

/* A signature is a string in a module's constant data that identifies code without a file name of
 * its own, such as Rust's standard library. Code that sizes a pool also reads the cgroup's
 * quota. */
static const char POOL_SIZING_SIGNATURE[] = "cpu.cfs_quota_us";
/* Such code also has a fallback for systems without masks. */
static const char FALLBACK_SIGNATURE[] = "sysconf";
static const char LLVM_OPENMP_SIGNATURE[] = "KMP_TOPOLOGY_METHOD";
static const char GCC_OPENMP_SIGNATURE[] = "GOMP_SPINCOUNT";

/* Rust's available_parallelism() opens this just before it asks for the mask. */
static const char CGROUP_FILE[] = "/proc/self/cgroup";
static __thread bool has_opened_cgroup_file __attribute__((tls_model("initial-exec")));

/* The last mask with a single CPU that this thread was given. It may yet pass it to CPU_COUNT. */
static __thread struct {
    void *address;
    size_t bytes;
    unsigned long hash;
} narrow_answer __attribute__((tls_model("initial-exec")));

extern int omp_in_parallel(void) __attribute__((weak));

enum { MAX_MODULES = 32 };
enum search_result { UNSEARCHED, ABSENT, PRESENT };

/* What is known about a module that has asked for a mask or started a thread. */
static struct facts {
    const void *_Atomic module;
    _Atomic bool has_started_thread;
    /* The thread that counted CPUs for the module, and may do so again for its next pool. */
    _Atomic pid_t counting_thread;
    _Atomic enum search_result pool_sizing, fallback, posix_threads, cpp_threads, llvm_openmp, gcc_openmp;
} module_facts[MAX_MODULES];

static struct facts *facts_about(const struct module *module) {
    for (struct facts *facts = module_facts; module->segments && facts < module_facts + MAX_MODULES; facts++) {
        const void *found = NULL;
        if (atomic_compare_exchange_strong(&facts->module, &found, module->segments) ||
            found == module->segments)
            return facts;
    }
    return NULL;
}

void affinity_note_starter(const struct module *module) {
    struct facts *facts = module->kind == MODULE_PROGRAM ? facts_about(module) : NULL;
    if (facts) facts->has_started_thread = true;
}

static bool contains(const struct module *module, const char *signature, _Atomic enum search_result *search_result) {
    if (*search_result == UNSEARCHED) *search_result = module_mentions(module, signature) ? PRESENT : ABSENT;
    return *search_result == PRESENT;
}

/* An OpenMP runtime that is linked into the program is recognised by how it calls: LLVM's goes
 * through syscall(), and GCC's binds the main thread before main(). */
static bool is_openmp(const struct module *module, bool is_raw_call) {
    if (module->kind != MODULE_PROGRAM) return module->kind == MODULE_OPENMP;
    struct facts *facts = is_raw_call || !main_has_begun ? facts_about(module) : NULL;
    if (!facts) return false;
    return is_raw_call ? contains(module, LLVM_OPENMP_SIGNATURE, &facts->llvm_openmp)
                       : contains(module, GCC_OPENMP_SIGNATURE, &facts->gcc_openmp);
}

static bool is_sizing_a_pool(const struct module *module, bool is_raw_call) {
    if (module->kind == MODULE_POOL || is_openmp(module, is_raw_call)) return true;
    struct facts *facts = module->kind != MODULE_HELPER ? facts_about(module) : NULL;
    if (!facts) return false;
    if (facts->counting_thread == own_tid()) return true;
    if (facts->has_started_thread && !has_opened_cgroup_file) return false;
    bool starts_threads = module->is_library && (contains(module, "pthread_create", &facts->posix_threads) ||
                                                 contains(module, "_M_start_thread", &facts->cpp_threads));
    if (starts_threads) facts->counting_thread = own_tid();
    return starts_threads || contains(module, POOL_SIZING_SIGNATURE, &facts->pool_sizing);
}

static unsigned long hash_of_answer(const void *answer, size_t bytes) {
    MASK(mask);
    memset(mask, 0, MASK_BYTES);
    memcpy(mask, answer, bytes);
    return mask_hash(mask);
}

/* Replaces the mask with the whole list if the caller is sizing a pool. */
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

/* A member of an OpenMP team or another worker that counts its CPUs is checking that it is bound,
 * unless the code is that of a portable runtime, such as an interpreter. */
static bool is_counting_for_a_pool(const void *caller) {
    if (!own_placement || own_placement->cpu == NO_CPU) return false;
    if (team_has_begun && omp_in_parallel && omp_in_parallel()) return false;
    struct module module = module_at(caller);
    if (module.kind == MODULE_HELPER) return false;
    if (own_placement->tid == getpid()) return true;
    struct facts *facts = facts_about(&module);
    return facts && contains(&module, FALLBACK_SIGNATURE, &facts->fallback);
}

static long or_errno(long result) {
    if ((unsigned long)result <= -4096UL) return result;
    errno = -result;
    return -1;
}

/* Returns the number of bytes that the kernel wrote. */
static long get_mask(pid_t tid, size_t bytes, void *answer, const void *caller, bool is_raw_call) {
    long result = raw_syscall(SYS_sched_getaffinity, tid, bytes, (long)answer, 0, 0, 0);
    narrow_answer.address = NULL;
    if (result > 0 && process_is_ready() && (!tid || tid == own_tid() || tid == getpid()))
        widen_answer(answer, result, caller, is_raw_call);
    has_opened_cgroup_file = false;
    return or_errno(result);
}

/* Records that the program changed its own mask. A thread that returns to where it was, as hwloc
 * does after visiting every CPU, has not chosen a place. */
static void note_own_change(const mask_word *before) {
    struct placement *own = own_placement;
    MASK(now);
    if (!mask_get(0, now)) return;
    /* A thread can only restore the mask that it was told. Any other mask is its own choice. */
    bool may_restore = mask_equal(now, plan.all) || own->cpu == NO_CPU || (own->was_told_one && !own->was_told_all);
    /* If it restores the whole list that we reported, it means the one CPU that it really had. */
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
    own->is_set_by_program = own->has_moved || !own->has_come_back || !may_restore;
    journal_moved(own->record, own->has_moved);
}

/* The last condition fails in the child of a vfork, which must leave its parent's state alone. */
static bool is_own_thread(pid_t tid) {
    return process_is_ready() && own_placement && (!tid || tid == own_placement->tid) &&
           own_tid() == own_placement->tid;
}

static long set_mask(pid_t tid, size_t bytes, const void *mask, const void *caller, bool is_raw_call) {
    narrow_answer.address = NULL;
    if (!is_own_thread(tid)) return raw_syscall(SYS_sched_setaffinity, tid, bytes, (long)mask, 0, 0, 0);
    MASK(before);
    mask_get(0, before);
    long result = raw_syscall(SYS_sched_setaffinity, 0, bytes, (long)mask, 0, 0, 0);
    if (result) return result;
    struct module module = module_at(caller);
    if (!is_openmp(&module, is_raw_call)) {
        note_own_change(before);
        return 0;
    }
    if (is_raw_call) llvm_fork_note_runtime();
    if (!own_placement->is_set_by_program) placement_review_openmp_binding();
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

/* CPU_COUNT calls this. The mask must grow with its count, because Python reads on until it has
 * found that many CPUs. It is writable, as the kernel has just filled it. */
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
        return or_errno(raw_syscall(SYS_openat, AT_FDCWD, (long)path, flags, mode, 0, 0));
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
        return or_errno(raw_syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]));
    }
}
