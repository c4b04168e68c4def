//! A recursive-descent parser that turns a kernel's tokens into a syntax tree.

use super::error::{ParseError, error_at};
use super::tokens::{LocatedToken, Token};
use crate::kernel::{Binary, Unary};

/// The deepest nesting of parentheses, blocks and operator chains together.
const MAX_DEPTH: usize = 100;

#[derive(Debug, Clone)]
pub struct Node {
    /// The byte offset in the kernel's text.
    pub at: usize,
    pub kind: NodeKind,
}

#[derive(Debug, Clone)]
pub enum NodeKind {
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
    /// An assignment of a value to a target. `a += b` is parsed as `a = a + b`.
    Assign(Node, Node),
    Repeat(Node, Vec<Line>),
}

struct Parser<'a> {
    rest: &'a [LocatedToken],
    depth: usize,
}

pub fn parse(tokens: &[LocatedToken]) -> Result<Vec<Line>, ParseError> {
    Parser { rest: tokens, depth: 0 }.lines(&Token::End)
}

fn binary(operator: Binary, left: Node, right: Node) -> Node {
    Node { at: left.at, kind: NodeKind::Binary(operator, left.into(), right.into()) }
}

const SUM: [(char, Binary); 2] = [('+', Binary::Add), ('-', Binary::Sub)];
const PRODUCT: [(char, Binary); 2] = [('*', Binary::Mul), ('/', Binary::Div)];

impl Parser<'_> {
    fn at(&self) -> usize {
        self.rest[0].at
    }

    fn next(&mut self) -> Token {
        let token = self.rest[0].token.clone();
        self.rest = &self.rest[usize::from(token != Token::End)..];
        token
    }

    fn take(&mut self, sign: char) -> bool {
        self.rest[0].token == Token::Punctuation(sign) && self.next() != Token::End
    }

    fn expect(&mut self, sign: char) -> Result<(), ParseError> {
        if self.take(sign) { Ok(()) } else { error_at(self.at(), format!("expected '{sign}'")) }
    }

    fn operator(&mut self, signs: &[(char, Binary)]) -> Option<Binary> {
        signs.iter().find(|(sign, _)| self.take(*sign)).map(|&(_, operator)| operator)
    }

    fn descend(&mut self) -> Result<(), ParseError> {
        self.depth += 1;
        match self.depth {
            ..=MAX_DEPTH => Ok(()),
            _ => error_at(self.at(), "more than 100 operators or brackets deep; use temporaries"),
        }
    }

    fn lines(&mut self, end: &Token) -> Result<Vec<Line>, ParseError> {
        self.descend()?;
        let mut lines = Vec::new();
        while self.rest[0].token != *end {
            if !self.take(';') {
                lines.push(self.line()?);
            }
        }
        self.next();
        self.depth -= 1;
        Ok(lines)
    }

    fn line(&mut self) -> Result<Line, ParseError> {
        let at = self.at();
        let word = match self.next() {
            Token::Word(word) => word,
            Token::End => return error_at(at, "expected '}'"),
            _ => return error_at(at, "expected an operator, or a statement such as a[i] = b[i]"),
        };
        match word.as_str() {
            "read" => Ok(Line::Read(self.factor()?)),
            "const" => {
                let at = self.at();
                let Token::Word(name) = self.next() else { return error_at(at, "expected a name") };
                self.expect('=')?;
                Ok(Line::Const { at, name, value: self.sum()? })
            }
            "repeat" => {
                let count = self.sum()?;
                self.expect('{')?;
                Ok(Line::Repeat(count, self.lines(&Token::Punctuation('}'))?))
            }
            "for" | "do" => error_at(at, "write only the body: the loop over i is implied"),
            "double" | "float" => {
                error_at(at, "names need no declaration; --precision sets their type")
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

    fn sum(&mut self) -> Result<Node, ParseError> {
        self.chain(&SUM, |parser| parser.chain(&PRODUCT, Self::factor))
    }

    fn chain(
        &mut self,
        signs: &[(char, Binary)],
        operand: fn(&mut Self) -> Result<Node, ParseError>,
    ) -> Result<Node, ParseError> {
        let depth = self.depth;
        let mut node = operand(self)?;
        while let Some(operator) = self.operator(signs) {
            self.descend()?;
            node = binary(operator, node, operand(self)?);
        }
        self.depth = depth;
        Ok(node)
    }

    fn factor(&mut self) -> Result<Node, ParseError> {
        self.descend()?;
        let at = self.at();
        let node = match self.next() {
            Token::Number(value) => Node { at, kind: NodeKind::Number(value) },
            Token::Punctuation('-') => {
                Node { at, kind: NodeKind::Unary(Unary::Negate, self.factor()?.into()) }
            }
            Token::Punctuation('(') => self.sum_until(')')?,
            Token::Word(name) if self.take('(') => self.call(at, &name)?,
            Token::Word(name) => self.named(at, name)?,
            _ => return error_at(at, "expected a number, a name or '('"),
        };
        self.depth -= 1;
        Ok(node)
    }

    fn sum_until(&mut self, sign: char) -> Result<Node, ParseError> {
        let node = self.sum()?;
        self.expect(sign)?;
        Ok(node)
    }

    fn named(&mut self, at: usize, name: String) -> Result<Node, ParseError> {
        if !self.take('[') {
            return Ok(Node { at, kind: NodeKind::Name(name) });
        }
        let kind = NodeKind::Element(name, self.sum_until(']')?.into());
        if self.rest[0].token == Token::Punctuation('[') {
            return error_at(
                self.at(),
                "arrays have one subscript; reach the next row with an offset, as in a[i + 1000]",
            );
        }
        Ok(Node { at, kind })
    }

    fn call(&mut self, at: usize, name: &str) -> Result<Node, ParseError> {
        let kind = match name {
            "sqrt" => NodeKind::Unary(Unary::Sqrt, self.sum_until(')')?.into()),
            "abs" | "fabs" => NodeKind::Unary(Unary::Abs, self.sum_until(')')?.into()),
            "min" | "fmin" | "max" | "fmax" => {
                let operator = if name.ends_with("min") { Binary::Min } else { Binary::Max };
                binary(operator, self.sum_until(',')?, self.sum_until(')')?).kind
            }
            _ => {
                let problem = "is not one of the functions sqrt, abs, min and max";
                return error_at(at, format!("{name} {problem}; an array's subscript goes in [ ]"));
            }
        };
        Ok(Node { at, kind })
    }
}
