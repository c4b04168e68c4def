//! Lowers complex numbers: their parts, and the operations whose expansion depends on compiler
//! flags.

use super::interpreter::Interpreter;
use super::layout::Layout;
use super::locations::Location;
use super::symbolic::{Resolved, SymbolicInt};
use super::values::{Address, Number, Value};
use crate::syntax::{Expr, Name};
use crate::{Language, Node, Operator, Scalar, Term, Unary, UnsupportedReason};

impl Number {
    /// Builds a complex number of type `scalar` with `self` as its real part.
    pub fn paired(self, imaginary: Self, scalar: Scalar) -> Self {
        let parts = [self, imaginary].map(|it| it.converted(scalar.part()).term);
        Self::computed(Term { scalar, node: Node::Binary(Operator::Pair, parts.into()) })
    }

    /// Converts to or from a complex type.
    pub(super) fn converted_complex(self, scalar: Scalar) -> Self {
        match self.term.node {
            _ if !self.term.scalar.is_complex() => self.paired(Self::literal(0), scalar),
            Node::Binary(Operator::Pair, parts) if scalar.is_complex() => {
                let [real, imaginary] = parts.map(Self::computed);
                real.paired(imaginary, scalar)
            }
            _ if scalar.is_complex() => self.wrapped_in(Unary::Convert, scalar),
            _ => self.real_part().converted(scalar),
        }
    }

    fn wrapped_in(self, operation: Unary, scalar: Scalar) -> Self {
        Self::computed(Term { scalar, node: Node::Unary(operation, self.term.into()) })
    }

    fn real_part(self) -> Self {
        match self.term.scalar {
            Scalar::Complex(bytes) => self.wrapped_in(Unary::Convert, Scalar::Real(bytes)),
            _ => self,
        }
    }

    fn imaginary_part(self) -> Self {
        match self.term.scalar {
            Scalar::Complex(bytes) => self.wrapped_in(Unary::Imaginary, Scalar::Real(bytes)),
            scalar => Self::literal(0).converted(scalar),
        }
    }

    /// The imaginary part, if the real part is the constant 0.
    fn as_imaginary(&self) -> Option<Self> {
        let Node::Binary(Operator::Pair, parts) = &self.term.node else { return None };
        (parts[0].node == Node::Real(0.0)).then(|| Self::computed(parts[1].clone()))
    }

    fn conjugate(self) -> Self {
        if self.term.scalar.is_complex() { self.unary(Unary::Conjugate) } else { self }
    }

    /// The squared modulus. It uses `self` four times, so the caller must store that in a
    /// temporary.
    fn norm(self) -> Self {
        let square = |part: Self| part.clone().binary(Operator::Multiply, part);
        square(self.clone().real_part()).binary(Operator::Add, square(self.imaginary_part()))
    }
}

impl Address {
    /// The addresses of the real and imaginary parts, if this is the address of a complex number.
    pub(super) fn parts(&self) -> Option<[Self; 2]> {
        let Layout::Scalar(Scalar::Complex(bytes)) = self.layout else { return None };
        let real = Self { layout: Layout::Scalar(Scalar::Real(bytes)), path: None, ..self.clone() };
        Some([real.clone(), real.shifted(&SymbolicInt::constant(1)).ok()?])
    }

    /// The parts of a complex member that is not aligned like an element of a complex array.
    pub(super) fn unaligned_parts(&self) -> Option<[Self; 2]> {
        let (parts, bytes) = (self.parts()?, self.layout.bytes()?);
        let mut offsets = self.offset.factors.iter().chain([&self.offset.constant]);
        offsets.any(|it| it % bytes != 0).then_some(parts)
    }
}

impl Interpreter<'_> {
    pub(super) fn read_parts(&mut self, parts: [Address; 2], scalar: Scalar) -> Resolved<Value> {
        match parts.map(|part| self.read(&Location::Memory(part))) {
            [Ok(Value::Number(real)), Ok(Value::Number(imaginary))] => {
                Ok(Value::Number(real.paired(imaginary, scalar)))
            }
            _ => Err(UnsupportedReason::NotAffine),
        }
    }

    pub(super) fn write_parts(
        &mut self,
        parts: [Address; 2],
        number: Number,
        line: u32,
    ) -> Resolved<()> {
        let number = self.store_in_temporary(number)?;
        let values = [number.clone().real_part(), number.imaginary_part()];
        parts.into_iter().zip(values).try_for_each(|(address, value)| {
            self.write(&Location::Memory(address), Value::Number(value), line)
        })
    }

    /// Lowers the functions of `complex.h`, and Fortran's complex intrinsics, that compilers
    /// inline.
    pub(super) fn complex_call(
        &mut self,
        name: &str,
        arguments: &[Expr],
    ) -> Option<Resolved<Number>> {
        let operation = match (name, arguments) {
            ("complex", [real, imaginary]) => {
                return Some(self.number(real).and_then(|real| {
                    let imaginary = self.number(imaginary)?;
                    let both = real.term.scalar.common(imaginary.term.scalar);
                    Ok(real.paired(imaginary, both.common(Scalar::Complex(4))))
                }));
            }
            ("creal" | "crealf" | "dreal" | "__real__", [_]) => Number::real_part,
            ("cimag" | "cimagf" | "aimag" | "dimag" | "imag" | "__imag__", [_]) => {
                Number::imaginary_part
            }
            ("conj" | "conjf" | "conjg" | "dconjg", [_]) => Number::conjugate,
            _ => return None,
        };
        Some(self.number(&arguments[0]).map(|it| operation(self.as_argument(name, it))))
    }

    /// The functions of `complex.h` take `double complex`, or `float complex` if their name ends in
    /// `f`.
    pub(super) fn as_argument(&self, function: &str, number: Number) -> Number {
        match number.term.scalar {
            Scalar::Complex(_)
                if self.source.language == Language::C && !function.ends_with('_') =>
            {
                number.converted(Scalar::Complex(if function.ends_with('f') { 4 } else { 8 }))
            }
            _ => number,
        }
    }

    /// Compilers call a library function that avoids overflow, unless fast math allows a plain
    /// square root.
    pub(super) fn modulus(&mut self, function: &Name, number: Number) -> Resolved<Number> {
        if !self.source.dialect.has_fast_math {
            let what = format!(
                "{function} of a complex number, which is a library call without -ffast-math"
            );
            return Err(UnsupportedReason::Other(what.into()));
        }
        Ok(self.store_in_temporary(number)?.norm().unary(Unary::SquareRoot))
    }

    /// Multiplies by `I × factor`, without the products with zero that fast math eliminates.
    fn times_imaginary(
        &mut self,
        number: Number,
        factor: Number,
        scalar: Scalar,
    ) -> Resolved<Number> {
        let scaled = |part: Number, factor: Number| match factor.constant() {
            Some(1.0) => part,
            _ => part.binary(Operator::Multiply, factor),
        };
        if !number.term.scalar.is_complex() {
            return Ok(Number::literal(0).paired(scaled(number, factor), scalar));
        }
        let (number, factor) = match factor.constant() {
            Some(_) => (self.store_in_temporary(number)?, factor),
            None => (self.store_in_temporary(number)?, self.store_in_temporary(factor)?),
        };
        let real = scaled(number.clone().imaginary_part(), factor.clone()).unary(Unary::Negate);
        Ok(real.paired(scaled(number.real_part(), factor), scalar))
    }

    /// Lowers an operation with at least one complex operand.
    pub(super) fn complex_operation(
        &mut self,
        left: Number,
        operator: Operator,
        right: Number,
    ) -> Resolved<Number> {
        let dialect = &self.source.dialect;
        let common = left.term.scalar.common(right.term.scalar);
        // Fortran converts both operands to complex. Only fast math may drop the terms with a zero
        // factor.
        let (left, right) = match self.source.language != Language::C && !dialect.has_fast_math {
            true => (left.converted(common), right.converted(common)),
            false => (left, right),
        };
        if operator == Operator::Divide
            && right.term.scalar.is_complex()
            && dialect.has_limited_range
        {
            let divisor = self.store_in_temporary(right.converted(common))?;
            let product = left.binary(Operator::Multiply, divisor.clone().conjugate());
            return Ok(product.binary(Operator::Divide, divisor.norm()));
        }
        if dialect.has_fast_math {
            match (operator, left.as_imaginary(), right.as_imaginary()) {
                (Operator::Multiply, Some(factor), _) => {
                    return self.times_imaginary(right, factor, common);
                }
                (Operator::Multiply, _, Some(factor)) => {
                    return self.times_imaginary(left, factor, common);
                }
                (Operator::Add, _, Some(part)) if !left.term.scalar.is_complex() => {
                    return Ok(left.paired(part, common));
                }
                _ => {}
            }
        }
        match operator {
            Operator::Add | Operator::Subtract | Operator::Multiply | Operator::Divide => {}
            Operator::Equal | Operator::Unequal => {}
            // GNU C writes the conjugate as `~z`.
            Operator::BitXor if right.constant() == Some(-1.0) => return Ok(left.conjugate()),
            _ => {
                return Err(UnsupportedReason::Other(
                    "an operator that is not defined for complex numbers".into(),
                ));
            }
        }
        Ok(left.binary(operator, right))
    }
}
