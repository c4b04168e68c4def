//! The grammar.

use super::tokens::Token;
use super::{Flaw, flaw};
use crate::kernel::{Binary, Unary};

/// Of parentheses, blocks and chains of operators together.
const MAX_DEPTH: usize = 100;

#[derive(Debug, Clone)]
pub struct Node {
    pub at: usize,
    pub kind: Kind,
}

#[derive(Debug, Clone)]
pub enum Kind {
    Number(f64),
    Name(String),
    Element(String, Box<Node>),
    Unary(Unary, Box<Node>),
    Binary(Binary, Box<Node>, Box<Node>),
}

#[derive(Debug)]
pub enum Line {
    Const {
        at: usize,
        name: String,
        value: Node,
    },
    Read(Node),
    /// `a += b` arrives as `a = a + b`.
    Assign(Node, Node),
    Repeat(Node, Vec<Line>),
}

struct Parser<'a> {
    rest: &'a [(usize, Token)],
    depth: usize,
}

pub fn parse(tokens: &[(usize, Token)]) -> Result<Vec<Line>, Flaw> {
    Parser { rest: tokens, depth: 0 }.lines(&Token::End)
}

fn binary(operator: Binary, left: Node, right: Node) -> Node {
    Node { at: left.at, kind: Kind::Binary(operator, left.into(), right.into()) }
}

const SUM: [(char, Binary); 2] = [('+', Binary::Add), ('-', Binary::Sub)];
const PRODUCT: [(char, Binary); 2] = [('*', Binary::Mul), ('/', Binary::Div)];

impl Parser<'_> {
    fn at(&self) -> usize {
        self.rest[0].0
    }

    fn next(&mut self) -> Token {
        let token = self.rest[0].1.clone();
        self.rest = &self.rest[usize::from(token != Token::End)..];
        token
    }

    fn take(&mut self, sign: char) -> bool {
        self.rest[0].1 == Token::Sign(sign) && self.next() != Token::End
    }

    fn expect(&mut self, sign: char) -> Result<(), Flaw> {
        if self.take(sign) { Ok(()) } else { flaw(self.at(), format!("expected '{sign}'")) }
    }

    fn operator(&mut self, signs: &[(char, Binary)]) -> Option<Binary> {
        signs.iter().find(|(sign, _)| self.take(*sign)).map(|&(_, operator)| operator)
    }

    fn deepen(&mut self) -> Result<(), Flaw> {
        self.depth += 1;
        match self.depth {
            ..=MAX_DEPTH => Ok(()),
            _ => flaw(self.at(), "more than 100 operators or brackets deep; use temporaries"),
        }
    }

    fn lines(&mut self, end: &Token) -> Result<Vec<Line>, Flaw> {
        self.deepen()?;
        let mut lines = Vec::new();
        while self.rest[0].1 != *end {
            if !self.take(';') {
                lines.push(self.line()?);
            }
        }
        self.next();
        self.depth -= 1;
        Ok(lines)
    }

    fn line(&mut self) -> Result<Line, Flaw> {
        let at = self.at();
        let word = match self.next() {
            Token::Word(word) => word,
            Token::End => return flaw(at, "expected '}'"),
            _ => return flaw(at, "expected an operator, or a statement such as a[i] = b[i]"),
        };
        match word.as_str() {
            "read" => Ok(Line::Read(self.factor()?)),
            "const" => {
                let at = self.at();
                let Token::Word(name) = self.next() else { return flaw(at, "expected a name") };
                self.expect('=')?;
                Ok(Line::Const { at, name, value: self.sum()? })
            }
            "repeat" => {
                let count = self.sum()?;
                self.expect('{')?;
                Ok(Line::Repeat(count, self.lines(&Token::Sign('}'))?))
            }
            "for" | "do" => flaw(at, "write only the body: the loop over i is implied"),
            "double" | "float" => {
                flaw(at, "names need no declaration; --precision sets their type")
            }
            _ => {
                let target = self.named(at, word)?;
                let operator = self.operator(&SUM).or_else(|| self.operator(&PRODUCT));
                self.expect('=')?;
                let value = self.sum()?;
                Ok(match operator {
                    Some(operator) => Line::Assign(target.clone(), binary(operator, target, value)),
                    None => Line::Assign(target, value),
                })
            }
        }
    }

    fn sum(&mut self) -> Result<Node, Flaw> {
        self.chain(&SUM, |parser| parser.chain(&PRODUCT, Self::factor))
    }

    fn chain(
        &mut self,
        signs: &[(char, Binary)],
        operand: fn(&mut Self) -> Result<Node, Flaw>,
    ) -> Result<Node, Flaw> {
        let depth = self.depth;
        let mut node = operand(self)?;
        while let Some(operator) = self.operator(signs) {
            self.deepen()?;
            node = binary(operator, node, operand(self)?);
        }
        self.depth = depth;
        Ok(node)
    }

    fn factor(&mut self) -> Result<Node, Flaw> {
        self.deepen()?;
        let at = self.at();
        let node = match self.next() {
            Token::Number(value) => Node { at, kind: Kind::Number(value) },
            Token::Sign('-') => {
                Node { at, kind: Kind::Unary(Unary::Negate, self.factor()?.into()) }
            }
            Token::Sign('(') => self.sum_until(')')?,
            Token::Word(name) if self.take('(') => self.call(at, &name)?,
            Token::Word(name) => self.named(at, name)?,
            _ => return flaw(at, "expected a number, a name or '('"),
        };
        self.depth -= 1;
        Ok(node)
    }

    fn sum_until(&mut self, sign: char) -> Result<Node, Flaw> {
        let node = self.sum()?;
        self.expect(sign)?;
        Ok(node)
    }

    fn named(&mut self, at: usize, name: String) -> Result<Node, Flaw> {
        if !self.take('[') {
            return Ok(Node { at, kind: Kind::Name(name) });
        }
        let kind = Kind::Element(name, self.sum_until(']')?.into());
        if self.rest[0].1 == Token::Sign('[') {
            return flaw(self.at(), "arrays have one subscript; write a row apart as a[i + 1000]");
        }
        Ok(Node { at, kind })
    }

    fn call(&mut self, at: usize, name: &str) -> Result<Node, Flaw> {
        let kind = match name {
            "sqrt" => Kind::Unary(Unary::Sqrt, self.sum_until(')')?.into()),
            "abs" | "fabs" => Kind::Unary(Unary::Abs, self.sum_until(')')?.into()),
            "min" | "fmin" | "max" | "fmax" => {
                let operator = if name.ends_with("min") { Binary::Min } else { Binary::Max };
                binary(operator, self.sum_until(',')?, self.sum_until(')')?).kind
            }
            _ => {
                let problem = "is not one of the functions sqrt, abs, min and max";
                return flaw(at, format!("{name} {problem}; an array's subscript goes in [ ]"));
            }
        };
        Ok(Node { at, kind })
    }
}
