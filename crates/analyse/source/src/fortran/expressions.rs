//! Parses Fortran expressions. A subscript list becomes C subscripts in reverse order.

use super::declarations::element;
use super::lines::{parenthesised, split};
use super::reader::Reader;
use super::sections::{Triplet, from_template};
use crate::constant::Constant;
use crate::syntax::{Expr, ExprKind, MAX_NESTING, Type};
use crate::{Operator, Scalar};

const SECTION: &str = "an array section outside an array assignment";

/// This limit is needed because a shape that uses `size` of other arrays can double with each
/// declaration.
const MAX_EXTENT_NODES: usize = 500;

/// A binary operator and its precedence. `**` has no [`Operator`], because it becomes a call to
/// `pow`.
fn operator(token: &str) -> Option<(Option<Operator>, u8)> {
    let (in_c, precedence) = match token {
        ".eqv." => ("==", 1),
        ".neqv." => ("!=", 1),
        ".or." => ("||", 2),
        ".and." => ("&&", 3),
        ".eq." | "==" => ("==", 5),
        ".ne." | "/=" => ("!=", 5),
        ".lt." | "<" => ("<", 5),
        ".le." | "<=" => ("<=", 5),
        ".gt." | ">" => (">", 5),
        ".ge." | ">=" => (">=", 5),
        "+" | "-" => (token, 6),
        "*" | "/" => (token, 7),
        "**" => (token, 8),
        _ => return None,
    };
    Some((Operator::from_c(in_c), precedence))
}

impl Reader {
    pub(super) fn expression(&self, tokens: &[String]) -> Expr {
        self.complete_expression(tokens, 0)
    }

    pub(super) fn node(&self, form: ExprKind) -> Expr {
        Expr::new(form, self.line)
    }

    fn complete_expression(&self, mut tokens: &[String], depth: usize) -> Expr {
        if split(tokens, ":").len() > 1 {
            return self.node(ExprKind::Other(SECTION.into()));
        }
        let read = self.operation(&mut tokens, 0, depth).filter(|_| tokens.is_empty());
        read.unwrap_or_else(|| {
            self.node(ExprKind::Other(
                "an expression that cannot be parsed or is nested too deeply".into(),
            ))
        })
    }

    fn operation(&self, rest: &mut &[String], above: u8, mut depth: usize) -> Option<Expr> {
        let mut left = self.operand(rest, depth + 1)?;
        while let Some((operator, precedence)) = rest
            .first()
            .and_then(|token| operator(token))
            .filter(|&(_, precedence)| precedence > above)
        {
            (*rest, depth) = (&rest[1..], depth + 1);
            left = match operator {
                Some(operator) => {
                    Expr::binary(operator, left, self.operation(rest, precedence, depth)?)
                }
                None => self.node(ExprKind::Call(
                    "pow".into(),
                    vec![left, self.operation(rest, precedence - 1, depth)?],
                )),
            };
        }
        Some(left)
    }

    fn operand(&self, rest: &mut &[String], depth: usize) -> Option<Expr> {
        if let Some((within, after)) = parenthesised(rest).filter(|_| depth < MAX_NESTING) {
            *rest = after;
            let part = |tokens| self.complete_expression(tokens, depth);
            return Some(match split(within, ",")[..] {
                [real, imaginary] => self.node(ExprKind::complex(part(real), part(imaginary))),
                _ => part(within),
            });
        }
        let token = rest.split_off_first().filter(|_| depth < MAX_NESTING)?;
        Some(self.node(match token.as_str() {
            "+" => return self.operation(rest, 6, depth),
            "-" => ExprKind::Negate(self.operation(rest, 6, depth)?.into()),
            ".not." => ExprKind::Binary(
                Operator::Equal,
                self.operation(rest, 4, depth)?.into(),
                self.node(ExprKind::Integer(0)).into(),
            ),
            ".true." => ExprKind::Integer(1),
            ".false." => ExprKind::Integer(0),
            "b" | "o" | "z" if rest.first().is_some_and(|it| it.starts_with(['\'', '"'])) => {
                Self::bit_literal(token, rest.split_off_first()?)?
            }
            _ if token.starts_with(char::is_alphabetic) => {
                return self.designator(token, rest, depth);
            }
            _ => self.literal(token)?,
        }))
    }

    /// The nearest supported real type, for a literal or a conversion of this kind.
    fn real(&self, kind: u8) -> Scalar {
        Scalar::Real(if self.dialect.promote(kind) <= 4 { 4 } else { 8 })
    }

    /// The integer type of this kind, or of the default kind.
    fn integer(&self, kind: Option<&[String]>) -> Scalar {
        match kind.map_or(Some(self.dialect.integer), |kind| self.kind(kind)) {
            Some(bytes @ (1 | 2 | 4)) => Scalar::Integer(bytes),
            _ => Scalar::LONG,
        }
    }

    fn literal(&self, token: &str) -> Option<ExprKind> {
        let (digits, kind) = token
            .split_once('_')
            .map_or((token, None), |(digits, kind)| (digits, Some([kind.to_owned()])));
        if let Ok(bits) = digits.parse() {
            let constant = Constant { bits, scalar: self.integer(kind.as_ref().map(|it| &it[..])) };
            // Some compilers widen a literal that is too large for its kind.
            let fits = Constant::wrapped(bits.into(), constant.scalar) == constant;
            return Some(if fits {
                ExprKind::constant(constant, self.line)
            } else {
                ExprKind::Integer(bits)
            });
        }
        let usual = if digits.contains('d') { self.dialect.double } else { self.dialect.real };
        let value = digits.replace('d', "e").parse().ok()?;
        Some(match kind.map(|kind| (self.kind(&kind), kind)) {
            Some((None, [name])) => ExprKind::Other(
                format!("a literal of a kind from another file: -D {name}=8 would give its size in bytes")
                    .into(),
            ),
            Some((Some(bytes), _)) => ExprKind::Real(value, self.real(bytes)),
            None => ExprKind::Real(value, self.real(usual)),
        })
    }

    /// Parses a BOZ literal such as the `z'ff'` in `iand(i, z'ff')`, which is an unsigned bit
    /// pattern.
    fn bit_literal(letter: &str, quoted: &str) -> Option<ExprKind> {
        let radix = match letter {
            "b" => 2,
            "o" => 8,
            "z" => 16,
            _ => return None,
        };
        let digits = quoted.strip_prefix(['\'', '"'])?.trim_end_matches(['\'', '"']);
        Some(ExprKind::Integer(u64::from_str_radix(digits, radix).ok()?.cast_signed()))
    }

    /// Parses `cmplx(x, y, kind)`, where only `x` is required. `usual` is the default kind.
    fn to_complex(&self, parts: &[&[String]], usual: u8, depth: usize) -> ExprKind {
        let is_kind = |&(at, part): &(usize, &&[String])| {
            at == 2 || part.starts_with(&from_template("kind =", &[]))
        };
        let (kinds, values): (Vec<_>, Vec<_>) = parts.iter().enumerate().partition(is_kind);
        let part = self.real(kinds.first().map_or(usual, |(_, kind)| self.kind(kind).unwrap_or(8)));
        let mut values = values.into_iter().map(|(_, value)| self.argument(value, depth));
        let value = match (values.next(), values.next()) {
            (Some(real), Some(imaginary)) => {
                let real = self.node(ExprKind::Cast(Type::Scalar(part), real.into()));
                self.node(ExprKind::complex(real, imaginary))
            }
            (whole, _) => whole.unwrap_or(self.node(ExprKind::Integer(0))),
        };
        ExprKind::Cast(Type::Scalar(Scalar::Complex(part.bytes())), value.into())
    }

    /// Parses an actual argument, ignoring its keyword.
    fn argument(&self, tokens: &[String], depth: usize) -> Expr {
        self.complete_expression(split(tokens, "=").last().copied().unwrap_or_default(), depth)
    }

    /// Parses a designator such as `grid%cells(i, j)%mass`, or a function call.
    fn designator(&self, name: &str, rest: &mut &[String], mut depth: usize) -> Option<Expr> {
        let mut expr = self.node(ExprKind::Name(name.into()));
        let mut is_array = matches!(self.type_of(name), Some(Type::Array { .. }));
        loop {
            if let Some((within, after)) = parenthesised(rest) {
                let parts = split(within, ",");
                (*rest, depth) = (after, depth + parts.len().min(8));
                expr = match is_array {
                    true if parts.len() > 15 => return None,
                    true => parts.iter().rev().fold(expr, |array, part| {
                        self.node(ExprKind::Index(
                            array.into(),
                            self.complete_expression(part, depth).into(),
                        ))
                    }),
                    false => self.call(name, &parts, depth),
                };
            }
            let [symbol, member, after @ ..] = *rest else { return Some(expr) };
            if symbol != "%" {
                return Some(expr);
            }
            if let Some(Type::Scalar(Scalar::Complex(_))) =
                expr.name().and_then(|it| self.type_of(it))
            {
                *rest = after;
                return Some(self.node(ExprKind::complex_part(expr, member)));
            }
            (*rest, is_array, depth) = (after, true, depth + 1);
            expr = Some(self.node(ExprKind::Member(expr.into(), member.as_str().into())))
                .filter(|_| depth < MAX_NESTING)?;
        }
    }

    pub(super) fn call(&self, name: &str, parts: &[&[String]], depth: usize) -> Expr {
        let value = |part: &[String]| self.argument(part, depth);
        let cast = |scalar, part| ExprKind::Cast(Type::Scalar(scalar), value(part).into());
        let binary = |operator, left: &[String], right: &[String]| {
            ExprKind::Binary(operator, value(left).into(), value(right).into())
        };
        self.node(match (name, parts) {
            ("dble" | "dfloat", [part]) => cast(self.real(self.dialect.double), part),
            ("real", [part]) => ExprKind::Call("real".into(), vec![value(part)]),
            ("float" | "sngl", [part]) => cast(self.real(self.dialect.real), part),
            ("cmplx", _) => self.to_complex(parts, self.dialect.real, depth),
            ("dcmplx", _) => self.to_complex(parts, self.dialect.double, depth),
            ("real", [part, kind]) => cast(self.real(self.kind(kind).unwrap_or(8)), part),
            ("int", [part, kind @ ..]) => cast(self.integer(kind.first().copied()), part),
            ("mod", [left, right]) => binary(Operator::Remainder, left, right),
            ("iand", [left, right]) => binary(Operator::BitAnd, left, right),
            ("ior", [left, right]) => binary(Operator::BitOr, left, right),
            ("ieor", [left, right]) => binary(Operator::BitXor, left, right),
            ("not", [part]) => binary(Operator::BitXor, part, &from_template("- 1", &[])),
            ("shifta", [left, right]) => binary(Operator::ShiftRight, left, right),
            ("merge", [then, otherwise, condition]) => {
                ExprKind::Select([value(condition), value(then), value(otherwise)].into())
            }
            ("size" | "lbound" | "ubound", [array, dimension @ ..]) => {
                let dimension = dimension.first().and_then(|part| part.last()?.parse().ok());
                return self.extent(name, array, dimension, depth);
            }
            (_, [[]]) => ExprKind::Call(name.into(), Vec::new()),
            _ => ExprKind::Call(name.into(), parts.iter().map(|part| value(part)).collect()),
        })
    }

    /// Evaluates `size`, `lbound` or `ubound`. An undeclared extent becomes a named size such as
    /// `size_a_1`.
    fn extent(
        &self,
        function: &str,
        array: &[String],
        dimension: Option<usize>,
        depth: usize,
    ) -> Expr {
        let shape = self.shape(array, depth);
        let array = array.last().map_or("", String::as_str);
        let of = |(index, (lower, length)): (usize, &(Expr, Option<Expr>))| {
            let length = length.clone().unwrap_or_else(|| {
                self.node(ExprKind::Name(format!("size_{array}_{}", index + 1).into()))
            });
            match function {
                "size" => length,
                "lbound" => lower.clone(),
                _ => Expr::binary(
                    Operator::Subtract,
                    Expr::binary(Operator::Add, lower.clone(), length),
                    self.node(ExprKind::Integer(1)),
                ),
            }
        };
        let chosen = shape
            .iter()
            .enumerate()
            .filter(|(index, _)| dimension.is_none_or(|it| it == index + 1));
        let product =
            chosen.map(of).reduce(|left, right| Expr::binary(Operator::Multiply, left, right));
        let mut nodes = 0;
        product.iter().for_each(|it| it.visit(&mut |_| nodes += 1));
        let product = product.filter(|_| nodes <= MAX_EXTENT_NODES);
        product.unwrap_or_else(|| self.node(ExprKind::Call(function.into(), Vec::new())))
    }

    /// The lower bound and the length of each dimension, first dimension first.
    fn shape(&self, array: &[String], depth: usize) -> Vec<(Expr, Option<Expr>)> {
        let Some((found, [])) = self.designator_at(array) else { return Vec::new() };
        if !found.is_whole {
            // Each bound of a section may itself query a shape, so only a few levels are followed.
            let length = |range: &Triplet| {
                self.complete_expression(&range.length(), depth + MAX_NESTING / 4)
            };
            return found
                .ranges()
                .map(|it| (self.node(ExprKind::Integer(1)), Some(length(it))))
                .collect();
        }
        let (mut shape, mut rest) = (Vec::new(), self.declared_type(array));
        while let Some(Type::Array { of, lower: Some(lower), length }) = rest {
            shape.insert(0, ((**lower).clone(), length.as_deref().cloned()));
            rest = Some(of);
        }
        shape
    }

    /// The declared type of the last name in a designator such as `cells(i)%flux`.
    fn declared_type(&self, tokens: &[String]) -> Option<&Type> {
        let mut names = split(tokens, "%").into_iter().flat_map(|part| part.first());
        let first = self.type_of(names.next()?)?;
        names.try_fold(first, |record, member| self.member_type(Some(element(record)), member))
    }

    /// Whether the extents of a whole array are declared.
    pub(super) fn has_shape(&self, array: &[String]) -> bool {
        matches!(self.declared_type(array), Some(Type::Array { length: Some(_), .. }))
    }
}
