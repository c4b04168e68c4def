//! Scalarises array assignments and reduction intrinsics such as `sum` into explicit loops.

use super::lines::{parenthesised, split};
use super::reader::Reader;
use super::sections::{Designator, Tokens, counter, from_template};
use crate::Scalar;
use crate::syntax::{Expr, ExprKind, Loop, MAX_NESTING, Statement, Type};

/// The intrinsics that take whole arrays. Each supported one has the template that accumulates an
/// element.
const WHOLE_ARRAY_INTRINSICS: [(&str, Option<&str>); 15] = [
    ("sum", Some("$ + $")),
    ("product", Some("$ * $")),
    ("maxval", Some("max ( $ , $ )")),
    ("minval", Some("min ( $ , $ )")),
    ("dot_product", Some("$ + conjg $ * $")),
    ("norm2", None),
    ("maxloc", None),
    ("minloc", None),
    ("findloc", None),
    ("count", None),
    ("any", None),
    ("all", None),
    ("matmul", None),
    ("pack", None),
    ("iany", None),
];

impl Reader {
    /// Emits an assignment, with loops if the target is an array. `mask` comes from a `where`
    /// statement.
    pub(super) fn assign(&mut self, target: &[String], value: &[String], mask: Option<&[String]>) {
        if target.len() == 1 && self.type_of(&target[0]).is_none() {
            self.entry(&target[0]);
        }
        let is_listed = value.first().is_some_and(|it| it == "[")
            || value.starts_with(&from_template("( /", &[]));
        let mut arrays = Vec::new();
        let element = self.elementwise(target, &mut arrays, 0);
        if arrays.is_empty() || is_listed {
            let value = if is_listed { value.to_vec() } else { self.expand_reductions(value) };
            return self.emit(self.assignment_of(target, &value));
        }
        let is_unshaped = arrays[0].is_whole && !self.has_shape(target);
        let value = self.expand_reductions(value);
        let value = self.elementwise(&value, &mut arrays, 0);
        let mut statement = self.assignment_of(&element, &value);
        if let Some(mask) = mask {
            let condition = self.expression(&self.elementwise(mask, &mut arrays, 0));
            statement = Statement::If { condition, then: vec![statement], otherwise: Vec::new() };
        }
        if self.is_within_where() {
            statement = self.other("a where construct");
        }
        // All the arrays conform, so an operand can supply the shape if the target's is not
        // declared.
        let is_shaped = |it: &&Designator| !it.is_whole || self.has_shape(&it.name());
        let shaping = arrays.iter().find(is_shaped).filter(|_| is_unshaped).unwrap_or(&arrays[0]);
        let lengths = shaping.ranges().map(|it| it.length()).collect();
        self.emit_loops(lengths, statement);
    }

    fn assignment_of(&self, target: &[String], value: &[String]) -> Statement {
        Statement::Evaluate(Expr::assign(self.expression(target), None, self.expression(value)))
    }

    fn emit_loops(&mut self, lengths: Vec<Tokens>, statement: Statement) {
        let pragmas = self.take_directives(true);
        let mut headers = Vec::new();
        for (dimension, length) in lengths.into_iter().enumerate().take(15).rev() {
            self.entry(&counter(dimension)).of_type = Type::Scalar(Scalar::INT);
            let range = [vec![counter(dimension)], from_template("= 1 , $", &[&length])].concat();
            headers.push(Loop { is_implied: true, ..self.header(&range, ",") });
        }
        if let Some(outermost) = headers.first_mut() {
            outermost.pragmas = pragmas;
        }
        self.emit_nest(headers, vec![statement], self.last_line);
    }

    /// The type of an expression, as far as its variables and conversions determine it.
    fn result_type(&self, mut tokens: &[String], depth: usize) -> Option<Scalar> {
        let mut types = Vec::new();
        while let Some((token, after)) = tokens.split_first().filter(|_| depth < MAX_NESTING / 8) {
            if let Some((found, rest)) = self.designator_at(tokens) {
                if let Some(Type::Scalar(scalar)) = found.element {
                    types.push(scalar);
                }
                tokens = rest;
                continue;
            }
            let call = parenthesised(after).filter(|_| token.starts_with(char::is_alphabetic));
            let Some((within, rest)) = call else {
                tokens = after;
                continue;
            };
            let operands = self.result_type(within, depth + 1);
            types.extend(
                match (token.as_str(), self.call(token, &split(within, ","), MAX_NESTING).form) {
                    (_, ExprKind::Cast(Type::Scalar(scalar), _)) => Some(scalar),
                    ("abs" | "cabs" | "cdabs" | "aimag" | "dimag" | "imag", _) => {
                        operands.map(Scalar::part)
                    }
                    ("real" | "dreal", _) => operands.map(|it| it.part().common(Scalar::Real(4))),
                    _ => operands,
                },
            );
            tokens = rest;
        }
        types.into_iter().reduce(Scalar::common)
    }

    /// Emits a loop for each reduction intrinsic, and replaces the call by its result variable.
    pub(super) fn expand_reductions(&mut self, mut tokens: &[String]) -> Tokens {
        let mut done = Tokens::new();
        while let Some(token) = tokens.split_off_first() {
            let known = WHOLE_ARRAY_INTRINSICS.iter().find(|(name, _)| name == token);
            let is_variable = done.last().is_some_and(|it| it == "%")
                || matches!(self.type_of(token), Some(Type::Array { .. }));
            let Some(((name, combiner), (within, after))) =
                known.filter(|_| !is_variable).zip(parenthesised(tokens))
            else {
                done.push(token.clone());
                continue;
            };
            let mut arrays = Vec::new();
            let element = self.elementwise(within, &mut arrays, 0);
            let Some(first) = arrays.first() else {
                done.push(token.clone());
                continue;
            };
            let result = [format!("{name} {}", self.scope().declared.len())];
            let operands = [vec![&result[..]], split(&element, ",")].concat();
            let combiner = combiner.filter(|it| it.matches('$').count() == operands.len());
            let (Some(combiner), Some(of_type)) = (combiner, first.element.clone()) else {
                let what = format!(
                    "the intrinsic {name}{}",
                    if known.is_some_and(|(_, pattern)| pattern.is_some()) {
                        " in this form"
                    } else {
                        ""
                    }
                );
                let limit = Some(self.node(ExprKind::Other(what.into())));
                self.entry(&counter(0)).of_type = Type::Scalar(Scalar::INT);
                let header =
                    self.header(&[vec![counter(0)], from_template("= 1 , 1", &[])].concat(), ",");
                self.emit_nest(vec![Loop { limit, ..header }], Vec::new(), self.last_line);
                done.push(token.clone());
                continue;
            };
            self.entry(&result[0]).of_type =
                self.result_type(within, 0).map_or(of_type, Type::Scalar);
            self.emit(self.assignment_of(&result, &from_template("0", &[])));
            let statement = self.assignment_of(&result, &from_template(combiner, &operands));
            self.emit_loops(first.ranges().map(|it| it.length()).collect(), statement);
            done.extend(result);
            tokens = after;
        }
        done
    }
}
