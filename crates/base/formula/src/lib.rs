//! Parses and evaluates formulas of numbers, named inputs, `+ - * /`, brackets, `min` and `max`. A
//! name must be in braces if it has characters other than letters, digits and `_ . : =`.

mod figure;
mod linear;
mod parse;
mod step;

pub use parse::FormulaError;
use step::Step;
pub use step::{Operator, Value};

/// A parsed formula whose inputs are of type `V`.
#[derive(Debug, Clone, PartialEq)]
pub struct Formula<V> {
    /// The steps are in postfix order, so that a long formula needs no deep recursion.
    steps: Vec<Step<V>>,
}

impl<V> Formula<V> {
    /// Parses a formula. `input` resolves each name, which it gets with any braces, or says what is
    /// wrong with it.
    pub fn parse<E: std::fmt::Display>(
        text: &str,
        mut input: impl FnMut(&str) -> Result<V, E>,
    ) -> Result<Self, FormulaError> {
        parse::parse(text, &mut input).map(|steps| Self { steps })
    }

    /// The formula that is just this input.
    pub fn of(input: V) -> Self {
        Self { steps: vec![Step::Input(input)] }
    }

    pub fn number(number: f64) -> Self {
        Self { steps: vec![Step::Number(number)] }
    }

    /// The inputs in order of use, with repeats.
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

#[cfg(test)]
mod tests;
