/* Connects DynamoRIO's events to the eaves-instrument crate, which makes every decision. */
#include "common.h"

#ifdef X86
#include "x86.h"
#else
#include "arm.h"
#endif

static dr_emit_flags_t on_block(void *context, void *tag, instrlist_t *list, bool for_trace,
                                bool translating)
{
    struct block block;
    struct app_instruction app_instructions[MAX_INSTRUCTIONS];
    size_t count = 0;
    block.context = context;
    block.list = list;
    for (instr_t *next = instrlist_first_app(list); next; next = instr_get_next_app(next)) {
        if (count == MAX_INSTRUCTIONS)
            eaves_fail("a block is longer than the engine promised");
        app_pc address = instr_get_app_pc(next);
        byte *code = instr_raw_bits_valid(next) ? instr_get_raw_bits(next) : address;
        size_t bytes = (size_t)decode_sizeof(context, code, NULL _IF_X86_64(NULL));
        app_instructions[count] = (struct app_instruction){address, code, bytes};
        block.instructions[count++] = next;
    }
    block.instructions[count] = block.closing = NULL;
    block.count = count;
    eaves_instrument(&engine, &block, app_instructions, count, translating);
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
    dr_set_tls_field(context, eaves_begin_thread(segment(), false));
}

static void on_fork(void *context)
{
    dr_set_tls_field(context, eaves_begin_thread(segment(), true));
}

static bool is_exec(int call)
{
    return call == SYS_execve || call == SYS_execveat;
}

/* Exits are detected from system calls, because the engine's own exit events stop every thread. */
static bool wants_syscall(void *context, int call)
{
    return watches_syscall(call) || call == SYS_exit || call == SYS_exit_group || is_exec(call);
}

static bool before_syscall(void *context, int call)
{
    watch_syscall(context, call);
    if (call == SYS_exit)
        eaves_end_thread(segment());
    else if (call == SYS_exit_group)
        eaves_end_process(segment());
    else if (is_exec(call))
        eaves_set_in_exec(segment(), true);
    return true;
}

static void after_syscall(void *context, int call)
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
    if (eaves_times_overhead())
        dr_set_overhead_event(eaves_note_overhead);
    dr_register_bb_event(on_block);
    dr_register_thread_init_event(on_thread);
    dr_register_fork_init_event(on_fork);
    dr_register_filter_syscall_event(wants_syscall);
    dr_register_pre_syscall_event(before_syscall);
    dr_register_post_syscall_event(after_syscall);
#ifdef X86
    dr_register_signal_event(on_signal);
#endif
}
