//! The fast way to make many accesses.

use crate::cache::{Entry, Touched};
use crate::core_caches::Lines;
use crate::first::First;
use crate::{Core, Intent, Observer};

/// What makes many accesses. [`Core::work`] compiles it for each kind of processor.
pub trait Job {
    type Output;

    /// Mark this `#[inline(always)]`.
    fn run(self, port: Port<'_>) -> Self::Output;
}

/// A core, with copies of what each access needs so that they stay in registers.
#[derive(Clone, Copy)]
pub struct Port<'a> {
    pub(crate) core: &'a Core<'a>,
    pub(crate) lines: Lines,
    pub(crate) first: First<'a>,
    /// A constant, once a job is inlined.
    #[cfg(target_arch = "x86_64")]
    pub(crate) has_avx2: bool,
}

impl Core<'_> {
    #[inline(always)]
    pub fn port(&self) -> Port<'_> {
        Port {
            core: self,
            lines: self.lines,
            first: self.first,
            #[cfg(target_arch = "x86_64")]
            has_avx2: false,
        }
    }

    #[inline(never)]
    pub fn work<J: Job>(&self, job: J) -> J::Output {
        #[cfg(target_arch = "x86_64")]
        if has_avx2() {
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
            fn run<J: Job>(core: &Core<'_>, job: J) -> J::Output {
                job.run(Port { has_avx2: true, ..core.port() })
            }
            // SAFETY: the processor has those.
            return unsafe { run(self, job) };
        }
        job.run(self.port())
    }

    /// One access of at least one byte. For millions of them, [`Self::work`] is faster.
    pub fn access(&self, address: u64, bytes: u64, intent: Intent, observer: &mut impl Observer) {
        self.port().access(address, bytes, intent, observer);
    }
}

/// With BMI1, BMI2 and POPCNT.
#[cfg(target_arch = "x86_64")]
fn has_avx2() -> bool {
    use core::arch::x86_64::{__cpuid, __cpuid_count, _xgetbv};
    use core::sync::atomic::{AtomicU8, Ordering::Relaxed};
    const STATE_AND_POPCNT: u32 = 1 << 27 | 1 << 23;
    const AVX2_AND_BMI: u32 = 1 << 5 | 1 << 3 | 1 << 8;
    // CPUID is slow in a virtual machine.
    static KNOWN: AtomicU8 = AtomicU8::new(0);
    if KNOWN.load(Relaxed) == 0 {
        // SAFETY: every x86-64 processor has CPUID, which tells whether it has XGETBV.
        let supported = unsafe {
            __cpuid(0).eax >= 7
                && __cpuid(1).ecx & STATE_AND_POPCNT == STATE_AND_POPCNT
                && _xgetbv(0) & 6 == 6
                && __cpuid_count(7, 0).ebx & AVX2_AND_BMI == AVX2_AND_BMI
        };
        KNOWN.store(1 + u8::from(supported), Relaxed);
    }
    KNOWN.load(Relaxed) == 2
}

impl Port<'_> {
    /// Runs a job out of line, which keeps the caller's loop small.
    #[inline(always)]
    pub fn work<J: Job>(&self, job: J) -> J::Output {
        self.core.work(job)
    }

    /// `bytes` is not 0.
    #[inline(always)]
    pub fn access(&self, address: u64, bytes: u64, intent: Intent, observer: &mut impl Observer) {
        match intent.is_plain() {
            true => self.load_or_store(address, bytes, intent != Intent::Load, observer),
            false => self.core.unusual_access(address, bytes, intent, observer),
        }
    }

    #[inline(always)]
    pub fn load_or_store(
        &self,
        address: u64,
        bytes: u64,
        writes: bool,
        observer: &mut impl Observer,
    ) {
        let last = self.lines.entry(address.wrapping_add(bytes - 1)) | Entry::from(writes);
        let entry = self.lines.entry(address) | Entry::from(writes);
        if entry != last || !self.first.is_settled(entry) {
            self.core.touch_lines(entry, last, observer);
        }
    }
}

impl Core<'_> {
    /// Out of line, so that the test before it keeps its values in registers.
    #[inline(never)]
    fn touch_lines(&self, mut entry: Entry, last: Entry, observer: &mut impl Observer) {
        loop {
            if let Touched::Miss(old) = self.first.touch(entry) {
                self.miss_first(entry, old, observer);
            }
            if entry == last {
                return;
            }
            entry = entry.wrapping_add(2);
        }
    }
}
