/* Marks regions of a program for `eaves stat -m`.
 *
 *     cc app.c $(eaves sdk --cflags --libs)
 *
 *     eaves_start("solve");
 *     ...
 *     eaves_stop("solve");
 *
 * No set-up call is needed. Without `eaves stat -m` a marker is a load and a branch, and the
 * program needs nothing of eaves to run. With -DEAVES_DISABLE it needs no library either.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef EAVES_H
#define EAVES_H

#ifdef __cplusplus
extern "C" {
#endif

#ifndef EAVES_API
#define EAVES_API static __inline__ __attribute__((always_inline, unused))
#endif

/* Start and stop a region of the calling thread. Names are matched by content and have at most
 * 4,096 bytes. Regions may nest, overlap and recurse. */
EAVES_API void eaves_start(const char *region);
EAVES_API void eaves_stop(const char *region);

/* Start and stop a region of every thread in the process, such as a call into a threaded BLAS. */
EAVES_API void eaves_start_process(const char *region);
EAVES_API void eaves_stop_process(const char *region);

/* Optional: does the one-time work of the calling thread's first eaves_start(region) now, so that
 * it does not fall into an enclosing region. */
EAVES_API void eaves_register(const char *region);

/* Discards the calls so far, such as a warm-up. An open region continues to count from here. */
EAVES_API void eaves_reset(const char *region);

/* Reads a region's total over its completed calls: "calls", "seconds", or a quantity that the
 * run's groups count, such as "flops_dp". It is the calling thread's region of that name if there
 * is one, else the process-wide one. *value is NaN unless the result is EAVES_OK. */
EAVES_API int eaves_read(const char *region, const char *quantity, double *value);

enum {
    EAVES_OK = 0,
    EAVES_OFF = 1,        /* not running under `eaves stat -m` */
    EAVES_NO_REGION = 2,  /* no region of that name has been started or registered */
    EAVES_UNAVAILABLE = 3 /* this run does not count that quantity, or could not here */
};

/* What follows is the implementation. Later releases only add to the end of this table. */
struct eaves_functions {
    void (*start)(void **thread, const char *region);
    void (*stop)(void **thread, const char *region);
    void (*start_process)(void **thread, const char *region);
    void (*stop_process)(void **thread, const char *region);
    void (*register_region)(void **thread, const char *region);
    void (*reset)(void **thread, const char *region);
    int (*read)(void **thread, const char *region, const char *quantity, double *value);
};

#ifdef EAVES_DISABLE
#define EAVES_IF_ON(call) (void)region
#else
/* These are hidden, so that each shared library has its own copy and reaches it directly. */
extern __attribute__((visibility("hidden"))) const struct eaves_functions *eaves_functions;
extern __attribute__((visibility("hidden"))) __thread void *eaves_thread;
#define EAVES_IF_ON(call)                         \
    do {                                          \
        if (__builtin_expect(!!eaves_functions, 0)) \
            call;                                 \
    } while (0)
#endif

EAVES_API void eaves_start(const char *region)
{
    EAVES_IF_ON(eaves_functions->start(&eaves_thread, region));
}

EAVES_API void eaves_stop(const char *region)
{
    EAVES_IF_ON(eaves_functions->stop(&eaves_thread, region));
}

EAVES_API void eaves_start_process(const char *region)
{
    EAVES_IF_ON(eaves_functions->start_process(&eaves_thread, region));
}

EAVES_API void eaves_stop_process(const char *region)
{
    EAVES_IF_ON(eaves_functions->stop_process(&eaves_thread, region));
}

EAVES_API void eaves_register(const char *region)
{
    EAVES_IF_ON(eaves_functions->register_region(&eaves_thread, region));
}

EAVES_API void eaves_reset(const char *region)
{
    EAVES_IF_ON(eaves_functions->reset(&eaves_thread, region));
}

EAVES_API int eaves_read(const char *region, const char *quantity, double *value)
{
    (void)quantity;
    if (value)
        *value = __builtin_nan("");
    EAVES_IF_ON(return (eaves_functions->read)(&eaves_thread, region, quantity, value));
    return EAVES_OFF;
}

#undef EAVES_IF_ON

#ifdef __cplusplus
}

#if __cplusplus >= 202002L
#define EAVES_KEEP [[nodiscard]]
#else
#define EAVES_KEEP
#endif

namespace eaves {

/* Marks the rest of the enclosing block. The name must outlive it unchanged. */
template <bool whole_process> class BasicScope {
public:
    EAVES_KEEP explicit BasicScope(const char *region) : region_(region) { start(); }
#if __cplusplus >= 201103L
    /* A std::string, or anything else with c_str(). A temporary would not live long enough. */
    template <class Text, class = decltype(static_cast<Text *>(nullptr)->c_str())>
    EAVES_KEEP explicit BasicScope(Text &region) : region_(region.c_str()) { start(); }
#endif
    ~BasicScope() { whole_process ? eaves_stop_process(region_) : eaves_stop(region_); }

private:
    BasicScope(const BasicScope &);
    BasicScope &operator=(const BasicScope &);
    void start() { whole_process ? eaves_start_process(region_) : eaves_start(region_); }
    const char *region_;
};

typedef BasicScope<false> Scope;       /* for the calling thread */
typedef BasicScope<true> ProcessScope; /* for every thread of the process */

} /* namespace eaves */

#undef EAVES_KEEP

/* A Scope that needs no name of its own: EAVES_SCOPE("solve"), or EAVES_SCOPE(__func__). */
#define EAVES_SCOPE(region) ::eaves::Scope EAVES_JOIN(eaves_scope_, __LINE__)(region)
#define EAVES_JOIN(a, b) EAVES_JOIN_EXPANDED(a, b)
#define EAVES_JOIN_EXPANDED(a, b) a##b
#endif

#endif
