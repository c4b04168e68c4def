//! Fortran's expressions. A subscript list becomes C's subscripts, in reverse.

use super::Reader;
use super::declarations::element;
use super::lines::{parenthesised, split};
use super::sections::{Range, spelt};
use crate::scalar::Constant;
use crate::syntax::{Expr, Form, MAX_NESTING, Type};
use crate::{Operator, Scalar};

const SECTION: &str = "an array section outside an assignment of arrays";

/// Shapes that are declared by the sizes of others could double with each declaration.
const MAX_EXTENT_NODES: usize = 500;

/// With its precedence. Powers are calls.
fn operator(word: &str) -> Option<(Option<Operator>, u8)> {
    let (in_c, precedence) = match word {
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
        "+" | "-" => (word, 6),
        "*" | "/" => (word, 7),
        "**" => (word, 8),
        _ => return None,
    };
    Some((Operator::from_c(in_c), precedence))
}

impl Reader {
    pub(super) fn expression(&self, words: &[String]) -> Expr {
        self.whole_expression(words, 0)
    }

    pub(super) fn node(&self, form: Form) -> Expr {
        Expr::new(form, self.line)
    }

    fn whole_expression(&self, mut words: &[String], depth: usize) -> Expr {
        if split(words, ":").len() > 1 {
            return self.node(Form::Other(SECTION.into()));
        }
        let read = self.operation(&mut words, 0, depth).filter(|_| words.is_empty());
        read.unwrap_or_else(|| {
            self.node(Form::Other("an expression that cannot be read, or nests too deep".into()))
        })
    }

    fn operation(&self, rest: &mut &[String], above: u8, mut depth: usize) -> Option<Expr> {
        let mut left = self.operand(rest, depth + 1)?;
        while let Some((operator, precedence)) =
            rest.first().and_then(|word| operator(word)).filter(|it| it.1 > above)
        {
            (*rest, depth) = (&rest[1..], depth + 1);
            left = match operator {
                Some(operator) => {
                    Expr::binary(operator, left, self.operation(rest, precedence, depth)?)
                }
                None => self.node(Form::Call(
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
            let part = |words| self.whole_expression(words, depth);
            return Some(match split(within, ",")[..] {
                [real, imaginary] => self.node(Form::complex(part(real), part(imaginary))),
                _ => part(within),
            });
        }
        let word = rest.split_off_first().filter(|_| depth < MAX_NESTING)?;
        Some(self.node(match word.as_str() {
            "+" => return self.operation(rest, 6, depth),
            "-" => Form::Negate(self.operation(rest, 6, depth)?.into()),
            ".not." => Form::Binary(
                Operator::Equal,
                self.operation(rest, 4, depth)?.into(),
                self.node(Form::Integer(0)).into(),
            ),
            ".true." => Form::Integer(1),
            ".false." => Form::Integer(0),
            "b" | "o" | "z" if rest.first().is_some_and(|it| it.starts_with(['\'', '"'])) => {
                Self::bit_literal(word, rest.split_off_first()?)?
            }
            _ if word.starts_with(char::is_alphabetic) => {
                return self.designator(word, rest, depth);
            }
            _ => self.literal(word)?,
        }))
    }

    /// For a literal or a conversion, which gets the nearest type that can be modelled.
    fn real(&self, kind: u8) -> Scalar {
        Scalar::Real(if self.dialect.promote(kind) <= 4 { 4 } else { 8 })
    }

    /// The type that a conversion to an integer of this kind gives, or of the default one.
    fn integer(&self, kind: Option<&[String]>) -> Scalar {
        match kind.map_or(Some(self.dialect.integer), |kind| self.kind(kind)) {
            Some(bytes @ (1 | 2 | 4)) => Scalar::Integer(bytes),
            _ => Scalar::LONG,
        }
    }

    fn literal(&self, word: &str) -> Option<Form> {
        let (digits, kind) = word
            .split_once('_')
            .map_or((word, None), |(digits, kind)| (digits, Some([kind.to_owned()])));
        if let Ok(bits) = digits.parse() {
            let constant = Constant { bits, scalar: self.integer(kind.as_ref().map(|it| &it[..])) };
            // Some compilers take a literal that is too large for its kind as a wider one.
            let fits = Constant::wrapped(bits.into(), constant.scalar) == constant;
            return Some(if fits {
                Form::constant(constant, self.line)
            } else {
                Form::Integer(bits)
            });
        }
        let usual = if digits.contains('d') { self.dialect.double } else { self.dialect.real };
        let value = digits.replace('d', "e").parse().ok()?;
        Some(match kind.map(|kind| (self.kind(&kind), kind)) {
            Some((None, [name])) => Form::Other(
                format!("a literal of a kind from another file: -D {name}=8 would give its bytes")
                    .into(),
            ),
            Some((Some(bytes), _)) => Form::Real(value, self.real(bytes)),
            None => Form::Real(value, self.real(usual)),
        })
    }

    /// Such as the `z'ff'` of `iand(i, z'ff')`, which gives bits and has no sign.
    fn bit_literal(letter: &str, quoted: &str) -> Option<Form> {
        let radix = [("b", 2), ("o", 8), ("z", 16)].into_iter().find(|it| it.0 == letter)?.1;
        let digits = quoted.strip_prefix(['\'', '"'])?.trim_end_matches(['\'', '"']);
        Some(Form::Integer(u64::from_str_radix(digits, radix).ok()?.cast_signed()))
    }

    /// `cmplx(x, y, kind)`, of which only `x` is needed. `usual` is the kind if none is given.
    fn to_complex(&self, parts: &[&[String]], usual: u8, depth: usize) -> Form {
        let is_kind =
            |&(at, part): &(usize, &&[String])| at == 2 || part.starts_with(&spelt("kind =", &[]));
        let (kinds, values): (Vec<_>, Vec<_>) = parts.iter().enumerate().partition(is_kind);
        let part = self.real(kinds.first().map_or(usual, |it| self.kind(it.1).unwrap_or(8)));
        let mut values = values.into_iter().map(|it| self.argument(it.1, depth));
        let value = match (values.next(), values.next()) {
            (Some(real), Some(imaginary)) => {
                let real = self.node(Form::Cast(Type::Scalar(part), real.into()));
                self.node(Form::complex(real, imaginary))
            }
            (whole, _) => whole.unwrap_or(self.node(Form::Integer(0))),
        };
        Form::Cast(Type::Scalar(Scalar::Complex(part.bytes())), value.into())
    }

    /// Without its keyword.
    fn argument(&self, words: &[String], depth: usize) -> Expr {
        self.whole_expression(split(words, "=").last().copied().unwrap_or_default(), depth)
    }

    /// Such as `grid%cells(i, j)%mass`, or a call.
    fn designator(&self, name: &str, rest: &mut &[String], mut depth: usize) -> Option<Expr> {
        let mut expr = self.node(Form::Name(name.into()));
        let mut is_array = matches!(self.type_of(name), Some(Type::Array { .. }));
        loop {
            if let Some((within, after)) = parenthesised(rest) {
                let parts = split(within, ",");
                (*rest, depth) = (after, depth + parts.len().min(8));
                expr = match is_array {
                    true if parts.len() > 15 => return None,
                    true => parts.iter().rev().fold(expr, |array, part| {
                        self.node(Form::Index(
                            array.into(),
                            self.whole_expression(part, depth).into(),
                        ))
                    }),
                    false => self.call(name, &parts, depth),
                };
            }
            let [sign, member, after @ ..] = *rest else { return Some(expr) };
            if sign != "%" {
                return Some(expr);
            }
            if let Some(Type::Scalar(Scalar::Complex(_))) =
                expr.name().and_then(|it| self.type_of(it))
            {
                *rest = after;
                return Some(self.node(Form::complex_part(expr, member)));
            }
            (*rest, is_array, depth) = (after, true, depth + 1);
            expr = Some(self.node(Form::Member(expr.into(), member.as_str().into())))
                .filter(|_| depth < MAX_NESTING)?;
        }
    }

    pub(super) fn call(&self, name: &str, parts: &[&[String]], depth: usize) -> Expr {
        let value = |part: &[String]| self.argument(part, depth);
        let cast = |scalar, part| Form::Cast(Type::Scalar(scalar), value(part).into());
        let binary = |operator, left: &[String], right: &[String]| {
            Form::Binary(operator, value(left).into(), value(right).into())
        };
        self.node(match (name, parts) {
            ("dble" | "dfloat", [part]) => cast(self.real(self.dialect.double), part),
            ("real", [part]) => Form::Call("real".into(), vec![value(part)]),
            ("float" | "sngl", [part]) => cast(self.real(self.dialect.real), part),
            ("cmplx", _) => self.to_complex(parts, self.dialect.real, depth),
            ("dcmplx", _) => self.to_complex(parts, self.dialect.double, depth),
            ("real", [part, kind]) => cast(self.real(self.kind(kind).unwrap_or(8)), part),
            ("int", [part, kind @ ..]) => cast(self.integer(kind.first().copied()), part),
            ("mod", [left, right]) => binary(Operator::Remainder, left, right),
            ("iand", [left, right]) => binary(Operator::BitAnd, left, right),
            ("ior", [left, right]) => binary(Operator::BitOr, left, right),
            ("ieor", [left, right]) => binary(Operator::BitXor, left, right),
            ("not", [part]) => binary(Operator::BitXor, part, &spelt("- 1", &[])),
            ("shifta", [left, right]) => binary(Operator::ShiftRight, left, right),
            ("merge", [then, otherwise, condition]) => {
                Form::Select([value(condition), value(then), value(otherwise)].into())
            }
            ("size" | "lbound" | "ubound", [array, dimension @ ..]) => {
                let dimension = dimension.first().and_then(|part| part.last()?.parse().ok());
                return self.extent(name, array, dimension, depth);
            }
            (_, [[]]) => Form::Call(name.into(), Vec::new()),
            _ => Form::Call(name.into(), parts.iter().map(|part| value(part)).collect()),
        })
    }

    /// `size`, `lbound` or `ubound`. An extent that is not declared is a size named like `size_a_1`.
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
                self.node(Form::Name(format!("size_{array}_{}", index + 1).into()))
            });
            match function {
                "size" => length,
                "lbound" => lower.clone(),
                _ => Expr::binary(
                    Operator::Subtract,
                    Expr::binary(Operator::Add, lower.clone(), length),
                    self.node(Form::Integer(1)),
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
        product.unwrap_or_else(|| self.node(Form::Call(function.into(), Vec::new())))
    }

    /// The lower bound and the length of each dimension, from the first.
    fn shape(&self, array: &[String], depth: usize) -> Vec<(Expr, Option<Expr>)> {
        let Some((found, [])) = self.designator_at(array) else { return Vec::new() };
        if !found.is_whole {
            // Each bound of a section may ask for a shape again, so only a few levels are followed.
            let length =
                |range: &Range| self.whole_expression(&range.length(), depth + MAX_NESTING / 4);
            return found
                .ranges()
                .map(|it| (self.node(Form::Integer(1)), Some(length(it))))
                .collect();
        }
        let (mut shape, mut rest) = (Vec::new(), self.declared_type(array));
        while let Some(Type::Array { of, lower: Some(lower), length }) = rest {
            shape.insert(0, ((**lower).clone(), length.as_deref().cloned()));
            rest = Some(of);
        }
        shape
    }

    /// Of the last name in such words as `cells(i)%flux`.
    fn declared_type(&self, words: &[String]) -> Option<&Type> {
        let mut names = split(words, "%").into_iter().flat_map(|part| part.first());
        let first = self.type_of(names.next()?)?;
        names.try_fold(first, |record, member| self.member_type(Some(element(record)), member))
    }

    /// Whether the extents of a whole array are declared.
    pub(super) fn has_shape(&self, array: &[String]) -> bool {
        matches!(self.declared_type(array), Some(Type::Array { length: Some(_), .. }))
    }
}
