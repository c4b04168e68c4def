//! Parses Fortran's executable statements.

use super::lines::{LexedStatement, parenthesised, split};
use super::reader::{ConstructKind, OpenConstruct, Reader};
use crate::Operator;
use crate::syntax::{self, Expr, ExprKind, Loop, MAX_NESTING, Statement};

/// Splits an assignment into its target and its value. Returns `None` for other statements.
pub fn assignment(tokens: &[String]) -> Option<(&[String], &[String])> {
    let [target, value] = split(tokens, "=")[..] else { return None };
    let mut rest = target.get(1..)?;
    while !rest.is_empty() {
        rest = if rest[0] == "%" {
            rest.get(2..)?
        } else {
            parenthesised(rest).map(|(_, after)| after)?
        };
    }
    (split(value, ",").len() == 1).then_some((target, value))
}

/// Orders concurrent loops, whose order the standard leaves open. Optimising compilers make the
/// loop over the first subscripts the innermost.
fn order_by_strides(headers: &mut [Loop], body: &[Statement]) {
    let contiguity = |header: &Loop| {
        let (variable, mut sum) = (header.advance.first().and_then(Expr::changed_name), 0);
        syntax::visit_expressions(body, &mut |expr| {
            let ExprKind::Index(array, subscript) = &expr.form else { return };
            let mut later = 0;
            array.visit(&mut |it| later += usize::from(matches!(it.form, ExprKind::Index(..))));
            subscript.visit(&mut |it| sum += if it.name() == variable { later } else { 0 });
        });
        sum
    };
    if let [first, _, ..] = headers {
        let pragmas = std::mem::take(&mut first.pragmas);
        headers.sort_by_cached_key(contiguity);
        headers[0].pragmas = pragmas;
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

    fn begin(&mut self, kind: ConstructKind) {
        self.is_too_deep |= self.open.len() >= MAX_NESTING / 4;
        if !self.is_too_deep {
            self.open.push(OpenConstruct { kind, body: Vec::new() });
        }
    }

    pub(super) fn end_construct(&mut self, last_line: u32) {
        let Some(OpenConstruct { kind, body }) = self.open.pop() else { return };
        match kind {
            ConstructKind::Do { headers, mask, .. } => {
                // A `forall` finishes each statement before it starts the next.
                let is_forall = headers.first().is_some_and(|it| it.is_implied);
                for part in body
                    .chunks(if is_forall { 1 } else { usize::MAX })
                    .chain(body.is_empty().then_some(&[][..]))
                {
                    let (mut headers, mut last_line) = (headers.clone(), last_line);
                    if let ([Statement::Evaluate(it)], true) = (part, is_forall && body.len() > 1) {
                        headers.iter_mut().for_each(|header| header.line = it.line);
                        last_line = it.line;
                    }
                    order_by_strides(&mut headers, part);
                    let then = part.to_vec();
                    let guarded = match mask.clone() {
                        Some(condition) => {
                            vec![Statement::If { condition, then, otherwise: Vec::new() }]
                        }
                        None => then,
                    };
                    self.emit_nest(headers, guarded, last_line);
                }
            }
            ConstructKind::Associate(earlier) => {
                self.scope().aliases.truncate(earlier);
                body.into_iter().for_each(|statement| self.emit(statement));
            }
            ConstructKind::If { condition, then, is_chained } => {
                let (then, otherwise) = match then {
                    Some(then) => (then, body),
                    None => (body, Vec::new()),
                };
                self.emit(Statement::If { condition, then, otherwise });
                if is_chained {
                    self.end_construct(last_line);
                }
            }
            ConstructKind::Other(Statement::Other { what, line, .. }) => {
                self.emit(Statement::Other { what, line, within: body })
            }
            ConstructKind::Other(_) => body.into_iter().for_each(|statement| self.emit(statement)),
        }
    }

    pub(super) fn emit_nest(&mut self, headers: Vec<Loop>, body: Vec<Statement>, last_line: u32) {
        let nested = headers.into_iter().rev().fold(body, |body, header| {
            vec![Statement::Loop(Loop { body, last_line, ..header }.into())]
        });
        nested.into_iter().for_each(|statement| self.emit(statement));
    }

    pub(super) fn is_within_where(&self) -> bool {
        let is_where = |open: &OpenConstruct| matches!(&open.kind, ConstructKind::Other(Statement::Other { what, .. }) if what.contains("where"));
        self.open.iter().any(is_where)
    }

    /// Ends the `do` loops that terminate at this statement's label. Several may share one label.
    pub(super) fn end_labelled(&mut self, lexed: &LexedStatement) {
        while matches!(self.open.last(), Some(OpenConstruct { kind: ConstructKind::Do { label: Some(label), .. }, .. }) if Some(*label) == lexed.label)
        {
            self.end_construct(lexed.last_line);
        }
    }

    fn otherwise(&mut self) {
        if let Some(OpenConstruct { kind: ConstructKind::If { then, .. }, body }) =
            self.open.last_mut()
        {
            *then = Some(std::mem::take(body));
        }
    }

    /// Limits the nesting of `else if` chains. Deep in a chain, it ends the previous branch, so
    /// that the next becomes its sibling.
    fn cut_long_chain(&mut self) -> bool {
        let is_long = self.open.len() >= MAX_NESTING / 8;
        let Some(OpenConstruct { kind: ConstructKind::If { is_chained, .. }, .. }) =
            self.open.last_mut()
        else {
            return false;
        };
        let cuts = is_long && std::mem::take(is_chained);
        if cuts {
            self.end_construct(self.line);
        }
        cuts
    }

    /// Parses an executable statement whose aliases have not been resolved yet.
    pub(super) fn action(&mut self, tokens: &[String]) {
        let (first, rest) = tokens.split_first().map_or(("", tokens), |(it, rest)| (it, rest));
        match (first, parenthesised(rest)) {
            ("associate", Some((list, []))) => {
                let earlier = self.scope().aliases.len();
                self.begin(ConstructKind::Associate(earlier));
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
            _ if self.pointer_assignment(tokens).is_some() => {}
            ("allocate" | "nullify", Some((list, []))) => {
                split(list, ",")
                    .into_iter()
                    .flat_map(|it| it.first())
                    .for_each(|it| self.dissociate(it));
                self.executable(tokens);
            }
            _ => self.executable(&self.resolved(tokens, 0)),
        }
    }

    pub(super) fn executable(&mut self, tokens: &[String]) {
        if let Some((target, value)) = assignment(tokens) {
            return self.assign(target, value, None);
        }
        let Some((first, rest)) = tokens.split_first() else { return };
        let (first, rest) = match (first.as_str(), rest) {
            ("else", [next, rest @ ..]) if next == "if" => ("elseif", rest),
            other => other,
        };
        match (first, parenthesised(rest)) {
            ("do", _) => self.do_loop(rest),
            ("if" | "elseif", Some((test, action))) => {
                let is_chained = first == "elseif";
                let test = if is_chained { test.to_vec() } else { self.expand_reductions(test) };
                let mut condition = self.expression(&test);
                if is_chained && self.cut_long_chain() {
                    condition = self.node(ExprKind::Other("a long chain of else if".into()));
                } else if is_chained {
                    self.otherwise();
                }
                self.begin(ConstructKind::If { condition, then: None, is_chained });
                if action.first().is_none_or(|token| token != "then" && !self.is_too_deep) {
                    self.executable(action);
                    self.end_construct(self.line);
                }
            }
            ("else", _) if rest.first().is_none_or(|token| token != "where") => self.otherwise(),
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
                self.begin(ConstructKind::Other(self.other(&format!("a {first} construct"))));
            }
            ("block", None) => self.begin(ConstructKind::Other(Statement::Block(Vec::new()))),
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
                        self.node(ExprKind::Other("a read statement".into())),
                    )));
                }
                self.emit(self.other("a read statement"));
            }
            _ => self.emit(self.other(&format!("the statement `{first}`"))),
        }
    }

    fn expression_or_call(&self, tokens: &[String]) -> Expr {
        let arguments = tokens
            .get(1..)
            .and_then(parenthesised)
            .map_or(Vec::new(), |(within, _)| split(within, ","));
        // Keyword arguments may be in any order, so only the positional ones are used.
        let in_order = arguments.into_iter().take_while(|part| split(part, "=").len() == 1);
        self.node(ExprKind::Call(
            tokens.first().map_or("", String::as_str).into(),
            in_order.map(|part| self.expression(part)).collect(),
        ))
    }

    fn do_loop(&mut self, tokens: &[String]) {
        let label = tokens.first().and_then(|token| token.parse().ok());
        let tokens = &tokens[usize::from(label.is_some())..];
        let tokens = tokens.strip_prefix(&[",".to_owned()]).unwrap_or(tokens);
        match tokens.split_first().and_then(|(first, rest)| {
            parenthesised(rest).map(|(within, _)| (first.as_str(), within))
        }) {
            Some(("concurrent", list)) => self.concurrent(list, label, false),
            other => {
                let test = other
                    .filter(|&(keyword, _)| keyword == "while")
                    .map(|(_, test)| self.expression(test));
                let header = Loop { condition: test, ..self.header(tokens, ",") };
                self.begin(ConstructKind::Do { headers: vec![header], mask: None, label });
            }
        }
    }

    /// Begins the loops of a concurrent header such as `i = 1:n, j = 1:m, mask`.
    fn concurrent(&mut self, list: &[String], label: Option<u32>, is_implied: bool) {
        let mut ranges = split(split(list, "::").pop().unwrap_or(list), ",");
        let mask = ranges.pop_if(|it| split(it, "=").len() == 1).map(|it| self.expression(it));
        self.directives = self.take_directives(is_implied);
        let headers = ranges
            .into_iter()
            .take(16)
            .rev()
            .map(|range| Loop { is_implied, ..self.header(range, ":") });
        let headers = headers.collect();
        self.begin(ConstructKind::Do { headers, mask, label });
    }

    /// Parses `i = first, last, step`. Anything else gives a loop with an unknown trip count.
    pub(super) fn header(&mut self, tokens: &[String], separator: &str) -> Loop {
        let (line, pragmas) = (self.line, self.take_directives(false));
        let mut header = Loop { pragmas, line, last_line: line, ..Loop::default() };
        if let [variable @ [name], bounds] = split(tokens, "=")[..]
            && let [first, last, step @ ..] = &split(bounds, separator)[..]
        {
            if self.type_of(name).is_none() {
                self.entry(name);
            }
            let step =
                step.first().map_or(self.node(ExprKind::Integer(1)), |step| self.expression(step));
            header.start.push(Statement::Evaluate(Expr::assign(
                self.expression(variable),
                None,
                self.expression(first),
            )));
            header.limit = Some(self.expression(last));
            header.advance.push(Expr::assign(self.expression(variable), Some(Operator::Add), step));
        }
        header
    }
}
