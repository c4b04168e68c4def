//! Eight entries side by side. Compilers make poor vector code of plain arrays here.

use core::array::from_fn;

use crate::cache::Entry;

pub const GROUP: usize = 8;
pub type Group = [Entry; GROUP];

/// A comparison gives all ones in the lanes where it holds.
pub trait Lanes: Copy {
    fn of(group: Group) -> Self;
    fn group(self) -> Group;
    fn plus(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn without(self, other: Self) -> Self;
    fn equals(self, other: Self) -> Self;
    fn shifted_down(self, bits: u32) -> Self;
    /// A bit for each lane of a comparison.
    fn bits(self) -> u32;

    #[inline(always)]
    fn all(entry: Entry) -> Self {
        Self::of([entry; GROUP])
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
        and: |a, b| a & b;
        or: |a, b| a | b;
        xor: |a, b| a ^ b;
        without: |a, b| a & !b;
        equals: |a, b| u32::from(a == b).wrapping_neg();
    }

    fn of(group: Group) -> Self {
        group
    }

    fn group(self) -> Group {
        self
    }

    fn shifted_down(self, bits: u32) -> Self {
        self.map(|lane| lane >> bits)
    }

    fn bits(self) -> u32 {
        (0..GROUP).fold(0, |bits, lane| bits | self[lane] & 1 << lane)
    }
}

#[cfg(target_arch = "x86_64")]
pub use avx2::Avx2;

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use core::arch::x86_64::*;
    use core::mem::transmute;

    use super::{Group, Lanes};

    /// Only for a [`crate::Port`] that has found AVX2.
    #[derive(Clone, Copy)]
    pub struct Avx2(__m256i);

    macro_rules! methods {
        ($($name:ident($($parameter:tt)*) -> $result:ty = $body:expr;)*) => {$(
            #[inline(always)]
            fn $name($($parameter)*) -> $result {
                // SAFETY: the processor has AVX2, and both types are 32 bytes of any value.
                unsafe { $body }
            }
        )*};
    }

    impl Lanes for Avx2 {
        methods! {
            of(group: Group) -> Self = Self(transmute::<Group, __m256i>(group));
            group(self) -> Group = transmute::<__m256i, Group>(self.0);
            plus(self, other: Self) -> Self = Self(_mm256_add_epi32(self.0, other.0));
            and(self, other: Self) -> Self = Self(_mm256_and_si256(self.0, other.0));
            or(self, other: Self) -> Self = Self(_mm256_or_si256(self.0, other.0));
            xor(self, other: Self) -> Self = Self(_mm256_xor_si256(self.0, other.0));
            without(self, other: Self) -> Self = Self(_mm256_andnot_si256(other.0, self.0));
            equals(self, other: Self) -> Self = Self(_mm256_cmpeq_epi32(self.0, other.0));
            shifted_down(self, bits: u32) -> Self =
                Self(_mm256_srl_epi32(self.0, _mm_cvtsi32_si128(bits as i32)));
            bits(self) -> u32 = _mm256_movemask_ps(_mm256_castsi256_ps(self.0)) as u32;
        }
    }
}
