//! SIMD operations on eight entries, with an AVX2 and a portable implementation. Compilers generate
//! poor vector code from plain arrays here.

use core::array::from_fn;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::entry::{DIRTY, Entry};

pub const LANES: usize = 8;
/// As many entries as one SIMD vector holds.
pub type Group = [Entry; LANES];

/// The highest associativity of L1 that the SIMD code handles.
pub const MAX_SIMD_WAYS: usize = 2 * LANES;

/// Aligns a table so that no group spans two of the host's cache lines.
#[repr(align(64))]
pub struct Aligned<T>(pub T);

/// A vector of eight 32-bit lanes. A comparison returns a *mask*, which has all ones in the lanes
/// where it holds.
pub trait Simd: Copy {
    /// Calls `function` out of line, compiled for this instruction set. The closure must be marked
    /// `#[inline(always)]`.
    fn outlined<T>(function: impl FnOnce() -> T) -> T;
    fn from_group(group: Group) -> Self;
    /// Returns the low halves of the words, and their high halves.
    fn split_halves(words: [u64; LANES]) -> [Self; 2];
    fn to_group(self) -> Group;
    /// To other threads, this and `store` are atomic only lane by lane.
    fn load(shared: &[AtomicU32; LANES]) -> Self;
    fn store(self, shared: &[AtomicU32; LANES]);
    fn add(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn and_not(self, other: Self) -> Self;
    fn lane_min(self, other: Self) -> Self;
    fn lane_max(self, other: Self) -> Self;
    fn reduce_min(self) -> u32;
    fn equals(self, other: Self) -> Self;
    fn shift_right(self, bits: u32) -> Self;
    fn shift_left(self, bits: u32) -> Self;
    /// Whether any lane has one of these bits.
    fn has_any(self, bits: u32) -> bool;
    /// Returns in each lane the lane of `self` whose index `sources` has there.
    fn permute(self, sources: Self) -> Self;
    fn transposed(rows: [Group; LANES]) -> [Group; LANES];
    /// Replaces lane 0 with that of `other`.
    fn with_first_of(self, other: Self) -> Self;
    /// Takes the lanes of `other` where the mask `comparison` is set.
    fn blend(self, other: Self, comparison: Self) -> Self;
    /// Returns one bit for each lane of a mask.
    fn bitmask(self) -> u32;
    /// Returns the byte offset of a mask's first set lane, or the vector's size if there is none.
    fn bytes_before_first(self) -> usize;

    /// Returns the same value, but keeps the compiler from recomputing it at each use.
    #[inline(always)]
    fn opaque(self) -> Self {
        self
    }

    #[inline(always)]
    fn splat(entry: Entry) -> Self {
        Self::from_group([entry; LANES])
    }

    /// Returns a mask of the lanes in which none of these bits is set.
    #[inline(always)]
    fn bits_clear(self, bits: u32) -> Self {
        self.and(Self::splat(bits)).equals(Self::splat(0))
    }

    #[inline(always)]
    fn same_lines(self, other: Self) -> Self {
        self.or(Self::splat(DIRTY)).equals(other.or(Self::splat(DIRTY)))
    }

    /// Returns a mask of the lanes that are at most those of `other`, as unsigned numbers.
    #[inline(always)]
    fn at_most(self, other: Self) -> Self {
        self.lane_min(other).equals(self)
    }

    /// Returns `first`, `first + step`, and so on.
    #[inline(always)]
    fn ramp(first: u32, step: u32) -> Self {
        Self::splat(first).add(Self::from_group(from_fn(|lane| step.wrapping_mul(lane as u32))))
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

impl Simd for Group {
    lanewise! {
        add: |a, b| a.wrapping_add(b);
        mul: |a, b| a.wrapping_mul(b);
        and: |a, b| a & b;
        or: |a, b| a | b;
        xor: |a, b| a ^ b;
        and_not: |a, b| a & !b;
        lane_min: |a, b| a.min(b);
        lane_max: |a, b| a.max(b);
        equals: |a, b| u32::from(a == b).wrapping_neg();
    }

    #[inline(never)]
    fn outlined<T>(function: impl FnOnce() -> T) -> T {
        function()
    }

    fn from_group(group: Group) -> Self {
        group
    }

    fn split_halves(words: [u64; LANES]) -> [Self; 2] {
        [0, u32::BITS].map(|shift| words.map(|word| (word >> shift) as u32))
    }

    fn to_group(self) -> Group {
        self
    }

    fn load(shared: &[AtomicU32; LANES]) -> Self {
        shared.each_ref().map(|lane| lane.load(Relaxed))
    }

    fn store(self, shared: &[AtomicU32; LANES]) {
        shared.iter().zip(self).for_each(|(lane, entry)| lane.store(entry, Relaxed));
    }

    fn reduce_min(self) -> u32 {
        self.into_iter().fold(u32::MAX, u32::min)
    }

    fn shift_right(self, bits: u32) -> Self {
        self.map(|lane| lane >> bits)
    }

    fn shift_left(self, bits: u32) -> Self {
        self.map(|lane| lane << bits)
    }

    fn has_any(self, bits: u32) -> bool {
        self.iter().any(|lane| lane & bits != 0)
    }

    fn permute(self, sources: Self) -> Self {
        sources.map(|lane| self[lane as usize % LANES])
    }

    fn transposed(rows: [Group; LANES]) -> [Group; LANES] {
        from_fn(|column| rows.map(|row| row[column]))
    }

    fn with_first_of(mut self, other: Self) -> Self {
        self[0] = other[0];
        self
    }

    fn blend(self, other: Self, comparison: Self) -> Self {
        self.and_not(comparison).or(other.and(comparison))
    }

    fn bytes_before_first(self) -> usize {
        size_of::<Entry>() * self.iter().take_while(|&&lane| lane == 0).count()
    }

    fn bitmask(self) -> u32 {
        (0..LANES).fold(0, |bits, lane| bits | self[lane] & 1 << lane)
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

    use super::{Group, LANES, Simd};

    /// This may be used only if [`Avx2::is_supported`].
    #[derive(Clone, Copy)]
    pub struct Avx2(__m256i);

    impl Avx2 {
        /// Whether the processor has AVX2, BMI1, BMI2 and POPCNT.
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
        // SAFETY: the assembly is empty.
        unsafe {
            asm!("/* {} */", inout(ymm_reg) lanes, options(pure, nomem, nostack, preserves_flags))
        };
        lanes
    }

    /// Extracts a mask's bits in assembly, which keeps the compiler from packing two masks
    /// together.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn signs(lanes: __m256i) -> u32 {
        let bits: u32;
        // SAFETY: the instruction writes only `bits`, with one bit for each lane.
        unsafe {
            asm!("vmovmskps {:e}, {}", out(reg) bits, in(ymm_reg) lanes, options(pure, nomem, nostack, preserves_flags));
            core::hint::assert_unchecked(bits >> LANES == 0);
        }
        bits
    }

    /// This is assembly because an ordinary vector load would be a data race.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn load(shared: &[AtomicU32; LANES]) -> __m256i {
        let lanes;
        // SAFETY: the instruction reads only the 32 bytes of `shared`.
        unsafe {
            asm!("vmovdqu {}, [{}]", out(ymm_reg) lanes, in(reg) shared, options(pure, readonly, nostack, preserves_flags))
        };
        lanes
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn store(lanes: __m256i, shared: &[AtomicU32; LANES]) {
        // SAFETY: the instruction writes only the 32 bytes of `shared`, which are atomics.
        unsafe {
            asm!("vmovdqu [{}], {}", in(reg) shared, in(ymm_reg) lanes, options(nostack, preserves_flags))
        };
    }

    macro_rules! methods {
        ($($name:ident($($parameter:tt)*) -> $result:ty = $body:expr;)*) => {$(
            #[inline(always)]
            fn $name($($parameter)*) -> $result {
                // SAFETY: `Avx2` is used only where it is supported, and any bytes are valid for
                // these types.
                unsafe { $body }
            }
        )*};
    }

    impl Simd for Avx2 {
        #[inline(always)]
        fn outlined<T>(function: impl FnOnce() -> T) -> T {
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
            fn call<T>(function: impl FnOnce() -> T) -> T {
                function()
            }
            // The call goes through a pointer, because the compiler ignores `inline(never)` beside
            // `target_feature`.
            let call = core::hint::black_box(call as unsafe fn(_) -> T);
            // SAFETY: `is_supported` has checked for these features.
            unsafe { call(function) }
        }

        methods! {
            from_group(group: Group) -> Self = Self(transmute::<Group, __m256i>(group));
            split_halves(words: [u64; LANES]) -> [Self; 2] = {
                let [first, second] = transmute::<[u64; LANES], [__m256; 2]>(words);
                let low = _mm256_castps_si256(_mm256_shuffle_ps::<0b10_00_10_00>(first, second));
                let high = _mm256_castps_si256(_mm256_shuffle_ps::<0b11_01_11_01>(first, second));
                const IN_ORDER: i32 = 0b11_01_10_00;
                [Self(_mm256_permute4x64_epi64::<IN_ORDER>(low)), Self(_mm256_permute4x64_epi64::<IN_ORDER>(high))]
            };
            to_group(self) -> Group = transmute::<__m256i, Group>(self.0);
            load(shared: &[AtomicU32; LANES]) -> Self = Self(load(shared));
            store(self, shared: &[AtomicU32; LANES]) -> () = store(self.0, shared);
            opaque(self) -> Self = Self(opaque(self.0));
            add(self, other: Self) -> Self = Self(_mm256_add_epi32(self.0, other.0));
            mul(self, other: Self) -> Self = Self(_mm256_mullo_epi32(self.0, other.0));
            and(self, other: Self) -> Self = Self(_mm256_and_si256(self.0, other.0));
            or(self, other: Self) -> Self = Self(_mm256_or_si256(self.0, other.0));
            xor(self, other: Self) -> Self = Self(_mm256_xor_si256(self.0, other.0));
            and_not(self, other: Self) -> Self = Self(_mm256_andnot_si256(other.0, self.0));
            lane_min(self, other: Self) -> Self = Self(_mm256_min_epu32(self.0, other.0));
            lane_max(self, other: Self) -> Self = Self(_mm256_max_epu32(self.0, other.0));
            reduce_min(self) -> u32 = {
                let (low, high) = (_mm256_castsi256_si128(self.0), _mm256_extracti128_si256::<1>(self.0));
                let four = _mm_min_epu32(low, high);
                let two = _mm_min_epu32(four, _mm_shuffle_epi32::<0b11_10>(four));
                _mm_cvtsi128_si32(_mm_min_epu32(two, _mm_shuffle_epi32::<1>(two))) as u32
            };
            equals(self, other: Self) -> Self = Self(opaque(_mm256_cmpeq_epi32(self.0, other.0)));
            shift_right(self, bits: u32) -> Self =
                Self(_mm256_srlv_epi32(self.0, _mm256_set1_epi32(bits as i32)));
            shift_left(self, bits: u32) -> Self =
                Self(_mm256_sllv_epi32(self.0, _mm256_set1_epi32(bits as i32)));
            has_any(self, bits: u32) -> bool = _mm256_testz_si256(self.0, Self::splat(bits).0) == 0;
            permute(self, sources: Self) -> Self = Self(_mm256_permutevar8x32_epi32(self.0, sources.0));
            transposed(rows: [Group; LANES]) -> [Group; LANES] = {
                let mut rows = transmute::<[Group; LANES], [__m256i; LANES]>(rows);
                // Interleaving twice transposes the four quarters, and then two of those swap.
                for _ in 0..2 {
                    let previous = rows;
                    for (to, from) in [(0, 0), (2, 1), (4, 4), (6, 5)] {
                        rows[to] = _mm256_unpacklo_epi32(previous[from], previous[from + 2]);
                        rows[to + 1] = _mm256_unpackhi_epi32(previous[from], previous[from + 2]);
                    }
                }
                for row in 0..4 {
                    let (upper, lower) = (rows[row], rows[row + 4]);
                    rows[row] = _mm256_permute2x128_si256::<0x20>(upper, lower);
                    rows[row + 4] = _mm256_permute2x128_si256::<0x31>(upper, lower);
                }
                transmute::<[__m256i; LANES], [Group; LANES]>(rows)
            };
            with_first_of(self, other: Self) -> Self = Self(_mm256_blend_epi32::<1>(self.0, other.0));
            blend(self, other: Self, comparison: Self) -> Self =
                {
                let [a, b, mask] = transmute::<[Self; 3], [__m256; 3]>([self, other, comparison]);
                Self(_mm256_castps_si256(_mm256_blendv_ps(a, b, mask)))
            };
            bytes_before_first(self) -> usize = _mm256_movemask_epi8(self.0).trailing_zeros() as usize;
            bitmask(self) -> u32 = signs(self.0);
        }
    }
}
