//! Reads a PMU event without a system call, by the protocol in `include/uapi/linux/perf_event.h`.

use core::sync::atomic::{Ordering, compiler_fence};

const CAN_READ_COUNTER: u64 = 1 << 2;
const CAN_READ_TIME: u64 = 1 << 3;
const SHORT_TIME: u64 = 1 << 5;

/// The start of `struct perf_event_mmap_page`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct UserPage {
    versions: [u32; 2],
    lock: u32,
    index: u32,
    offset: i64,
    time_enabled: u64,
    time_running: u64,
    capabilities: u64,
    pmc_width: u16,
    time_shift: u16,
    time_mult: u32,
    time_offset: u64,
    time_zero: u64,
    size: [u32; 2],
    time_cycles: u64,
    time_mask: u64,
}

impl UserPage {
    /// The hardware counter to read, or `None` if the event is not scheduled or user space may not
    /// read it.
    fn counter(&self) -> Option<u32> {
        self.index.checked_sub(1).filter(|_| self.capabilities & CAN_READ_COUNTER != 0)
    }

    fn count(&self, raw: u64) -> u64 {
        let unused_bits = 64u32.wrapping_sub(self.pmc_width.into());
        self.offset.wrapping_add((raw as i64).wrapping_shl(unused_bits).wrapping_shr(unused_bits))
            as u64
    }

    /// For an event that is scheduled now, returns the nanoseconds for which it was enabled, and
    /// how many of those it had no counter.
    fn times(&self, cycles: impl FnOnce() -> u64) -> Option<[u64; 2]> {
        let waiting = self.time_enabled.wrapping_sub(self.time_running);
        if self.capabilities & CAN_READ_TIME == 0 {
            // The page's times are stale, and a region that starts from them would be scaled wrongly.
            return None;
        }
        let mut cycles = cycles();
        if self.capabilities & SHORT_TIME != 0 {
            cycles = self
                .time_cycles
                .wrapping_add(cycles.wrapping_sub(self.time_cycles) & self.time_mask);
        }
        let scaled = (u128::from(cycles) * u128::from(self.time_mult))
            .wrapping_shr(self.time_shift.into()) as u64;
        Some([self.time_enabled.wrapping_add(self.time_offset).wrapping_add(scaled), waiting])
    }

    /// Returns the count and, if `with_times` is set, the times.
    ///
    /// # Safety
    /// `page` is the mapped page of one of the calling thread's own events.
    #[inline(always)]
    pub unsafe fn read(page: *const Self, with_times: bool) -> Option<(u64, [u64; 2])> {
        // SAFETY: the page is mapped, and the counter is read only if it says that this is allowed.
        unsafe {
            loop {
                let lock = (&raw const (*page).lock).read_volatile();
                compiler_fence(Ordering::SeqCst);
                let copy = page.read_volatile();
                let reading = copy.counter().and_then(|counter| {
                    let times = if with_times {
                        copy.times(eaves_sys::clock::processor_counter)?
                    } else {
                        [0; 2]
                    };
                    Some((copy.count(hardware_counter(counter)), times))
                });
                compiler_fence(Ordering::SeqCst);
                if (&raw const (*page).lock).read_volatile() == lock {
                    return reading;
                }
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn hardware_counter(counter: u32) -> u64 {
    let (low, high): (u32, u32);
    // SAFETY: the caller has checked that the kernel allows user space to read this counter.
    unsafe {
        core::arch::asm!("rdpmc", in("ecx") counter, out("eax") low, out("edx") high, options(nostack))
    };
    u64::from(high) << 32 | u64::from(low)
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
unsafe fn hardware_counter(counter: u32) -> u64 {
    macro_rules! register {
        ($($name:tt)*) => {{
            let value;
            // SAFETY: the caller has checked that the kernel allows user space to read this
            // counter.
            unsafe { core::arch::asm!(concat!("mrs {}, ", $($name)*), out(reg) value, options(nostack)) };
            value
        }};
    }
    macro_rules! by_number {
        ($($number:literal)*) => {
            match counter {
                $($number => register!("pmevcntr", $number, "_el0"),)*
                31 => register!("pmccntr_el0"),
                // PMICNTR_EL0, the fixed instruction counter, which older assemblers cannot name.
                _ => register!("s3_3_c9_c4_0"),
            }
        };
    }
    by_number!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_raw_counter_is_sign_extended() {
        // The kernel starts a 48-bit counter at -(2⁴⁷ - 1), and puts the difference in `offset`.
        let page = UserPage { pmc_width: 48, offset: (1 << 47) - 1, ..UserPage::default() };
        assert_eq!(page.count((1 << 47) + 1 + 500), 500);
        let narrow = UserPage { pmc_width: 32, offset: 1000, ..UserPage::default() };
        assert_eq!(narrow.count(0xffff_fff6), 990);
    }

    #[test]
    fn no_counter_is_read_without_an_index_and_permission() {
        let page = UserPage { index: 3, capabilities: CAN_READ_COUNTER, ..UserPage::default() };
        assert_eq!(page.counter(), Some(2));
        assert_eq!(UserPage { index: 0, ..page }.counter(), None);
        assert_eq!(UserPage { capabilities: 0, ..page }.counter(), None);
    }

    #[test]
    fn stale_times_are_brought_up_to_date_or_refused() {
        let stale = UserPage { time_enabled: 900, time_running: 600, ..UserPage::default() };
        assert_eq!(stale.times(|| 0), None);
        assert_eq!(UserPage { time_running: 900, ..stale }.times(|| 0), None);
        // Half a nanosecond per cycle, and the page was written at cycle 2000.
        let page = UserPage {
            capabilities: CAN_READ_TIME,
            time_mult: 512,
            time_shift: 10,
            time_offset: -1000i64 as u64,
            ..stale
        };
        assert_eq!(page.times(|| 2200), Some([1000, 300]));
    }

    #[test]
    fn the_fields_are_where_the_kernel_puts_them() {
        assert_eq!(core::mem::offset_of!(UserPage, capabilities), 40);
        assert_eq!(core::mem::offset_of!(UserPage, time_cycles), 80);
    }
}
