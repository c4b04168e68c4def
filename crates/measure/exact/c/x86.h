/* The x86-64 part of the client: loop unrolling, and the events that the cache simulation needs. */
#pragma once

#include "common.h"

/* Signal numbers, and the alignment-check bit of RFLAGS. */
enum { ILLEGAL_INSTRUCTION = 4, BUS_ERROR = 7, ARITHMETIC_FAULT = 8, SEGMENTATION_FAULT = 11 };
enum { ALIGNMENT_CHECK = 1 << 18 };
/* The thread-local slots of crates/inject/instrument/src/x86/trace/tls.rs. */
enum { TRACER_SLOTS = 5 };

static bool may_change(app_pc code)
{
    uint protection;
    return !dr_query_memory(code, NULL, NULL, &protection) ||
           protection & (DR_MEMPROT_WRITE | DR_MEMPROT_PRETEND_WRITE);
}

/* Loops in writable code are left alone, because editing them would confuse the checks with which
 * the engine detects modified code. */
static bool may_loop(void *opaque)
{
    struct block *block = opaque;
    return !may_change(instr_get_app_pc(block->instructions[0]));
}

/* Creates a jump on the condition of the loop's branch, or on the opposite condition. */
static instr_t *jump_if(struct block *block, bool looping, instr_t *target)
{
    instr_t *branch = block->instructions[block->count - 1];
    int condition = instr_get_opcode(branch) - (instr_is_cti_short(branch) ? OP_jo_short : OP_jo);
    return INSTR_CREATE_jcc(block->context, OP_jo + (condition ^ !looping), opnd_create_instr(target));
}

static void begin_loop(void *opaque, const byte *code, size_t bytes)
{
    struct block *block = opaque;
    insert(block, 0, code, bytes);
    block->top = INSTR_CREATE_label(block->context);
    instrlist_meta_preinsert(block->list, block->instructions[0], block->top);
}

/* Adds the back edge within the block, so that the loop's own branch is never taken. */
static void end_loop(void *opaque, const byte *code, size_t bytes)
{
    struct block *block = opaque;
    instrlist_meta_preinsert(block->list, block->instructions[block->count - 1],
                             jump_if(block, true, block->top));
    insert(block, block->count - 1, code, bytes);
}

/* Unrolls a loop by putting one more copy of its body before the original. After two calls:
 *
 *     body; jump to 1 unless looping; body; jump to 2 unless looping; body; jump to closing
 *     1: exit code; jump to closing;  2: exit code; jump to closing;  closing: the loop's branch
 */
static bool unroll(void *opaque, const byte *exit_code, size_t bytes)
{
    struct block *block = opaque;
    void *context = block->context;
    instr_t *first = block->instructions[0], *branch = block->instructions[block->count - 1];
    if (!block->closing) {
        if (!may_loop(block))
            return false;
        block->closing = INSTR_CREATE_label(context);
        instrlist_meta_preinsert(block->list, branch,
                                 INSTR_CREATE_jmp(context, opnd_create_instr(block->closing)));
        instrlist_meta_preinsert(block->list, branch, block->closing);
    }
    for (size_t index = 0; index + 1 < block->count; index++)
        instrlist_preinsert(block->list, first, instr_clone(context, block->instructions[index]));

    instr_t *exit = INSTR_CREATE_label(context);
    instrlist_meta_preinsert(block->list, first, jump_if(block, false, exit));
    instrlist_meta_preinsert(block->list, block->closing, exit);
    insert_before(block, block->closing, exit_code, bytes);
    instrlist_meta_preinsert(block->list, block->closing,
                             INSTR_CREATE_jmp(context, opnd_create_instr(block->closing)));
    return true;
}

static void read_safely(app_pc address, byte *copy, size_t bytes)
{
    dr_safe_read(address, bytes, copy, NULL);
}

static const struct engine engine = {insert,   unroll, may_loop,   begin_loop,
                                     end_loop, locate, read_safely};

static void *segment(void)
{
    return dr_get_dr_segment_base(DR_SEG_GS);
}

/* Turns off alignment checking. The engine has saved the program's flags, but leaves this one set. */
static void allow_unaligned(void)
{
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~(uint64)ALIGNMENT_CHECK);
}

/* Simulates the trace buffer, and returns to the program through the engine's dispatcher, which
 * delivers any signal that arrived meanwhile. */
static void drain(void)
{
    allow_unaligned();
    dr_mcontext_t state;
    state.size = sizeof state;
    state.flags = DR_MC_ALL;
    dr_get_mcontext(dr_get_current_drcontext(), &state);
    state.pc = eaves_drain(segment());
    dr_redirect_execution(&state);
}

/* Generates the code that every block jumps to when its thread's trace buffer is full. */
static byte *make_drain_entry(void)
{
    void *context = dr_get_current_drcontext();
    byte *entry = dr_nonheap_alloc(dr_page_size(), DR_MEMPROT_READ | DR_MEMPROT_WRITE);
    instrlist_t *list = instrlist_create(context);
    dr_insert_clean_call_ex(context, list, NULL, (void *)drain,
                            DR_CLEANCALL_READS_APP_CONTEXT | DR_CLEANCALL_ALWAYS_OUT_OF_LINE, 0);
    if (!entry || !instrlist_encode(context, list, entry, true) ||
        !dr_memory_protect(entry, dr_page_size(), DR_MEMPROT_READ | DR_MEMPROT_EXEC))
        eaves_fail("cannot generate the code that starts the cache simulation");
    instrlist_clear_and_destroy(context, list);
    return entry;
}

static void on_load(void *context, const module_data_t *module, bool loaded)
{
    eaves_add_module(module->start, module->end, module->full_path ? module->full_path : "");
}

static void on_unload(void *context, const module_data_t *module)
{
    eaves_remove_module(module->start);
}

static bool prepare(const char *shared_profile)
{
    reg_id_t in_segment;
    uint slots;
    if (!shared_profile)
        return true;
    if (!dr_raw_tls_calloc(&in_segment, &slots, TRACER_SLOTS, 0) || in_segment != DR_SEG_GS)
        eaves_fail("the engine has no thread-local slots to spare");
    if (!eaves_open_shared_profile(shared_profile, make_drain_entry(), slots))
        return false;
    dr_register_module_load_event(on_load);
    dr_register_module_unload_event(on_unload);
    return true;
}

/* The simulation catches up before every system call, because the thread may sleep there. */
static bool watches_syscall(int call)
{
    return eaves_simulates();
}

static void watch_syscall(void *context, int call)
{
    eaves_before_syscall(segment(), call);
}

static void watch_signal(dr_mcontext_t *state)
{
    reg_t registers[16];
    allow_unaligned();
    for (int number = 0; number < 16; number++)
        registers[number] = reg_get_value(DR_REG_RAX + number, state);
    eaves_before_signal(segment(), state->pc, registers);
}
