//! Whole numbers that depend linearly on the loop variables.

/// How many loops may be nested.
pub const MAX_DEPTH: usize = 12;

/// Far enough below the range of `i64` that sums of a few such values are safe.
pub(crate) const MAX_MAGNITUDE: i64 = 1 << 56;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Affine {
    /// By loop, from the outermost.
    pub factors: [i64; MAX_DEPTH],
    pub constant: i64,
}

impl Affine {
    pub fn constant(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub fn variable(depth: usize) -> Self {
        let mut new = Self::default();
        new.factors[depth] = 1;
        new
    }

    pub fn as_constant(&self) -> Option<i64> {
        (self.factors == [0; MAX_DEPTH]).then_some(self.constant)
    }

    /// `self + other × factor`, unless that is too large.
    pub fn plus(&self, other: &Self, factor: i64) -> Option<Self> {
        let combine = |own: i64, other: i64| {
            own.checked_add(other.checked_mul(factor)?)
                .filter(|sum| sum.unsigned_abs() <= MAX_MAGNITUDE as u64)
        };
        let mut sum = Self::constant(combine(self.constant, other.constant)?);
        for depth in 0..MAX_DEPTH {
            sum.factors[depth] = combine(self.factors[depth], other.factors[depth])?;
        }
        Some(sum)
    }

    pub fn times(&self, factor: i64) -> Option<Self> {
        Self::default().plus(self, factor)
    }

    /// With the variable of one loop replaced.
    pub fn substitute(&self, depth: usize, by: &Self) -> Option<Self> {
        let mut rest = *self;
        let factor = std::mem::take(&mut rest.factors[depth]);
        rest.plus(by, factor)
    }

    /// Variables beyond `values` count as 0.
    pub fn at(&self, values: &[i64]) -> i64 {
        let terms =
            self.factors.iter().zip(values).map(|(factor, value)| factor.saturating_mul(*value));
        terms.fold(self.constant, i64::saturating_add)
    }

    /// As seen by a nest that leaves out some outer loops.
    pub(crate) fn without_outer(&self, loops: usize) -> Self {
        let mut new = Self::constant(self.constant);
        new.factors[..MAX_DEPTH - loops].copy_from_slice(&self.factors[loops..]);
        new
    }
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}
