//! Eight entries side by side. Compilers make poor vector code of plain arrays here.

use core::array::from_fn;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::cache::{DIRTY, Entry};

pub const GROUP: usize = 8;
pub type Group = [Entry; GROUP];

/// A comparison gives all ones in the lanes where it holds.
pub trait Lanes: Copy {
    /// Calls a function that is compiled by itself, for the processors that have these lanes. Mark
    /// the closure `#[inline(always)]`.
    fn apart<T>(function: impl FnOnce() -> T) -> T;
    fn of(group: Group) -> Self;
    /// The low ones of the words, and the high ones.
    fn halves(words: [u64; GROUP]) -> [Self; 2];
    fn group(self) -> Group;
    /// Lane by lane as far as other threads can tell, and so is `write`.
    fn read(shared: &[AtomicU32; GROUP]) -> Self;
    fn write(self, shared: &[AtomicU32; GROUP]);
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn without(self, other: Self) -> Self;
    fn least(self, other: Self) -> Self;
    fn most(self, other: Self) -> Self;
    fn least_lane(self) -> u32;
    fn equals(self, other: Self) -> Self;
    fn shifted_down(self, bits: u32) -> Self;
    fn shifted_up(self, bits: u32) -> Self;
    /// Whether any lane has one of these bits.
    fn has_any(self, bits: u32) -> bool;
    /// In each lane, the one whose number `sources` has there.
    fn picked(self, sources: Self) -> Self;
    fn transposed(rows: [Group; GROUP]) -> [Group; GROUP];
    fn with_first_of(self, other: Self) -> Self;
    /// The other's lanes where the comparison holds.
    fn replaced(self, other: Self, comparison: Self) -> Self;
    /// A bit for each lane of a comparison.
    fn bits(self) -> u32;
    /// The bytes before the first lane for which a comparison holds, or of all lanes.
    fn bytes_before_first(self) -> usize;

    /// The same lanes, which the compiler may not work out anew for each use.
    #[inline(always)]
    fn opaque(self) -> Self {
        self
    }

    #[inline(always)]
    fn all(entry: Entry) -> Self {
        Self::of([entry; GROUP])
    }

    /// A comparison that holds where none of these bits is set.
    #[inline(always)]
    fn lacks(self, bits: u32) -> Self {
        self.and(Self::all(bits)).equals(Self::all(0))
    }

    #[inline(always)]
    fn same_lines(self, other: Self) -> Self {
        self.or(Self::all(DIRTY)).equals(other.or(Self::all(DIRTY)))
    }

    /// A comparison, of numbers without a sign.
    #[inline(always)]
    fn at_most(self, other: Self) -> Self {
        self.least(other).equals(self)
    }

    /// From `first` on, in steps.
    #[inline(always)]
    fn counting(first: u32, step: u32) -> Self {
        Self::all(first).plus(Self::of(from_fn(|lane| step.wrapping_mul(lane as u32))))
    }
}

macro_rules! lanewise {
    ($($name:ident: |$a:ident, $b:ident| $result:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            from_fn(|lane| {
                let ($a, $b) = (self[lane], other[lane]);
                $result
            })
        }
    )*};
}

impl Lanes for Group {
    lanewise! {
        plus: |a, b| a.wrapping_add(b);
        times: |a, b| a.wrapping_mul(b);
        and: |a, b| a & b;
        or: |a, b| a | b;
        xor: |a, b| a ^ b;
        without: |a, b| a & !b;
        least: |a, b| a.min(b);
        most: |a, b| a.max(b);
        equals: |a, b| u32::from(a == b).wrapping_neg();
    }

    #[inline(never)]
    fn apart<T>(function: impl FnOnce() -> T) -> T {
        function()
    }

    fn of(group: Group) -> Self {
        group
    }

    fn halves(words: [u64; GROUP]) -> [Self; 2] {
        [0, u32::BITS].map(|shift| words.map(|word| (word >> shift) as u32))
    }

    fn group(self) -> Group {
        self
    }

    fn read(shared: &[AtomicU32; GROUP]) -> Self {
        shared.each_ref().map(|lane| lane.load(Relaxed))
    }

    fn write(self, shared: &[AtomicU32; GROUP]) {
        shared.iter().zip(self).for_each(|(lane, entry)| lane.store(entry, Relaxed));
    }

    fn least_lane(self) -> u32 {
        self.into_iter().fold(u32::MAX, u32::min)
    }

    fn shifted_down(self, bits: u32) -> Self {
        self.map(|lane| lane >> bits)
    }

    fn shifted_up(self, bits: u32) -> Self {
        self.map(|lane| lane << bits)
    }

    fn has_any(self, bits: u32) -> bool {
        self.iter().any(|lane| lane & bits != 0)
    }

    fn picked(self, sources: Self) -> Self {
        sources.map(|lane| self[lane as usize % GROUP])
    }

    fn transposed(rows: [Group; GROUP]) -> [Group; GROUP] {
        from_fn(|column| rows.map(|row| row[column]))
    }

    fn with_first_of(mut self, other: Self) -> Self {
        self[0] = other[0];
        self
    }

    fn replaced(self, other: Self, comparison: Self) -> Self {
        self.without(comparison).or(other.and(comparison))
    }

    fn bytes_before_first(self) -> usize {
        size_of::<Entry>() * self.iter().take_while(|&&lane| lane == 0).count()
    }

    fn bits(self) -> u32 {
        (0..GROUP).fold(0, |bits, lane| bits | self[lane] & 1 << lane)
    }
}

#[cfg(target_arch = "x86_64")]
pub use avx2::Avx2;

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use core::arch::asm;
    use core::arch::x86_64::*;
    use core::mem::transmute;
    use core::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

    use super::{GROUP, Group, Lanes};

    /// Only for where [`Avx2::is_supported`].
    #[derive(Clone, Copy)]
    pub struct Avx2(__m256i);

    impl Avx2 {
        /// With BMI1, BMI2 and POPCNT.
        pub fn is_supported() -> bool {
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
    }

    /// Keeps the compiler from packing comparisons into narrower lanes and back.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn opaque(mut lanes: __m256i) -> __m256i {
        // SAFETY: it has no instruction.
        unsafe {
            asm!("/* {} */", inout(ymm_reg) lanes, options(pure, nomem, nostack, preserves_flags))
        };
        lanes
    }

    /// The same for the bits of two comparisons.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn signs(lanes: __m256i) -> u32 {
        let bits: u32;
        // SAFETY: it changes only that register, and gives a bit for each lane.
        unsafe {
            asm!("vmovmskps {:e}, {}", out(reg) bits, in(ymm_reg) lanes, options(pure, nomem, nostack, preserves_flags));
            core::hint::assert_unchecked(bits >> GROUP == 0);
        }
        bits
    }

    /// In assembly, because an ordinary access would race with other threads.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn read(shared: &[AtomicU32; GROUP]) -> __m256i {
        let lanes;
        // SAFETY: it reads those atomics.
        unsafe {
            asm!("vmovdqu {}, [{}]", out(ymm_reg) lanes, in(reg) shared, options(pure, readonly, nostack, preserves_flags))
        };
        lanes
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn write(lanes: __m256i, shared: &[AtomicU32; GROUP]) {
        // SAFETY: it writes those atomics.
        unsafe {
            asm!("vmovdqu [{}], {}", in(reg) shared, in(ymm_reg) lanes, options(nostack, preserves_flags))
        };
    }

    macro_rules! methods {
        ($($name:ident($($parameter:tt)*) -> $result:ty = $body:expr;)*) => {$(
            #[inline(always)]
            fn $name($($parameter)*) -> $result {
                // SAFETY: the processor has AVX2, and the types are bytes of any value.
                unsafe { $body }
            }
        )*};
    }

    impl Lanes for Avx2 {
        #[inline(always)]
        fn apart<T>(function: impl FnOnce() -> T) -> T {
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
            fn call<T>(function: impl FnOnce() -> T) -> T {
                function()
            }
            // Through a pointer, as the compiler ignores `inline(never)` beside `target_feature`.
            let call = core::hint::black_box(call as unsafe fn(_) -> T);
            // SAFETY: the processor has those.
            unsafe { call(function) }
        }

        methods! {
            of(group: Group) -> Self = Self(transmute::<Group, __m256i>(group));
            halves(words: [u64; GROUP]) -> [Self; 2] = {
                let [first, second] = transmute::<[u64; GROUP], [__m256; 2]>(words);
                let low = _mm256_castps_si256(_mm256_shuffle_ps::<0b10_00_10_00>(first, second));
                let high = _mm256_castps_si256(_mm256_shuffle_ps::<0b11_01_11_01>(first, second));
                const IN_ORDER: i32 = 0b11_01_10_00;
                [Self(_mm256_permute4x64_epi64::<IN_ORDER>(low)), Self(_mm256_permute4x64_epi64::<IN_ORDER>(high))]
            };
            group(self) -> Group = transmute::<__m256i, Group>(self.0);
            read(shared: &[AtomicU32; GROUP]) -> Self = Self(read(shared));
            write(self, shared: &[AtomicU32; GROUP]) -> () = write(self.0, shared);
            opaque(self) -> Self = Self(opaque(self.0));
            plus(self, other: Self) -> Self = Self(_mm256_add_epi32(self.0, other.0));
            times(self, other: Self) -> Self = Self(_mm256_mullo_epi32(self.0, other.0));
            and(self, other: Self) -> Self = Self(_mm256_and_si256(self.0, other.0));
            or(self, other: Self) -> Self = Self(_mm256_or_si256(self.0, other.0));
            xor(self, other: Self) -> Self = Self(_mm256_xor_si256(self.0, other.0));
            without(self, other: Self) -> Self = Self(_mm256_andnot_si256(other.0, self.0));
            least(self, other: Self) -> Self = Self(_mm256_min_epu32(self.0, other.0));
            most(self, other: Self) -> Self = Self(_mm256_max_epu32(self.0, other.0));
            least_lane(self) -> u32 = {
                let (low, high) = (_mm256_castsi256_si128(self.0), _mm256_extracti128_si256::<1>(self.0));
                let four = _mm_min_epu32(low, high);
                let two = _mm_min_epu32(four, _mm_shuffle_epi32::<0b11_10>(four));
                _mm_cvtsi128_si32(_mm_min_epu32(two, _mm_shuffle_epi32::<1>(two))) as u32
            };
            equals(self, other: Self) -> Self = Self(opaque(_mm256_cmpeq_epi32(self.0, other.0)));
            shifted_down(self, bits: u32) -> Self =
                Self(_mm256_srlv_epi32(self.0, _mm256_set1_epi32(bits as i32)));
            shifted_up(self, bits: u32) -> Self =
                Self(_mm256_sllv_epi32(self.0, _mm256_set1_epi32(bits as i32)));
            has_any(self, bits: u32) -> bool = _mm256_testz_si256(self.0, Self::all(bits).0) == 0;
            picked(self, sources: Self) -> Self = Self(_mm256_permutevar8x32_epi32(self.0, sources.0));
            transposed(rows: [Group; GROUP]) -> [Group; GROUP] = {
                let mut rows = transmute::<[Group; GROUP], [__m256i; GROUP]>(rows);
                // Interleaving twice transposes the four quarters, and then two of those swap.
                for _ in 0..2 {
                    let old = rows;
                    for (to, from) in [(0, 0), (2, 1), (4, 4), (6, 5)] {
                        rows[to] = _mm256_unpacklo_epi32(old[from], old[from + 2]);
                        rows[to + 1] = _mm256_unpackhi_epi32(old[from], old[from + 2]);
                    }
                }
                for row in 0..4 {
                    let (upper, lower) = (rows[row], rows[row + 4]);
                    rows[row] = _mm256_permute2x128_si256::<0x20>(upper, lower);
                    rows[row + 4] = _mm256_permute2x128_si256::<0x31>(upper, lower);
                }
                transmute::<[__m256i; GROUP], [Group; GROUP]>(rows)
            };
            with_first_of(self, other: Self) -> Self = Self(_mm256_blend_epi32::<1>(self.0, other.0));
            replaced(self, other: Self, comparison: Self) -> Self =
                {
                let [a, b, mask] = transmute::<[Self; 3], [__m256; 3]>([self, other, comparison]);
                Self(_mm256_castps_si256(_mm256_blendv_ps(a, b, mask)))
            };
            bytes_before_first(self) -> usize = _mm256_movemask_epi8(self.0).trailing_zeros() as usize;
            bits(self) -> u32 = signs(self.0);
        }
    }
}
