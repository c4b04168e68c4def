//! Parses the text of a formula into postfix steps, by recursive descent.

use std::fmt::Display;

use crate::step::{Operator, Step};

/// Why a text is not a formula.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{problem}")]
pub struct FormulaError {
    /// The position of the error, in bytes from the start of the formula.
    pub offset: usize,
    problem: String,
}

const MAX_NESTING: usize = 64;

pub fn parse<V, E: Display>(
    text: &str,
    input: &mut dyn FnMut(&str) -> Result<V, E>,
) -> Result<Vec<Step<V>>, FormulaError> {
    let mut parser = Parser { text, input, offset: 0, depth: 0, steps: Vec::new() };
    parser.sum()?;
    match parser.peek() {
        None => Ok(parser.steps),
        Some(other) => Err(parser.error(format!("expected + - * or /, found {other:?}"))),
    }
}

struct Parser<'a, V, E> {
    text: &'a str,
    input: &'a mut dyn FnMut(&str) -> Result<V, E>,
    offset: usize,
    depth: usize,
    steps: Vec<Step<V>>,
}

type Parsed = Result<(), FormulaError>;

impl<'a, V, E: Display> Parser<'a, V, E> {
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
            Some('{') => self.name_in_braces()?,
            Some(letter) if letter.is_alphabetic() => self.name()?,
            Some(other) => {
                return Err(self.error(format!("expected a number or a quantity, found {other:?}")));
            }
            None => return Err(self.error("expected a number or a quantity".into())),
        }
        self.depth -= 1;
        Ok(())
    }

    /// The next name or number, including the sign of a number's exponent.
    fn word(&self) -> &'a str {
        let rest = &self.text[self.offset..];
        let is_number = !rest.starts_with(char::is_alphabetic);
        let belongs = |&(index, letter): &(usize, char)| {
            letter.is_alphanumeric()
                || "_.:=".contains(letter)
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

    fn input(&mut self, name: &str) -> Result<Step<V>, FormulaError> {
        (self.input)(name).map(Step::Input).map_err(|problem| self.error(problem.to_string()))
    }

    fn name_in_braces(&mut self) -> Parsed {
        let rest = &self.text[self.offset..];
        let end = rest.find('}').ok_or_else(|| self.error("this '{' has no '}'".into()))?;
        let step = self.input(&rest[..=end])?;
        self.steps.push(step);
        self.offset += end + 1;
        Ok(())
    }

    fn name(&mut self) -> Parsed {
        let word = self.word();
        let step = match word.to_ascii_lowercase().as_str() {
            "min" => Step::Apply(Operator::Min),
            "max" => Step::Apply(Operator::Max),
            _ => self.input(word)?,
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
