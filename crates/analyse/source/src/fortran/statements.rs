//! Fortran's executable statements.

use super::Reader;
use super::lines::{Sentence, parenthesised, split};
use crate::Operator;
use crate::syntax::{self, Expr, Form, Loop, MAX_NESTING, Statement};

/// A construct that has not ended yet.
pub struct Open {
    kind: Kind,
    body: Vec<Statement>,
}

enum Kind {
    /// Several heads for `do concurrent` and `forall`, from the outermost.
    Do {
        heads: Vec<Loop>,
        mask: Option<Expr>,
        label: Option<u32>,
    },
    /// `is_chained` for an `else if`, which ends together with its `if`.
    If {
        condition: Expr,
        then: Option<Vec<Statement>>,
        is_chained: bool,
    },
    /// With the count of the aliases that were there before it.
    Associate(usize),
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

/// The standard leaves the order of concurrent loops open. Optimising compilers put the one that
/// runs through the first subscripts innermost.
fn order_by_strides(heads: &mut [Loop], body: &[Statement]) {
    let earliness = |head: &Loop| {
        let (variable, mut sum) = (head.advance.first().and_then(Expr::changed_name), 0);
        syntax::visit_expressions(body, &mut |expr| {
            let Form::Index(array, subscript) = &expr.form else { return };
            let mut later = 0;
            array.visit(&mut |it| later += usize::from(matches!(it.form, Form::Index(..))));
            subscript.visit(&mut |it| sum += if it.name() == variable { later } else { 0 });
        });
        sum
    };
    if let [first, _, ..] = heads {
        let pragmas = std::mem::take(&mut first.pragmas);
        heads.sort_by_cached_key(earliness);
        heads[0].pragmas = pragmas;
    }
}

impl Reader {
    pub(super) fn emit(&mut self, statement: Statement) {
        match self.open.last_mut() {
            Some(open) => open.body.push(statement),
            None => self.scope().body.push(statement),
        }
    }

    pub(super) fn other(&self, what: &str) -> Statement {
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
            Kind::Do { heads, mask, .. } => {
                // A `forall` finishes each statement before it starts the next.
                let is_forall = heads.first().is_some_and(|it| it.is_implied);
                for part in body
                    .chunks(if is_forall { 1 } else { usize::MAX })
                    .chain(body.is_empty().then_some(&[][..]))
                {
                    let (mut heads, mut last_line) = (heads.clone(), last_line);
                    if let ([Statement::Evaluate(it)], true) = (part, is_forall && body.len() > 1) {
                        heads.iter_mut().for_each(|head| head.line = it.line);
                        last_line = it.line;
                    }
                    order_by_strides(&mut heads, part);
                    let then = part.to_vec();
                    let guarded = match mask.clone() {
                        Some(condition) => {
                            vec![Statement::If { condition, then, otherwise: Vec::new() }]
                        }
                        None => then,
                    };
                    self.emit_nest(heads, guarded, last_line);
                }
            }
            Kind::Associate(earlier) => {
                self.scope().aliases.truncate(earlier);
                body.into_iter().for_each(|statement| self.emit(statement));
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

    pub(super) fn emit_nest(&mut self, heads: Vec<Loop>, body: Vec<Statement>, last_line: u32) {
        let nested = heads.into_iter().rev().fold(body, |body, head| {
            vec![Statement::Loop(Loop { body, last_line, ..head }.into())]
        });
        nested.into_iter().for_each(|statement| self.emit(statement));
    }

    pub(super) fn is_within_where(&self) -> bool {
        let is_where = |open: &Open| matches!(&open.kind, Kind::Other(Statement::Other { what, .. }) if what.contains("where"));
        self.open.iter().any(is_where)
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

    /// Each `else if` nests in the last. Far down a chain this ends the last, so that they stand side by side.
    fn cut_long_chain(&mut self) -> bool {
        let is_long = self.open.len() >= MAX_NESTING / 8;
        let Some(Open { kind: Kind::If { is_chained, .. }, .. }) = self.open.last_mut() else {
            return false;
        };
        let cuts = is_long && std::mem::take(is_chained);
        if cuts {
            self.end_construct(self.line);
        }
        cuts
    }

    /// An executable statement as it was typed, with its aliases.
    pub(super) fn action(&mut self, words: &[String]) {
        let (first, rest) = words.split_first().map_or(("", words), |(it, rest)| (it, rest));
        match (first, parenthesised(rest)) {
            ("associate", Some((list, []))) => {
                let earlier = self.scope().aliases.len();
                self.begin(Kind::Associate(earlier));
                for pair in split(list, ",") {
                    if let [[name], target] = split(pair, "=>")[..] {
                        self.associate(name, target);
                    }
                }
            }
            ("if", Some((test, action))) if action.contains(&"=>".to_owned()) => {
                let condition = self.expression(&self.resolved(test, 0));
                self.emit(Statement::If { condition, then: Vec::new(), otherwise: Vec::new() });
                self.pointer_assignment(action);
            }
            _ if self.pointer_assignment(words).is_some() => {}
            ("allocate" | "nullify", Some((list, []))) => {
                split(list, ",")
                    .into_iter()
                    .flat_map(|it| it.first())
                    .for_each(|it| self.dissociate(it));
                self.executable(words);
            }
            _ => self.executable(&self.resolved(words, 0)),
        }
    }

    pub(super) fn executable(&mut self, words: &[String]) {
        if let Some((target, value)) = assignment(words) {
            return self.assign(target, value, None);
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
                let test = if is_chained { test.to_vec() } else { self.reduced(test) };
                let mut condition = self.expression(&test);
                if is_chained && self.cut_long_chain() {
                    condition = self.node(Form::Other("a long chain of else if".into()));
                } else if is_chained {
                    self.otherwise();
                }
                self.begin(Kind::If { condition, then: None, is_chained });
                if action.first().is_none_or(|word| word != "then" && !self.is_too_deep) {
                    self.executable(action);
                    self.end_construct(self.line);
                }
            }
            ("else", _) if rest.first().is_none_or(|word| word != "where") => self.otherwise(),
            ("forall", Some((list, action))) => {
                self.concurrent(list, None, true);
                if !action.is_empty() && !self.is_too_deep {
                    self.executable(action);
                    self.end_construct(self.last_line);
                }
            }
            ("where", Some((mask, action))) if !action.is_empty() => match assignment(action) {
                Some((target, value)) => self.assign(target, value, Some(mask)),
                None => self.emit(self.other("the statement `where`")),
            },
            ("select" | "selectcase" | "where", _) => {
                self.begin(Kind::Other(self.other(&format!("a {first} construct"))));
            }
            ("block", None) => self.begin(Kind::Other(Statement::Block(Vec::new()))),
            ("allocate", Some((list, _))) => {
                self.allocation(list).into_iter().for_each(|statement| self.emit(statement))
            }
            ("continue" | "case" | "else" | "elsewhere", _) => {}
            ("return", _) => self.emit(Statement::Return { value: None, line: self.line }),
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
        match words
            .split_first()
            .and_then(|(first, rest)| Some((first.as_str(), parenthesised(rest)?.0)))
        {
            Some(("concurrent", list)) => self.concurrent(list, label, false),
            other => {
                let test = other.filter(|it| it.0 == "while").map(|it| self.expression(it.1));
                let head = Loop { condition: test, ..self.head(words, ",") };
                self.begin(Kind::Do { heads: vec![head], mask: None, label });
            }
        }
    }

    /// Begins the loops of `i = 1:n, j = 1:m, mask`.
    fn concurrent(&mut self, list: &[String], label: Option<u32>, is_implied: bool) {
        let mut ranges = split(split(list, "::").pop().unwrap_or(list), ",");
        let mask = ranges.pop_if(|it| split(it, "=").len() == 1).map(|it| self.expression(it));
        self.directives = self.take_directives(is_implied);
        let heads = ranges
            .into_iter()
            .take(16)
            .rev()
            .map(|range| Loop { is_implied, ..self.head(range, ":") });
        let heads = heads.collect();
        self.begin(Kind::Do { heads, mask, label });
    }

    /// From `i = first, last, step`. Anything else is a loop that does not count.
    pub(super) fn head(&mut self, words: &[String], separator: &str) -> Loop {
        let (line, pragmas) = (self.line, self.take_directives(false));
        let mut head = Loop { pragmas, line, last_line: line, ..Loop::default() };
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
