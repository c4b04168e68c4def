//! The clock of the markers. It counts in ticks, which are cheaper to read than the kernel's clock
//! and are converted later.

use core::time::Duration;

use crate::sys;

/// The clock that ticks are converted to. It also supplies them where the processor's counter is
/// unusable.
pub const REFERENCE: libc::clockid_t = libc::CLOCK_MONOTONIC;

/// The kernel's name for the processor's counter. If the kernel has chosen this clock source, the
/// counter is steady and synchronised across CPUs.
#[cfg(target_arch = "x86_64")]
pub const COUNTER_NAME: &str = "tsc";
#[cfg(target_arch = "aarch64")]
pub const COUNTER_NAME: &str = "arch_sys_counter";

#[inline]
pub fn processor_counter() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: `rdtsc` only reads a register.
    return unsafe { core::arch::x86_64::_rdtsc() };
    #[cfg(target_arch = "aarch64")]
    {
        let ticks;
        // SAFETY: this only reads a register that Linux opens to user space.
        unsafe { core::arch::asm!("isb", "mrs {}, cntvct_el0", out(reg) ticks, options(nostack)) };
        ticks
    }
}

/// Reads the processor's counter if `fast` is set, and otherwise [`REFERENCE`] in nanoseconds.
pub fn ticks(fast: bool) -> u64 {
    if fast { processor_counter() } else { sys::nanoseconds(REFERENCE).unwrap_or(0) }
}

/// Returns the ticks and the nanoseconds at one moment. It takes the quickest of a few tries, as
/// any may be interrupted.
pub fn moment(fast: bool) -> [u64; 2] {
    let attempt = |_| {
        let (before, nanoseconds) = (ticks(fast), ticks(false));
        let spread = ticks(fast).wrapping_sub(before);
        (spread, [before.wrapping_add(spread / 2), nanoseconds])
    };
    (0..5).map(attempt).min_by_key(|&(spread, _)| spread).map_or([0; 2], |(_, moment)| moment)
}

/// Measures the length of a tick over the time since `epoch`, which is a [`moment`].
pub fn seconds_per_tick(fast: bool, epoch: [u64; 2]) -> f64 {
    if !fast {
        return 1e-9;
    }
    let [ticks, nanoseconds] = moment(fast);
    let [epoch_ticks, epoch_nanoseconds] = epoch;
    nanoseconds.wrapping_sub(epoch_nanoseconds) as f64 * 1e-9
        / ticks.wrapping_sub(epoch_ticks) as f64
}

/// The calling thread's CPU time, or 0 if the kernel does not report it. It excludes other tasks and, on most
/// hypervisors, steal time.
pub fn thread_cpu_time() -> Duration {
    Duration::from_nanos(sys::nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0))
}
