//! A metric's formula: numbers, quantities, `+ - * /`, brackets, `min` and `max`.

use crate::figure::{Figure, Origin};
use crate::quantity::{QUANTITIES, Quantity};
use crate::suggest;

pub const MAX_NESTING: usize = 64;

#[derive(Debug, Clone)]
pub struct Formula {
    /// In postfix order, so that a long formula needs no deep recursion.
    steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy)]
enum Step {
    Number(f64),
    Quantity(&'static Quantity),
    Apply(Operator),
}

#[derive(Debug, Clone, Copy)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{problem}")]
pub struct FormulaError {
    /// In bytes from the formula's start.
    pub offset: usize,
    problem: String,
}

impl Formula {
    pub fn parse(text: &str) -> Result<Self, FormulaError> {
        let mut parser = Parser { text, offset: 0, depth: 0, steps: Vec::new() };
        parser.sum()?;
        match parser.peek() {
            None => Ok(Self { steps: parser.steps }),
            Some(other) => Err(parser.error(format!("expected + - * or /, found {other:?}"))),
        }
    }

    pub fn quantities(&self) -> impl Iterator<Item = &'static Quantity> {
        self.steps.iter().filter_map(|step| {
            if let Step::Quantity(quantity) = *step { Some(quantity) } else { None }
        })
    }

    pub fn evaluate(&self, input: impl Fn(&Quantity) -> Figure) -> Figure {
        let mut stack: Vec<Figure> = Vec::new();
        let pop = |stack: &mut Vec<Figure>| {
            stack.pop().expect("the parser gave every operator its operands")
        };
        for step in &self.steps {
            let figure = match *step {
                Step::Number(number) => Figure::new(number, Origin::Exact),
                Step::Quantity(quantity) => input(quantity),
                Step::Apply(operator) => {
                    let (right, left) = (pop(&mut stack), pop(&mut stack));
                    match operator {
                        Operator::Add => left.plus(right),
                        Operator::Subtract => difference(left, right),
                        Operator::Multiply => left.combine(right, |a, b| a * b),
                        Operator::Divide => left.divide(right),
                        Operator::Min => left.combine(right, f64::min),
                        Operator::Max => left.combine(right, f64::max),
                    }
                }
            };
            stack.push(figure);
        }
        pop(&mut stack)
    }
}

/// Two extrapolated counts can come out in the wrong order, which does not make their difference
/// negative.
fn difference(left: Figure, right: Figure) -> Figure {
    let both_scaled = [left, right].iter().all(|figure| figure.origin() == Origin::Scaled);
    left.combine(right, |a, b| if both_scaled { (a - b).max(0.0) } else { a - b })
}

struct Parser<'a> {
    text: &'a str,
    offset: usize,
    depth: usize,
    steps: Vec<Step>,
}

type Parsed = Result<(), FormulaError>;

impl<'a> Parser<'a> {
    fn error(&self, problem: String) -> FormulaError {
        FormulaError { offset: self.offset, problem }
    }

    fn peek(&mut self) -> Option<char> {
        self.offset = self.text.len() - self.text[self.offset..].trim_start().len();
        self.text[self.offset..].chars().next()
    }

    fn eat(&mut self, symbol: char) -> bool {
        let found = self.peek() == Some(symbol);
        self.offset += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: char) -> Parsed {
        if self.eat(symbol) { Ok(()) } else { Err(self.error(format!("expected {symbol:?}"))) }
    }

    fn chain(
        &mut self,
        operators: [(char, Operator); 2],
        operand: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        operand(self)?;
        while let Some((_, operator)) = operators.into_iter().find(|&(symbol, _)| self.eat(symbol))
        {
            operand(self)?;
            self.steps.push(Step::Apply(operator));
        }
        Ok(())
    }

    fn sum(&mut self) -> Parsed {
        self.chain([('+', Operator::Add), ('-', Operator::Subtract)], |parser| {
            parser.chain([('*', Operator::Multiply), ('/', Operator::Divide)], Self::factor)
        })
    }

    fn factor(&mut self) -> Parsed {
        if self.depth == MAX_NESTING {
            return Err(self.error(format!("a formula may nest {MAX_NESTING} deep at most")));
        }
        self.depth += 1;
        match self.peek() {
            _ if self.eat('(') => self.sum().and_then(|()| self.expect(')'))?,
            _ if self.eat('-') => {
                self.steps.push(Step::Number(0.0));
                self.factor()?;
                self.steps.push(Step::Apply(Operator::Subtract));
            }
            Some('0'..='9' | '.') => self.number()?,
            Some(letter) if letter.is_alphabetic() => self.name()?,
            Some(other) => {
                return Err(self.error(format!("expected a number or a quantity, found {other:?}")));
            }
            None => return Err(self.error("expected a number or a quantity".into())),
        }
        self.depth -= 1;
        Ok(())
    }

    /// The letters, digits and points ahead, and the sign of an exponent.
    fn word(&self) -> &'a str {
        let rest = &self.text[self.offset..];
        let is_number = !rest.starts_with(char::is_alphabetic);
        let belongs = |&(index, letter): &(usize, char)| {
            letter.is_alphanumeric()
                || "_.".contains(letter)
                || is_number && "+-".contains(letter) && rest[..index].ends_with(['e', 'E'])
        };
        &rest[..rest.char_indices().find(|at| !belongs(at)).map_or(rest.len(), |(index, _)| index)]
    }

    fn number(&mut self) -> Parsed {
        let word = self.word();
        let number = word.parse().ok().filter(|number: &f64| number.is_finite());
        self.steps.push(Step::Number(
            number.ok_or_else(|| self.error(format!("{word:?} is not a number")))?,
        ));
        self.offset += word.len();
        Ok(())
    }

    fn name(&mut self) -> Parsed {
        let word = self.word();
        let step = match (word.to_ascii_lowercase().as_str(), Quantity::named(word)) {
            ("min", _) => Step::Apply(Operator::Min),
            ("max", _) => Step::Apply(Operator::Max),
            (_, Some(quantity)) => Step::Quantity(quantity),
            (_, None) => return Err(self.error(unknown_quantity(word))),
        };
        self.offset += word.len();
        if let Step::Apply(_) = step {
            self.expect('(')?;
            self.sum()?;
            self.expect(',')?;
            self.sum()?;
            self.expect(')')?;
        }
        self.steps.push(step);
        Ok(())
    }
}

pub fn unknown_quantity(name: &str) -> String {
    format!(
        "there is no quantity {name:?}{}",
        suggest::nearest(name, QUANTITIES.iter().map(|quantity| quantity.name))
    )
}

#[cfg(test)]
mod tests;
