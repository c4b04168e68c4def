//! What an expression is known to be.

use std::rc::Rc;

use super::Obstacle;
use super::layout::Layout;
use crate::syntax::Name;
use crate::{Affine, Operator, Term};

pub type Known<T> = Result<T, Obstacle>;

/// How many bounds one `min` or `max` may have.
const MAX_BOUNDS: usize = 4;

/// An affine form, or the least or the greatest of several.
#[derive(Debug, Clone, PartialEq)]
pub struct Whole {
    pub bounds: Vec<Affine>,
    pub is_least: bool,
    /// The named sizes that went into it, as bits.
    pub sizes: u64,
}

#[derive(Debug, Clone)]
pub struct Number {
    pub term: Term,
    pub whole: Known<Whole>,
}

#[derive(Debug, Clone)]
pub enum Value {
    Number(Number),
    /// With the place that it points to.
    Pointer(Place),
}

/// What a variable holds. An array or a record holds a pointer to itself.
#[derive(Debug, Clone)]
pub enum Held {
    Whole(Known<Whole>),
    Pointer(Place),
    Nothing,
}

/// A piece of memory that others are counted from.
#[derive(Debug, Clone, PartialEq)]
pub struct Base {
    pub name: Name,
    /// Tells apart variables of one name.
    pub variable: usize,
    pub bytes: Option<i64>,
    pub may_alias: bool,
    /// The depth of the loop in which its address changes, with the reason.
    pub moves_in: Option<(usize, Obstacle)>,
}

#[derive(Debug, Clone)]
pub struct Place {
    pub base: Rc<Base>,
    /// Subscripts whose strides are not declared, as in `double **` or `a(:,:)`, from the outermost.
    pub rows: Vec<Affine>,
    /// In bytes, within the last row.
    pub offset: Affine,
    pub layout: Layout,
    /// As typed, such as `grid.nx`, so long as no subscript has varied.
    pub path: Option<Name>,
    pub sizes: u64,
}

impl Whole {
    pub fn new(affine: Affine, sizes: u64) -> Self {
        Self { bounds: vec![affine], is_least: true, sizes }
    }

    pub fn constant(value: i64) -> Self {
        Self::new(Affine::constant(value), 0)
    }

    pub fn affine(&self) -> Known<Affine> {
        match self.bounds[..] {
            [only] => Ok(only),
            _ => Err(Obstacle::NotLinear),
        }
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.affine().ok()?.as_constant()
    }

    /// The bounds of a `min`, or of a `max`.
    pub fn bounds_of(&self, is_least: bool) -> Known<&[Affine]> {
        (self.bounds.len() == 1 || self.is_least == is_least)
            .then_some(&self.bounds[..])
            .ok_or(Obstacle::NotLinear)
    }

    fn times(&self, factor: i64) -> Known<Self> {
        let bounds = self.bounds.iter().map(|bound| bound.times(factor)).collect::<Option<_>>();
        Ok(Self {
            bounds: bounds.ok_or(Obstacle::TooLarge)?,
            is_least: self.is_least == (factor >= 0),
            ..*self
        })
    }

    pub fn combine(&self, operator: Operator, other: &Self) -> Known<Self> {
        let result = match (operator, self.as_constant(), other.as_constant()) {
            (Operator::Divide | Operator::Remainder, _, Some(0)) => {
                return Err(Obstacle::Other("a division by zero".into()));
            }
            (_, Some(left), Some(right)) => {
                let result = operator.apply(left.into(), right.into());
                Self::constant(result.and_then(|it| it.try_into().ok()).ok_or(Obstacle::TooLarge)?)
            }
            (Operator::Multiply, Some(factor), _) => other.times(factor)?,
            (Operator::Multiply, _, Some(factor)) => self.times(factor)?,
            (Operator::Divide, _, Some(1)) => self.clone(),
            (Operator::Divide, _, Some(divisor)) => {
                let Affine { factors, constant } = self.affine()?;
                if factors.iter().chain([&constant]).any(|it| it % divisor != 0) {
                    return Err(Obstacle::NotLinear);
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
                Self { bounds: bounds.ok_or(Obstacle::TooLarge)?, ..*many }
            }
            (Operator::Min | Operator::Max, ..) => {
                let is_least = operator == Operator::Min;
                let mut bounds = [self.bounds_of(is_least)?, other.bounds_of(is_least)?].concat();
                // Of bounds that differ by a constant, only one can be the extreme.
                bounds.sort_by_key(|it| {
                    (it.factors, if is_least { it.constant } else { !it.constant })
                });
                bounds.dedup_by_key(|it| it.factors);
                Some(Self { bounds, is_least, sizes: 0 })
                    .filter(|it| it.bounds.len() <= MAX_BOUNDS)
                    .ok_or(Obstacle::NotLinear)?
            }
            _ => return Err(Obstacle::NotLinear),
        };
        Ok(Self { sizes: self.sizes | other.sizes, ..result })
    }

    /// For `left < right ? then : otherwise` and the like, where that is a `min` or a `max`.
    pub fn chosen(
        comparison: Operator,
        [left, right, then, otherwise]: [&Self; 4],
    ) -> Option<Self> {
        let difference = |a: &Self, b: &Self| a.affine().ok()?.plus(&b.affine().ok()?, -1);
        // The condition holds where this is 0 or less.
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

impl Base {
    pub fn is_same(&self, other: &Self) -> bool {
        (self.variable, &self.name) == (other.variable, &other.name)
    }
}

impl Place {
    pub fn new(base: Base, layout: Layout) -> Self {
        let path = Some(base.name.clone());
        Self {
            base: base.into(),
            rows: Vec::new(),
            offset: Affine::default(),
            layout,
            path,
            sizes: 0,
        }
    }

    /// Moved on by some elements.
    pub fn shifted(mut self, index: &Whole) -> Known<Self> {
        let by = index.affine()?;
        match self.layout.bytes() {
            Some(bytes) => self.offset = self.offset.plus(&by, bytes).ok_or(Obstacle::TooLarge)?,
            None => {
                self.layout.check(&self.base.name)?;
                self.rows.push(by);
            }
        }
        self.sizes |= index.sizes | self.layout.sizes();
        self.path =
            self.path.zip(by.as_constant()).map(|(path, index)| format!("{path}[{index}]").into());
        Ok(self)
    }

    /// How many bytes it lies beyond another.
    pub fn beyond(&self, other: &Self) -> Option<Affine> {
        (self.base == other.base && self.rows == other.rows)
            .then(|| self.offset.plus(&other.offset, -1))?
    }
}
