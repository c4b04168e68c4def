//! Affine expressions in the loop variables, which describe subscripts and loop bounds.

/// The maximum depth of a loop nest.
pub const MAX_DEPTH: usize = 12;

/// The largest magnitude allowed. It is far enough below `i64::MAX` that a few values can be added
/// safely.
pub(crate) const MAX_MAGNITUDE: i64 = 1 << 56;

/// A constant plus an integer multiple of each loop variable.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Affine {
    /// The coefficient of each loop variable, outermost first.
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

    /// Returns `self + other × factor`, or `None` if that is too large.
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

    /// Substitutes `by` for the variable of the loop at `depth`.
    pub fn substitute(&self, depth: usize, by: &Self) -> Option<Self> {
        let mut rest = *self;
        let factor = std::mem::take(&mut rest.factors[depth]);
        rest.plus(by, factor)
    }

    /// Evaluates the expression. Variables that `values` does not cover count as 0.
    pub fn at(&self, values: &[i64]) -> i64 {
        let terms =
            self.factors.iter().zip(values).map(|(factor, value)| factor.saturating_mul(*value));
        terms.fold(self.constant, i64::saturating_add)
    }

    /// Renumbers the variables for a nest that omits this many outer loops.
    pub(crate) fn without_outer(&self, loops: usize) -> Self {
        let mut new = Self::constant(self.constant);
        new.factors[..MAX_DEPTH - loops].copy_from_slice(&self.factors[loops..]);
        new
    }
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}
