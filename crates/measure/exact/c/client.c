/* Connects DynamoRIO's events to the eaves-instrument crate, which makes every decision. */
#include "dr_api.h"

#include <sys/syscall.h>

/* The headers that go with glibc 2.17 are older than this call. */
#if !defined SYS_execveat && defined __x86_64__
#define SYS_execveat 322
#endif

/* More than the engine's -max_bb_instrs, which src/lib.rs sets. */
enum { MAX_INSTRUCTIONS = 272 };
/* Signals, and a flag of x86. */
enum { ILLEGAL_INSTRUCTION = 4, BUS_ERROR = 7, ARITHMETIC_FAULT = 8, SEGMENTATION_FAULT = 11 };
enum { ALIGNMENT_CHECK = 1 << 18 };
/* See crates/inject/instrument/src/trace/tracer.rs. */
enum { TRACER_SLOTS = 5 };

struct engine {
    void (*insert)(void *block, size_t index, const byte *code, size_t bytes);
#ifdef X86
    bool (*repeat)(void *block, const byte *exit_code, size_t bytes);
    bool (*may_loop)(void *block);
    void (*begin_loop)(void *block, const byte *code, size_t bytes);
    void (*end_loop)(void *block, const byte *code, size_t bytes);
#endif
    void (*locate)(app_pc address, char *text, size_t bytes);
#ifdef X86
    void (*read)(app_pc address, byte *copy, size_t bytes);
#endif
};

struct original {
    app_pc address;
    const byte *code; /* a copy, where the program may have changed the original since */
    size_t bytes;
};

bool eaves_open_shared_counts(const char *address);
bool eaves_open_shared_profile(const char *address, byte *drain, uint slots);
bool eaves_simulates(void);
void eaves_add_module(app_pc start, app_pc end, const char *path);
void eaves_remove_module(app_pc start);
void eaves_begin_thread(void *segment, bool forked);
void eaves_end_thread(void *segment);
void eaves_end_process(void *segment);
void eaves_set_in_exec(void *segment, bool in_exec);
app_pc eaves_drain(void *segment);
void eaves_before_call(void *segment, int call);
void eaves_before_signal(void *segment, app_pc pc, const reg_t registers[16]);
void eaves_fault(const struct engine *, byte *segment, app_pc address, reg_t rcx);
void eaves_undecodable(const struct engine *, app_pc address);
void eaves_instrument(const struct engine *, void *block, const struct original *, size_t count,
                      bool is_repeat);

void eaves_fail(const char *message)
{
    dr_fprintf(STDERR, "eaves: instrumentation failed: %s\n", message);
    dr_abort_with_code(125);
}

struct block {
    void *context;
    instrlist_t *list;
    size_t count;
    instr_t *instructions[MAX_INSTRUCTIONS + 1];
    instr_t *top;     /* the label at the start of a loop that goes round within the block */
    instr_t *closing; /* the label before the branch of an unrolled loop */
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

#ifdef X86
static bool may_change(app_pc code)
{
    uint protection;
    return !dr_query_memory(code, NULL, NULL, &protection) ||
           protection & (DR_MEMPROT_WRITE | DR_MEMPROT_PRETEND_WRITE);
}

/* Not in writable code, which the engine checks for changes in ways that this would confuse. */
static bool may_loop(void *opaque)
{
    struct block *block = opaque;
    return !may_change(instr_get_app_pc(block->instructions[0]));
}

/* A jump on the condition of the loop's branch, or on the opposite. */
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

/* The loop's own branch is then never taken. */
static void end_loop(void *opaque, const byte *code, size_t bytes)
{
    struct block *block = opaque;
    instrlist_meta_preinsert(block->list, block->instructions[block->count - 1],
                             jump_if(block, true, block->top));
    insert(block, block->count - 1, code, bytes);
}

/* Puts one more copy of a loop's body before the original. After two calls:
 *
 *     body; jump to 1 unless looping; body; jump to 2 unless looping; body; jump to closing
 *     1: exit code; jump to closing;  2: exit code; jump to closing;  closing: the loop's branch
 */
static bool repeat(void *opaque, const byte *exit_code, size_t bytes)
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

static const struct engine engine = {insert,   repeat, may_loop,   begin_loop,
                                     end_loop, locate, read_safely};

static void *segment(void)
{
    return dr_get_dr_segment_base(DR_SEG_GS);
}

/* The engine has saved the program's flags, and leaves this one as it was. */
static void allow_unaligned(void)
{
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~(uint64)ALIGNMENT_CHECK);
}

/* Goes back through the engine's dispatcher, which delivers a signal that came during the batch. */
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

/* The code that every block jumps to when its thread's buffer is full. */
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

/* A simulation catches up before any call, since the thread may sleep there. */
static bool watches_call(int call)
{
    return eaves_simulates();
}

static void watch_call(void *context, int call)
{
    eaves_before_call(segment(), call);
}

static void watch_signal(dr_mcontext_t *state)
{
    reg_t registers[16];
    allow_unaligned();
    for (int number = 0; number < 16; number++)
        registers[number] = reg_get_value(DR_REG_RAX + number, state);
    eaves_before_signal(segment(), state->pc, registers);
}
#else
#include "arm.h"
#endif

static dr_emit_flags_t on_block(void *context, void *tag, instrlist_t *list, bool for_trace,
                                bool translating)
{
    struct block block;
    struct original originals[MAX_INSTRUCTIONS];
    size_t count = 0;
    block.context = context;
    block.list = list;
    for (instr_t *next = instrlist_first_app(list); next; next = instr_get_next_app(next)) {
        if (count == MAX_INSTRUCTIONS)
            eaves_fail("a block is longer than the engine promised");
        app_pc address = instr_get_app_pc(next);
        byte *code = instr_raw_bits_valid(next) ? instr_get_raw_bits(next) : address;
        size_t bytes = (size_t)decode_sizeof(context, code, NULL _IF_X86_64(NULL));
        originals[count] = (struct original){address, code, bytes};
        block.instructions[count++] = next;
    }
    block.instructions[count] = block.closing = NULL;
    block.count = count;
    eaves_instrument(&engine, &block, originals, count, translating);
#ifdef X86
    /* The engine finds the place of a fault by translating its block again, but another thread
     * may have rewritten the block by then. */
    if (may_change(tag))
        return DR_EMIT_STORE_TRANSLATIONS;
#endif
    return DR_EMIT_DEFAULT;
}

static void on_thread(void *context)
{
    eaves_begin_thread(segment(), false);
}

static void on_fork(void *context)
{
    eaves_begin_thread(segment(), true);
}

static bool is_exec(int call)
{
    return call == SYS_execve || call == SYS_execveat;
}

/* Ends are taken from system calls. The engine's own exit events would make it stop every thread. */
static bool wants_call(void *context, int call)
{
    return watches_call(call) || call == SYS_exit || call == SYS_exit_group || is_exec(call);
}

static bool before_call(void *context, int call)
{
    watch_call(context, call);
    if (call == SYS_exit)
        eaves_end_thread(segment());
    else if (call == SYS_exit_group)
        eaves_end_process(segment());
    else if (is_exec(call))
        eaves_set_in_exec(segment(), true);
    return true;
}

static void after_call(void *context, int call)
{
    if (is_exec(call))
        eaves_set_in_exec(segment(), false);
}

#ifdef X86
static dr_signal_action_t on_signal(void *context, dr_siginfo_t *signal)
{
    byte code[32] = {0};
    size_t bytes = 0;
    /* The engine delivers a signal at once to a thread that waits to be suspended, and leaves it
     * marked as waiting. Later signals would then break into the engine's code, or into ours. */
    dr_mark_safe_to_suspend(context, false);
    if (eaves_simulates())
        watch_signal(signal->mcontext);
    if (signal->sig == SEGMENTATION_FAULT || signal->sig == BUS_ERROR || signal->sig == ARITHMETIC_FAULT)
        eaves_fault(&engine, segment(), signal->mcontext->pc, signal->mcontext->xcx);
    /* The engine raises SIGILL itself for bytes that it cannot decode, even if the processor could. */
    if (signal->sig != ILLEGAL_INSTRUCTION)
        return DR_SIGNAL_DELIVER;
    dr_safe_read(signal->mcontext->pc, sizeof code / 2, code, &bytes);
    instr_t instruction;
    instr_init(context, &instruction);
    if (bytes && !decode(context, code, &instruction))
        eaves_undecodable(&engine, signal->mcontext->pc);
    instr_free(context, &instruction);
    return DR_SIGNAL_DELIVER;
}
#endif

DR_EXPORT void dr_client_main(client_id_t id, int count, const char *arguments[])
{
    dr_set_client_name("eaves", "the eaves project; `--source os` runs the program natively");
    if (count < 2 || !eaves_open_shared_counts(arguments[1]) || !prepare(count > 2 ? arguments[2] : NULL))
        return;
    dr_register_bb_event(on_block);
    dr_register_thread_init_event(on_thread);
    dr_register_fork_init_event(on_fork);
    dr_register_filter_syscall_event(wants_call);
    dr_register_pre_syscall_event(before_call);
    dr_register_post_syscall_event(after_call);
#ifdef X86
    dr_register_signal_event(on_signal);
#endif
}
