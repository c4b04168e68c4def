//! Symbolic integers: affine expressions in the loop variables, and their minima and maxima.

use crate::{Affine, Operator, UnsupportedReason};

/// A value, or the reason why it could not be determined.
pub type Resolved<T> = Result<T, UnsupportedReason>;

/// The maximum number of operands of one `min` or `max`.
const MAX_BOUNDS: usize = 4;

/// An affine expression, or the minimum or maximum of several.
#[derive(Debug, Clone, PartialEq)]
pub struct SymbolicInt {
    pub bounds: Vec<Affine>,
    pub is_min: bool,
    /// The bit set of the named sizes that the value depends on.
    pub sizes: u64,
}

impl SymbolicInt {
    pub fn new(affine: Affine, sizes: u64) -> Self {
        Self { bounds: vec![affine], is_min: true, sizes }
    }

    pub fn constant(value: i64) -> Self {
        Self::new(Affine::constant(value), 0)
    }

    pub fn affine(&self) -> Resolved<Affine> {
        match self.bounds[..] {
            [only] => Ok(only),
            _ => Err(UnsupportedReason::NotAffine),
        }
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.affine().ok()?.as_constant()
    }

    /// The operands, if the value can be read as a minimum (`is_min`) or as a maximum.
    pub fn bounds_of(&self, is_min: bool) -> Resolved<&[Affine]> {
        (self.bounds.len() == 1 || self.is_min == is_min)
            .then_some(&self.bounds[..])
            .ok_or(UnsupportedReason::NotAffine)
    }

    fn times(&self, factor: i64) -> Resolved<Self> {
        let bounds = self.bounds.iter().map(|bound| bound.times(factor)).collect::<Option<_>>();
        Ok(Self {
            bounds: bounds.ok_or(UnsupportedReason::TooLarge)?,
            is_min: self.is_min == (factor >= 0),
            ..*self
        })
    }

    pub fn combine(&self, operator: Operator, other: &Self) -> Resolved<Self> {
        let result = match (operator, self.as_constant(), other.as_constant()) {
            (Operator::Divide | Operator::Remainder, _, Some(0)) => {
                return Err(UnsupportedReason::Other("a division by zero".into()));
            }
            (_, Some(left), Some(right)) => {
                let result = operator.apply(left.into(), right.into());
                Self::constant(
                    result.and_then(|it| it.try_into().ok()).ok_or(UnsupportedReason::TooLarge)?,
                )
            }
            (Operator::Multiply, Some(factor), _) => other.times(factor)?,
            (Operator::Multiply, _, Some(factor)) => self.times(factor)?,
            (Operator::Divide, _, Some(1)) => self.clone(),
            (Operator::Divide, _, Some(divisor)) => {
                let Affine { factors, constant } = self.affine()?;
                if factors.iter().chain([&constant]).any(|it| it % divisor != 0) {
                    return Err(UnsupportedReason::NotAffine);
                }
                Self::new(
                    Affine {
                        factors: factors.map(|it| it / divisor),
                        constant: constant / divisor,
                    },
                    0,
                )
            }
            (Operator::ShiftLeft, _, Some(bits @ 0..56)) => self.times(1 << bits)?,
            (Operator::Subtract, ..) => return self.combine(Operator::Add, &other.times(-1)?),
            (Operator::Add, ..) => {
                let (many, one) = if self.bounds.len() > 1 {
                    (self, other.affine()?)
                } else {
                    (other, self.affine()?)
                };
                let bounds =
                    many.bounds.iter().map(|bound| bound.plus(&one, 1)).collect::<Option<_>>();
                Self { bounds: bounds.ok_or(UnsupportedReason::TooLarge)?, ..*many }
            }
            (Operator::Min | Operator::Max, ..) => {
                let is_min = operator == Operator::Min;
                let mut bounds = [self.bounds_of(is_min)?, other.bounds_of(is_min)?].concat();
                // Among bounds that differ only by a constant, just one can be the extreme.
                bounds.sort_by_key(|it| {
                    (it.factors, if is_min { it.constant } else { !it.constant })
                });
                bounds.dedup_by_key(|it| it.factors);
                Some(Self { bounds, is_min, sizes: 0 })
                    .filter(|it| it.bounds.len() <= MAX_BOUNDS)
                    .ok_or(UnsupportedReason::NotAffine)?
            }
            _ => return Err(UnsupportedReason::NotAffine),
        };
        Ok(Self { sizes: self.sizes | other.sizes, ..result })
    }

    /// Recognises a conditional such as `left < right ? then : otherwise` as a `min` or a `max`.
    pub fn select_as_min_or_max(
        comparison: Operator,
        [left, right, then, otherwise]: [&Self; 4],
    ) -> Option<Self> {
        let difference = |a: &Self, b: &Self| a.affine().ok()?.plus(&b.affine().ok()?, -1);
        // The condition holds where `margin` is at most 0.
        let margin = match comparison {
            Operator::Less | Operator::LessOrEqual => difference(left, right)?,
            Operator::Greater | Operator::GreaterOrEqual => difference(right, left)?,
            _ => return None,
        };
        let is_strict = matches!(comparison, Operator::Less | Operator::Greater);
        let decides = |gap: Option<Affine>| {
            let shift = gap.and_then(|gap| margin.plus(&gap, -1)?.as_constant());
            shift.is_some_and(|shift| (0..=1).contains(&(shift + i64::from(is_strict))))
        };
        let operator =
            match (decides(difference(then, otherwise)), decides(difference(otherwise, then))) {
                (true, _) => Operator::Min,
                (_, true) => Operator::Max,
                _ => return None,
            };
        then.combine(operator, otherwise).ok()
    }
}
