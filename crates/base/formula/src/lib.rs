//! Formulas: numbers, named inputs, `+ - * /`, brackets, `min` and `max`. A name with other
//! characters than letters, digits and `_ . : =` stands in braces.

mod figure;
mod linear;
mod parse;

#[derive(Debug, Clone, PartialEq)]
pub struct Formula<V> {
    /// In postfix order, so that a long formula needs no deep recursion.
    steps: Vec<Step<V>>,
}

#[derive(Debug, Clone, PartialEq)]
enum Step<V> {
    Number(f64),
    Input(V),
    Apply(Operator),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
}

/// What a formula can be evaluated in.
pub trait Value {
    fn number(number: f64) -> Self;
    fn apply(self, operator: Operator, right: Self) -> Self;
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{problem}")]
pub struct FormulaError {
    /// In bytes from the formula's start.
    pub offset: usize,
    problem: String,
}

impl<V> Formula<V> {
    /// `input` gets each name, with its braces if it has any, and may say what is wrong with it.
    pub fn parse(
        text: &str,
        mut input: impl FnMut(&str) -> Result<V, String>,
    ) -> Result<Self, FormulaError> {
        parse::parse(text, &mut input).map(|steps| Self { steps })
    }

    pub fn of(input: V) -> Self {
        Self { steps: vec![Step::Input(input)] }
    }

    pub fn number(number: f64) -> Self {
        Self { steps: vec![Step::Number(number)] }
    }

    /// With repeats.
    pub fn inputs(&self) -> impl Iterator<Item = &V> + Clone {
        self.steps
            .iter()
            .filter_map(|step| if let Step::Input(input) = step { Some(input) } else { None })
    }

    /// Replaces each input by a formula.
    pub fn expand<W, E>(
        &self,
        mut replacement: impl FnMut(&V) -> Result<Formula<W>, E>,
    ) -> Result<Formula<W>, E> {
        let mut steps = Vec::new();
        for step in &self.steps {
            match step {
                Step::Number(number) => steps.push(Step::Number(*number)),
                Step::Input(input) => steps.extend(replacement(input)?.steps),
                Step::Apply(operator) => steps.push(Step::Apply(*operator)),
            }
        }
        Ok(Formula { steps })
    }

    pub fn evaluate<'a, T: Value>(&'a self, mut input: impl FnMut(&'a V) -> T) -> T {
        let mut stack: Vec<T> = Vec::new();
        let pop =
            |stack: &mut Vec<T>| stack.pop().expect("the parser gave every operator its operands");
        for step in &self.steps {
            let value = match step {
                Step::Number(number) => T::number(*number),
                Step::Input(name) => input(name),
                Step::Apply(operator) => {
                    let (right, left) = (pop(&mut stack), pop(&mut stack));
                    left.apply(*operator, right)
                }
            };
            stack.push(value);
        }
        pop(&mut stack)
    }
}

impl Value for f64 {
    fn number(number: f64) -> Self {
        number
    }

    fn apply(self, operator: Operator, right: Self) -> Self {
        match operator {
            Operator::Add => self + right,
            Operator::Subtract => self - right,
            Operator::Multiply => self * right,
            Operator::Divide => self / right,
            Operator::Min => self.min(right),
            Operator::Max => self.max(right),
        }
    }
}

/// `None` is a missing input, and NaN an undefined result, as of a zero divisor. Unlike with `f64`,
/// neither is lost through `min`, `max` or `1 / x`.
impl Value for Option<f64> {
    fn number(number: f64) -> Self {
        Some(number)
    }

    fn apply(self, operator: Operator, right: Self) -> Self {
        let (left, right) = (self?, right?);
        let value = left.apply(operator, right);
        Some(if value.is_finite() && !left.is_nan() && !right.is_nan() { value } else { f64::NAN })
    }
}

#[cfg(test)]
mod tests;
