//! A reference interpreter for kernels, against which generated code is checked.

use std::collections::HashMap;

use eaves_result::Precision;

use crate::kernel::{Binary, Element, Expr, Kernel, Layout, Statement, Unary};

/// An expected value, with a bound on the error that rounding, FMA and reordered sums can cause.
#[derive(Debug, Clone, Copy)]
pub struct Bounded {
    pub value: f64,
    error: f64,
}

impl Bounded {
    fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }

    /// Whether a result is correct. Processors differ after an overflow or a NaN, so any result
    /// passes then.
    pub fn allows(self, found: f64) -> bool {
        !self.error.is_finite()
            || found == self.value
            || (found - self.value).abs() <= 2.0 * self.error
    }
}

/// The expected results of a kernel.
pub struct Reference {
    /// The value of each stored element, by array and subscript.
    pub stored: HashMap<(usize, i64), Bounded>,
    /// The value of each reduction.
    pub results: Vec<Bounded>,
}

struct Rounding {
    epsilon: f64,
    smallest: f64,
    largest: f64,
}

impl Rounding {
    fn rounded(&self, value: f64, error: f64) -> Bounded {
        let error = error + value.abs() * self.epsilon + self.smallest;
        Bounded { value, error: if value.abs() + error <= self.largest { error } else { f64::NAN } }
    }

    fn binary(&self, operator: Binary, a: Bounded, b: Bounded) -> Bounded {
        let value = operator.apply(a.value, b.value);
        let error = match operator {
            Binary::Add | Binary::Sub | Binary::Min | Binary::Max => a.error + b.error,
            Binary::Mul => a.error * b.value.abs() + b.error * a.value.abs() + a.error * b.error,
            Binary::Div => {
                (a.error + value.abs() * b.error) / (b.value.abs() - 2.0 * b.error).max(0.0)
            }
        };
        self.rounded(value, error)
    }

    fn evaluate(&self, expr: &Expr, constants: &[f64], values: &[Bounded]) -> Bounded {
        let of = |expr| self.evaluate(expr, constants, values);
        match expr {
            Expr::Constant(number) => Bounded::exact(constants[*number]),
            Expr::Value(statement) => values[*statement],
            Expr::Binary(operator, left, right) => self.binary(*operator, of(left), of(right)),
            Expr::Unary(operator, operand) => {
                let Bounded { value, error } = of(operand);
                match operator {
                    Unary::Negate => Bounded { value: -value, error },
                    Unary::Abs => Bounded { value: value.abs(), error },
                    Unary::Sqrt => self.rounded(value.sqrt(), error / (value - 2.0 * error).sqrt()),
                }
            }
        }
    }
}

impl Kernel {
    /// Interprets the kernel. `initial` gives an element's initial value, by array and subscript.
    pub fn reference(
        &self,
        iterations: usize,
        passes: usize,
        initial: impl Fn(usize, i64) -> f64,
    ) -> Reference {
        let [epsilon, smallest, largest] = match self.precision {
            Precision::Double => [f64::EPSILON, f64::MIN_POSITIVE, f64::MAX],
            Precision::Single => [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from),
        };
        let rounding = Rounding { epsilon, smallest, largest };
        let mut stored = HashMap::new();
        let mut terms = vec![Vec::new(); self.reductions.len()];
        let mut values = Vec::new();
        for i in (0..passes).flat_map(|_| 0..iterations as i64) {
            let key = |element: &Element| match self.arrays[element.array].layout {
                Layout::Strided(stride) => (element.array, i * stride as i64 + element.offset),
                Layout::Indexed(indices) => (element.array, initial(indices, i) as i64),
            };
            values.clear();
            for statement in &self.body {
                let value = match statement {
                    Statement::Load(element) => {
                        let (array, subscript) = key(element);
                        let written = stored.get(&(array, subscript)).copied();
                        written.unwrap_or_else(|| Bounded::exact(initial(array, subscript)))
                    }
                    Statement::Let(expr)
                    | Statement::Store(_, expr)
                    | Statement::Reduce(_, _, expr) => {
                        rounding.evaluate(expr, &self.constants, &values)
                    }
                };
                match statement {
                    Statement::Store(element, _) => drop(stored.insert(key(element), value)),
                    Statement::Reduce(number, join, _) => terms[*number].push((*join, value)),
                    _ => {}
                }
                values.push(value);
            }
        }
        let total = |(&operator, terms): (&Binary, &Vec<(Binary, Bounded)>)| {
            let start = Bounded::exact(operator.identity());
            let total =
                terms.iter().fold(start, |total, &(join, term)| rounding.binary(join, total, term));
            // In another order of evaluation, the partial results can be as large as this.
            let reach = match operator {
                Binary::Add => terms.iter().map(|(_, term)| term.value.abs()).sum::<f64>(),
                Binary::Mul => {
                    terms.iter().map(|(_, term)| term.value.abs().ln().abs()).sum::<f64>().exp()
                }
                _ => 0.0,
            };
            let reordering = if operator == Binary::Add {
                terms.len() as f64 * epsilon * reach / 4.0
            } else {
                0.0
            };
            Bounded {
                error: if reach < largest / 4.0 { total.error + reordering } else { f64::NAN },
                ..total
            }
        };
        Reference { stored, results: self.reductions.iter().zip(&terms).map(total).collect() }
    }
}
