//! Fortran's executable statements.

use super::Reader;
use super::lines::{Sentence, parenthesised, split};
use crate::Operator;
use crate::syntax::{Expr, Form, Loop, MAX_NESTING, Statement};

/// A construct that has not ended yet.
pub struct Open {
    kind: Kind,
    body: Vec<Statement>,
}

enum Kind {
    /// Several heads for `do concurrent`, from the outermost.
    Do {
        heads: Vec<Loop>,
        label: Option<u32>,
    },
    /// `is_chained` for an `else if`, which ends together with its `if`.
    If {
        condition: Expr,
        then: Option<Vec<Statement>>,
        is_chained: bool,
    },
    Other(Statement),
}

/// The target and the value.
pub fn assignment(words: &[String]) -> Option<(&[String], &[String])> {
    let [target, value] = split(words, "=")[..] else { return None };
    let mut rest = target.get(1..)?;
    while !rest.is_empty() {
        rest = if rest[0] == "%" { rest.get(2..)? } else { parenthesised(rest)?.1 };
    }
    (split(value, ",").len() == 1).then_some((target, value))
}

impl Reader {
    fn emit(&mut self, statement: Statement) {
        match self.open.last_mut() {
            Some(open) => open.body.push(statement),
            None => self.scope().body.push(statement),
        }
    }

    fn other(&self, what: &str) -> Statement {
        Statement::Other { what: what.into(), line: self.line, within: Vec::new() }
    }

    fn begin(&mut self, kind: Kind) {
        self.is_too_deep |= self.open.len() >= MAX_NESTING / 4;
        if !self.is_too_deep {
            self.open.push(Open { kind, body: Vec::new() });
        }
    }

    pub(super) fn end_construct(&mut self, last_line: u32) {
        let Some(Open { kind, body }) = self.open.pop() else { return };
        match kind {
            Kind::Do { heads, .. } => {
                let nested = heads.into_iter().rev().fold(body, |body, head| {
                    vec![Statement::Loop(Loop { body, last_line, ..head }.into())]
                });
                nested.into_iter().for_each(|statement| self.emit(statement));
            }
            Kind::If { condition, then, is_chained } => {
                let (then, otherwise) = match then {
                    Some(then) => (then, body),
                    None => (body, Vec::new()),
                };
                self.emit(Statement::If { condition, then, otherwise });
                if is_chained {
                    self.end_construct(last_line);
                }
            }
            Kind::Other(Statement::Other { what, line, .. }) => {
                self.emit(Statement::Other { what, line, within: body })
            }
            Kind::Other(_) => body.into_iter().for_each(|statement| self.emit(statement)),
        }
    }

    /// Several loops may end at one label.
    pub(super) fn end_labelled(&mut self, sentence: &Sentence) {
        while matches!(self.open.last(), Some(Open { kind: Kind::Do { label: Some(label), .. }, .. }) if Some(*label) == sentence.label)
        {
            self.end_construct(sentence.last_line);
        }
    }

    fn otherwise(&mut self) {
        if let Some(Open { kind: Kind::If { then, .. }, body }) = self.open.last_mut() {
            *then = Some(std::mem::take(body));
        }
    }

    pub(super) fn executable(&mut self, words: &[String]) {
        if let Some((target, value)) = assignment(words) {
            if target.len() == 1 && self.type_of(&target[0]).is_none() {
                self.entry(&target[0]);
            }
            return self.emit(Statement::Evaluate(Expr::assign(
                self.expression(target),
                None,
                self.expression(value),
            )));
        }
        let Some((first, rest)) = words.split_first() else { return };
        let (first, rest) = match (first.as_str(), rest) {
            ("else", [next, rest @ ..]) if next == "if" => ("elseif", rest),
            other => other,
        };
        match (first, parenthesised(rest)) {
            ("do", _) => self.do_loop(rest),
            ("if" | "elseif", Some((test, action))) => {
                let is_chained = first == "elseif";
                if is_chained {
                    self.otherwise();
                }
                self.begin(Kind::If { condition: self.expression(test), then: None, is_chained });
                if action.first().is_none_or(|word| word != "then" && !self.is_too_deep) {
                    self.executable(action);
                    self.end_construct(self.line);
                }
            }
            ("else", _) if rest.first().is_none_or(|word| word != "where") => self.otherwise(),
            ("select" | "selectcase" | "associate", _) | ("where" | "forall", Some((_, []))) => {
                self.begin(Kind::Other(self.other(&format!("a {first} construct"))));
            }
            ("block", None) => self.begin(Kind::Other(Statement::Block(Vec::new()))),
            ("allocate", Some((list, _))) => {
                self.allocation(list).into_iter().for_each(|statement| self.emit(statement))
            }
            ("continue" | "case" | "else" | "elsewhere", _) => {}
            ("call", _) => self.emit(Statement::Evaluate(self.expression_or_call(rest))),
            ("read", list) => {
                for name in split(list.map_or(rest, |(_, after)| after), ",")
                    .into_iter()
                    .filter(|it| it.len() == 1 && it[0] != "*")
                {
                    self.emit(Statement::Evaluate(Expr::assign(
                        self.expression(name),
                        None,
                        self.node(Form::Other("a read statement".into())),
                    )));
                }
                self.emit(self.other("a read statement"));
            }
            _ => self.emit(self.other(&format!("the statement `{first}`"))),
        }
    }

    fn expression_or_call(&self, words: &[String]) -> Expr {
        let arguments = words
            .get(1..)
            .and_then(parenthesised)
            .map_or(Vec::new(), |(within, _)| split(within, ","));
        // Keywords may change the order of arguments.
        let in_order = arguments.into_iter().take_while(|part| split(part, "=").len() == 1);
        self.node(Form::Call(
            words.first().map_or("", String::as_str).into(),
            in_order.map(|part| self.expression(part)).collect(),
        ))
    }

    fn do_loop(&mut self, words: &[String]) {
        let label = words.first().and_then(|word| word.parse().ok());
        let words = &words[usize::from(label.is_some())..];
        let words = words.strip_prefix(&[",".to_owned()]).unwrap_or(words);
        let heads = match words
            .split_first()
            .and_then(|(first, rest)| Some((first.as_str(), parenthesised(rest)?.0)))
        {
            Some(("concurrent", list)) => {
                let ranges = split(split(list, "::").pop().unwrap_or(list), ",");
                let mut heads: Vec<Loop> =
                    ranges.into_iter().take(16).map(|range| self.head(range, ":")).collect();
                // The standard leaves the order open, and compilers make the last one the outermost.
                heads.reverse();
                heads
            }
            _ => vec![self.head(words, ",")],
        };
        self.begin(Kind::Do { heads, label });
    }

    /// From `i = first, last, step`. Anything else is a loop that does not count.
    fn head(&mut self, words: &[String], separator: &str) -> Loop {
        let (line, pragmas) = (self.line, std::mem::take(&mut self.directives));
        let mut head = Loop {
            start: Vec::new(),
            condition: None,
            limit: None,
            advance: Vec::new(),
            body: Vec::new(),
            pragmas,
            line,
            last_line: line,
        };
        if let [variable @ [name], bounds] = split(words, "=")[..]
            && let [first, last, step @ ..] = &split(bounds, separator)[..]
        {
            if self.type_of(name).is_none() {
                self.entry(name);
            }
            let step =
                step.first().map_or(self.node(Form::Integer(1)), |step| self.expression(step));
            head.start.push(Statement::Evaluate(Expr::assign(
                self.expression(variable),
                None,
                self.expression(first),
            )));
            head.limit = Some(self.expression(last));
            head.advance.push(Expr::assign(self.expression(variable), Some(Operator::Add), step));
        }
        head
    }
}
