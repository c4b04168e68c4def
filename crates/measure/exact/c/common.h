/* What the parts of the client for both architectures share: the interface to the Rust side, and the
 * insertion of code into a basic block. */
#pragma once

#include "dr_api.h"

#include <sys/syscall.h>

/* The headers that go with glibc 2.17 are older than this call. */
#if !defined SYS_execveat && defined __x86_64__
#define SYS_execveat 322
#endif

/* This exceeds the engine's -max_bb_instrs, which src/lib.rs sets. */
enum { MAX_INSTRUCTIONS = 272 };

/* The callbacks with which the Rust side edits a basic block. They match its `Engine`. */
struct engine {
    void (*insert)(void *block, size_t index, const byte *code, size_t bytes);
#ifdef X86
    bool (*unroll)(void *block, const byte *exit_code, size_t bytes);
    bool (*may_loop)(void *block);
    void (*begin_loop)(void *block, const byte *code, size_t bytes);
    void (*end_loop)(void *block, const byte *code, size_t bytes);
#endif
    void (*locate)(app_pc address, char *text, size_t bytes);
#ifdef X86
    void (*read)(app_pc address, byte *copy, size_t bytes);
#endif
};

/* An instruction of the program. It matches the Rust side's `AppInstruction`. */
struct app_instruction {
    app_pc address;
    const byte *code; /* This is a copy if the program may have changed the original since. */
    size_t bytes;
};

bool eaves_open_shared_counts(const char *address);
bool eaves_open_shared_profile(const char *address, byte *drain, uint slots);
bool eaves_simulates(void);
void eaves_add_module(app_pc start, app_pc end, const char *path);
void eaves_remove_module(app_pc start);
void *eaves_begin_thread(void *segment, bool forked);
bool eaves_times_overhead(void);
bool eaves_note_overhead(void *record, bool is_overhead);
void eaves_end_thread(void *segment);
void eaves_end_process(void *segment);
void eaves_set_in_exec(void *segment, bool in_exec);
app_pc eaves_drain(void *segment);
void eaves_before_syscall(void *segment, int call);
void eaves_before_signal(void *segment, app_pc pc, const reg_t registers[16]);
void eaves_fault(const struct engine *, byte *segment, app_pc address, reg_t rcx);
void eaves_undecodable(const struct engine *, app_pc address);
void eaves_instrument(const struct engine *, void *block, const struct app_instruction *,
                      size_t count, bool is_retranslation);

void eaves_fail(const char *message)
{
    dr_fprintf(STDERR, "eaves: instrumentation failed: %s\n", message);
    dr_abort_with_code(125);
}

/* The basic block that is being instrumented. */
struct block {
    void *context;
    instrlist_t *list;
    size_t count;
    instr_t *instructions[MAX_INSTRUCTIONS + 1];
    instr_t *top;     /* The label at the start of a loop that iterates within the block. */
    instr_t *closing; /* The label before the branch of an unrolled loop. */
};

static void insert_before(struct block *block, instr_t *where, const byte *code, size_t bytes)
{
    /* To the engine this is one long no-op, which it copies without decoding. */
    instr_t *carrier = instr_build(block->context, OP_nop, 0, 0);
    instr_allocate_raw_bits(block->context, carrier, (uint)bytes);
    instr_set_raw_bytes(carrier, (byte *)code, (uint)bytes);
    instr_set_operands_valid(carrier, true);
    instrlist_meta_preinsert(block->list, where, carrier);
}

static void insert(void *opaque, size_t index, const byte *code, size_t bytes)
{
    struct block *block = opaque;
#ifdef X86
    insert_before(block, block->instructions[index], code, bytes);
#else
    /* The engine takes every instruction to be one word long. */
    for (size_t at = 0; at < bytes; at += sizeof(uint))
        insert_before(block, block->instructions[index], code + at, sizeof(uint));
#endif
}

static void locate(app_pc address, char *text, size_t bytes)
{
    module_data_t *module = dr_lookup_module(address);
    const char *name = module ? dr_module_preferred_name(module) : NULL;
    if (name)
        dr_snprintf(text, bytes, "0x%zx (%s+0x%zx)", address, name, address - module->start);
    else
        dr_snprintf(text, bytes, "0x%zx", address);
    dr_free_module_data(module);
}
