/* The run-time's entry point. */
__asm__(".text\n"
        ".globl eaves_entry\n"
        ".hidden __ehdr_start, __etext\n"
        "eaves_entry:\n"
        /* The instrumentation client recognises this no-op. The two offsets after the jump tell it
         * which code to leave uncounted; see crates/inject/instrument/src/own_code.rs. */
#if defined(__x86_64__)
        "    .byte 0x0f, 0x1f, 0x84, 0x00, 0x45, 0x41, 0x56, 0x53\n"
        "    .byte 0xe9\n"
        "    .long eaves_attach - . - 4\n"
#elif defined(__aarch64__)
        "    hint 34\n" /* a landing pad, where branch targets are checked */
        "    movz xzr, #0xeae5\n"
        "    b eaves_attach\n"
#endif
        "    .long __ehdr_start - eaves_entry\n"
        "    .long __etext - eaves_entry\n"
);
