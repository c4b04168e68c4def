//! Detects the processor's ISAs, and measures its clock.

use std::time::Instant;

use eaves_kernel::Target;

pub use arch::{ARCH, make_executable};

/// Lists the supported ISAs from narrow to wide. It uses feature flags, never the model.
pub fn targets() -> Vec<Target> {
    let sve_bytes = arch::sve_bytes();
    let isas = eaves_result::Isa::all().filter(|&isa| arch::has(isa));
    isas.map(|isa| Target { arch: ARCH, isa, sve_bytes }).collect()
}

const ADDS_PER_TRIP: u64 = 100;

/// Measures the calling thread's core clock with a chain of register additions, which take one cycle
/// each. It takes about 40 µs, which is too short for the clock to recover from the preceding load.
pub fn clock_hertz() -> f64 {
    let seconds = |trips| {
        let once = |_| {
            let start = Instant::now();
            arch::add_chain(trips);
            start.elapsed().as_secs_f64()
        };
        (0..3).map(once).fold(f64::INFINITY, f64::min)
    };
    // Taking the difference removes the cost of reading the time. A coarse timer needs a longer chain.
    let mut trips = 400;
    loop {
        let difference = seconds(trips + 1) - seconds(1);
        if difference > 5e-6 {
            return (trips * ADDS_PER_TRIP) as f64 / difference;
        }
        trips *= 4;
    }
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use eaves_result::{Architecture, Isa};

    pub const ARCH: Architecture = Architecture::X86_64;

    pub fn has(isa: Isa) -> bool {
        use std::arch::is_x86_feature_detected as detected;
        match isa {
            Isa::Scalar => true,
            Isa::Sse => detected!("sse4.1"),
            Isa::Avx => detected!("avx"),
            Isa::ScalarFma | Isa::SseFma => detected!("avx") && detected!("fma"),
            Isa::Avx2 => detected!("avx2") && detected!("fma"),
            Isa::Avx512 => detected!("avx512f") && detected!("avx512vl"),
            Isa::Neon | Isa::Sve => false,
        }
    }

    pub fn sve_bytes() -> usize {
        0
    }

    /// On x86 the instruction cache is coherent with stores, so there is nothing to do.
    pub fn make_executable(_code: &[u8]) {}

    pub fn add_chain(trips: u64) {
        // Some cores fold a chain of immediates during renaming, so the addend is a register.
        // SAFETY: the loop changes only the flags and the registers that it declares.
        unsafe {
            std::arch::asm!(
                "2:", ".rept {adds}", "add {sum}, {step}", ".endr", "dec {trips}", "jnz 2b",
                adds = const super::ADDS_PER_TRIP,
                sum = inout(reg) trips => _,
                step = in(reg) std::hint::black_box(0x1234_5678_9abc_u64),
                trips = inout(reg) trips => _,
                options(nomem, nostack),
            );
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use eaves_result::{Architecture, Isa};

    pub const ARCH: Architecture = Architecture::Aarch64;

    pub fn has(isa: Isa) -> bool {
        isa.is_scalar() || isa == Isa::Neon || isa == Isa::Sve && sve_bytes() > 0
    }

    /// The SVE vector length, or 0 without SVE. New threads inherit it.
    pub fn sve_bytes() -> usize {
        const PR_SVE_GET_VL: libc::c_int = 51;
        // SAFETY: the request takes no pointers.
        let answer = unsafe { libc::prctl(PR_SVE_GET_VL, 0, 0, 0, 0) };
        usize::try_from(answer).map_or(0, |answer| answer & 0xffff)
    }

    pub fn make_executable(code: &[u8]) {
        unsafe extern "C" {
            fn __clear_cache(start: *const u8, end: *const u8);
        }
        let range = code.as_ptr_range();
        // SAFETY: the range is mapped, and the function only maintains caches.
        unsafe { __clear_cache(range.start, range.end) }
    }

    pub fn add_chain(trips: u64) {
        // SAFETY: the loop changes only the flags and the registers that it declares.
        unsafe {
            std::arch::asm!(
                "2:", ".rept {adds}", "add {sum}, {sum}, {step}", ".endr",
                "subs {trips}, {trips}, #1", "b.ne 2b",
                adds = const super::ADDS_PER_TRIP,
                sum = inout(reg) trips => _,
                step = in(reg) std::hint::black_box(0x1234_5678_9abc_u64),
                trips = inout(reg) trips => _,
                options(nomem, nostack),
            );
        }
    }
}
