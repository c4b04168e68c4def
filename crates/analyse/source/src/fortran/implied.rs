//! The loops that assignments to arrays, and intrinsics such as `sum`, imply.

use super::Reader;
use super::lines::{parenthesised, split};
use super::sections::{Designator, Words, counter, spelt};
use crate::Scalar;
use crate::syntax::{Expr, Form, Loop, MAX_NESTING, Statement, Type};

/// How each joins an element to its result, where that can be modelled.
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
    /// `mask` is that of a `where`.
    pub(super) fn assign(&mut self, target: &[String], value: &[String], mask: Option<&[String]>) {
        if target.len() == 1 && self.type_of(&target[0]).is_none() {
            self.entry(&target[0]);
        }
        let is_listed =
            value.first().is_some_and(|it| it == "[") || value.starts_with(&spelt("( /", &[]));
        let mut arrays = Vec::new();
        let element = self.elementwise(target, &mut arrays, 0);
        if arrays.is_empty() || is_listed {
            let value = if is_listed { value.to_vec() } else { self.reduced(value) };
            return self.emit(self.assignment_of(target, &value));
        }
        let is_unshaped = arrays[0].is_whole && !self.has_shape(target);
        let value = self.reduced(value);
        let value = self.elementwise(&value, &mut arrays, 0);
        let mut statement = self.assignment_of(&element, &value);
        if let Some(mask) = mask {
            let condition = self.expression(&self.elementwise(mask, &mut arrays, 0));
            statement = Statement::If { condition, then: vec![statement], otherwise: Vec::new() };
        }
        if self.is_within_where() {
            statement = self.other("a where construct");
        }
        // All have one shape, which another than the target may give.
        let is_shaped = |it: &&Designator| !it.is_whole || self.has_shape(&it.name());
        let shaping = arrays.iter().find(is_shaped).filter(|_| is_unshaped).unwrap_or(&arrays[0]);
        let lengths = shaping.ranges().map(|it| it.length()).collect();
        self.emit_loops(lengths, statement);
    }

    fn assignment_of(&self, target: &[String], value: &[String]) -> Statement {
        Statement::Evaluate(Expr::assign(self.expression(target), None, self.expression(value)))
    }

    fn emit_loops(&mut self, lengths: Vec<Words>, statement: Statement) {
        let pragmas = self.take_directives(true);
        let mut heads = Vec::new();
        for (dimension, length) in lengths.into_iter().enumerate().take(15).rev() {
            self.entry(&counter(dimension)).of_type = Type::Scalar(Scalar::INT);
            let range = [vec![counter(dimension)], spelt("= 1 , $", &[&length])].concat();
            heads.push(Loop { is_implied: true, ..self.head(&range, ",") });
        }
        if let Some(outermost) = heads.first_mut() {
            outermost.pragmas = pragmas;
        }
        self.emit_nest(heads, vec![statement], self.last_line);
    }

    /// The type of an expression, as far as its variables and conversions tell it.
    fn widest(&self, mut words: &[String], depth: usize) -> Option<Scalar> {
        let mut types = Vec::new();
        while let Some((word, after)) = words.split_first().filter(|_| depth < MAX_NESTING / 8) {
            if let Some((found, rest)) = self.designator_at(words) {
                if let Some(Type::Scalar(scalar)) = found.element {
                    types.push(scalar);
                }
                words = rest;
                continue;
            }
            let call = parenthesised(after).filter(|_| word.starts_with(char::is_alphabetic));
            let Some((within, rest)) = call else {
                words = after;
                continue;
            };
            let operands = self.widest(within, depth + 1);
            types.extend(
                match (word.as_str(), self.call(word, &split(within, ","), MAX_NESTING).form) {
                    (_, Form::Cast(Type::Scalar(scalar), _)) => Some(scalar),
                    ("abs" | "cabs" | "cdabs" | "aimag" | "dimag" | "imag", _) => {
                        operands.map(Scalar::part)
                    }
                    ("real" | "dreal", _) => operands.map(|it| it.part().common(Scalar::Real(4))),
                    _ => operands,
                },
            );
            words = rest;
        }
        types.into_iter().reduce(Scalar::common)
    }

    /// Emits a loop for each `sum` and the like, and puts its result in its place.
    pub(super) fn reduced(&mut self, mut words: &[String]) -> Words {
        let mut done = Words::new();
        while let Some(word) = words.split_off_first() {
            let known = WHOLE_ARRAY_INTRINSICS.iter().find(|it| it.0 == word);
            let is_variable = done.last().is_some_and(|it| it == "%")
                || matches!(self.type_of(word), Some(Type::Array { .. }));
            let Some(((name, joining), (within, after))) =
                known.filter(|_| !is_variable).zip(parenthesised(words))
            else {
                done.push(word.clone());
                continue;
            };
            let mut arrays = Vec::new();
            let element = self.elementwise(within, &mut arrays, 0);
            let Some(first) = arrays.first() else {
                done.push(word.clone());
                continue;
            };
            let result = [format!("{name} {}", self.scope().declared.len())];
            let operands = [vec![&result[..]], split(&element, ",")].concat();
            let joining = joining.filter(|it| it.matches('$').count() == operands.len());
            let (Some(joining), Some(of_type)) = (joining, first.element.clone()) else {
                let what = format!(
                    "the intrinsic {name}{}",
                    if known.is_some_and(|it| it.1.is_some()) { " in this form" } else { "" }
                );
                let limit = Some(self.node(Form::Other(what.into())));
                self.entry(&counter(0)).of_type = Type::Scalar(Scalar::INT);
                let head = self.head(&[vec![counter(0)], spelt("= 1 , 1", &[])].concat(), ",");
                self.emit_nest(vec![Loop { limit, ..head }], Vec::new(), self.last_line);
                done.push(word.clone());
                continue;
            };
            self.entry(&result[0]).of_type = self.widest(within, 0).map_or(of_type, Type::Scalar);
            self.emit(self.assignment_of(&result, &spelt("0", &[])));
            let statement = self.assignment_of(&result, &spelt(joining, &operands));
            self.emit_loops(first.ranges().map(|it| it.length()).collect(), statement);
            done.extend(result);
            words = after;
        }
        done
    }
}
