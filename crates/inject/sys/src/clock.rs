//! Time is kept in ticks, which cost less to read than the kernel's clock, and converted later.

use crate::sys;

/// The clock that ticks are converted to, and that gives them where the processor's cannot.
pub const REFERENCE: libc::clockid_t = libc::CLOCK_MONOTONIC;

/// The kernel's name for the processor's counter. Where it has chosen this clock source, it has
/// found the counter steady and in step across CPUs.
#[cfg(target_arch = "x86_64")]
pub const COUNTER_NAME: &str = "tsc";
#[cfg(target_arch = "aarch64")]
pub const COUNTER_NAME: &str = "arch_sys_counter";

#[inline]
pub fn processor_counter() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: reads a register.
    return unsafe { core::arch::x86_64::_rdtsc() };
    #[cfg(target_arch = "aarch64")]
    {
        let ticks;
        // SAFETY: reads a register that Linux opens to user space.
        unsafe { core::arch::asm!("isb", "mrs {}, cntvct_el0", out(reg) ticks, options(nostack)) };
        ticks
    }
}

#[inline]
pub fn in_nanoseconds(time: libc::timespec) -> u64 {
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn ticks(fast: bool) -> u64 {
    if fast { processor_counter() } else { sys::nanoseconds(REFERENCE).unwrap_or(0) }
}

/// Ticks and nanoseconds at one moment: the tightest of a few tries, as any may be interrupted.
pub fn moment(fast: bool) -> [u64; 2] {
    let attempt = |_| {
        let (before, nanoseconds) = (ticks(fast), ticks(false));
        let spread = ticks(fast).wrapping_sub(before);
        (spread, [before.wrapping_add(spread / 2), nanoseconds])
    };
    (0..5).map(attempt).min_by_key(|&(spread, _)| spread).map_or([0; 2], |(_, moment)| moment)
}

/// Measured over the time since `epoch`, which is a [`moment`].
pub fn seconds_per_tick(fast: bool, epoch: [u64; 2]) -> f64 {
    if !fast {
        return 1e-9;
    }
    let [ticks, nanoseconds] = moment(fast);
    nanoseconds.wrapping_sub(epoch[1]) as f64 * 1e-9 / ticks.wrapping_sub(epoch[0]) as f64
}
