/* The AArch64 part of the client, which counts and does not simulate caches. */
#pragma once

#include "common.h"

#include <linux/prctl.h>

/* The thread-local slots that crates/inject/instrument/src/arm/emit.rs uses. */
enum { SLOTS = 4 };

void eaves_prepare(uint slots, uint vector_bytes);

static const struct engine engine = {insert, locate};

static void *segment(void)
{
    return dr_get_dr_segment_base(DR_REG_X28);
}

static bool prepare(const char *shared_profile)
{
    reg_id_t base;
    uint slots;
    if (!dr_raw_tls_calloc(&base, &slots, SLOTS, 0) || base != DR_REG_X28)
        eaves_fail("the engine has no thread-local slots to spare");
    if (proc_get_vector_length_bytes() > sizeof(dr_simd_t))
        eaves_fail("the engine holds SVE vectors of at most 512 bits\n"
                   "  fix: sysctl abi.sve_default_vector_length=64");
    eaves_prepare(slots, proc_get_vector_length_bytes());
    return true;
}

static bool watches_syscall(int call)
{
    return call == SYS_prctl;
}

/* The engine and the counting code read the SVE vector length only once, so it must not change. */
static void watch_syscall(void *context, int call)
{
    if (call != SYS_prctl || (int)dr_syscall_get_param(context, 0) != PR_SVE_SET_VL)
        return;
    reg_t request = dr_syscall_get_param(context, 1);
    if (proc_has_feature(FEATURE_SVE) && !(request & PR_SVE_SET_VL_ONEXEC) &&
        (request & PR_SVE_VL_LEN_MASK) != proc_get_vector_length_bytes())
        eaves_fail("the program changes the length of its SVE vectors\n"
                   "  fix: start eaves with that length, or use --source pmu");
}
