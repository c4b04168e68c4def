//! Saturates a core's issue slots with independent integer additions. An SMT sibling takes half of
//! the slots, so this workload reveals one most clearly.

#[cfg(target_arch = "x86_64")]
pub fn saturate(trips: u64) {
    // SAFETY: the loop changes only the flags and the registers that it declares.
    unsafe {
        std::arch::asm!(
            "2:", ".rept 8",
            "add {0}, {step}", "add {1}, {step}", "add {2}, {step}", "add {3}, {step}",
            "add {4}, {step}", "add {5}, {step}", "add {6}, {step}", "add {7}, {step}",
            ".endr", "dec {trips}", "jnz 2b",
            out(reg) _, out(reg) _, out(reg) _, out(reg) _, out(reg) _, out(reg) _, out(reg) _, out(reg) _,
            step = in(reg) std::hint::black_box(0x1234_5678_9abc_u64),
            trips = inout(reg) trips.max(1) => _,
            options(nomem, nostack),
        );
    }
}

#[cfg(target_arch = "aarch64")]
pub fn saturate(trips: u64) {
    // SAFETY: the loop changes only the flags and the registers that it declares.
    unsafe {
        std::arch::asm!(
            "2:", ".rept 8",
            "add {0}, {0}, {step}", "add {1}, {1}, {step}", "add {2}, {2}, {step}", "add {3}, {3}, {step}",
            "add {4}, {4}, {step}", "add {5}, {5}, {step}", "add {6}, {6}, {step}", "add {7}, {7}, {step}",
            ".endr", "subs {trips}, {trips}, #1", "b.ne 2b",
            out(reg) _, out(reg) _, out(reg) _, out(reg) _, out(reg) _, out(reg) _, out(reg) _, out(reg) _,
            step = in(reg) std::hint::black_box(0x1234_5678_9abc_u64),
            trips = inout(reg) trips.max(1) => _,
            options(nomem, nostack),
        );
    }
}
