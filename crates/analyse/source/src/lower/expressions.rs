//! Evaluates expressions to abstract values.

use super::interpreter::{Interpreter, Item};
use super::layout::Layout;
use super::locations::Location;
use super::symbolic::{Resolved, SymbolicInt};
use super::values::{Address, Contents, Number, Value};
use crate::syntax::{Expr, ExprKind, MAX_NESTING, Type};
use crate::{Affine, Operator, Scalar, Unary, UnsupportedReason};

/// The maximum number of expressions that one run evaluates. Unrolling and inlining could otherwise
/// multiply them without bound.
const MAX_STEPS: usize = 2_000_000;

struct Comparison {
    operator: Operator,
    left: SymbolicInt,
    right: SymbolicInt,
}

/// An evaluated condition, with its operands if it compares integers.
pub struct Condition {
    pub number: Number,
    comparison: Option<Comparison>,
}

impl Condition {
    pub fn as_constant(&self) -> Option<bool> {
        Some(self.number.symbolic.as_ref().ok()?.as_constant()? != 0)
    }

    /// The bit set of the named sizes that the condition depends on.
    pub fn sizes(&self) -> u64 {
        self.number.symbolic.as_ref().map_or(0, |it| it.sizes)
    }

    /// The integer that the condition selects from two, if that is a single value, a `min` or a
    /// `max`.
    pub fn pick(
        &self,
        then: &Resolved<SymbolicInt>,
        otherwise: &Resolved<SymbolicInt>,
    ) -> Resolved<SymbolicInt> {
        let (then, otherwise) = (then.clone()?, otherwise.clone()?);
        if then == otherwise {
            return Ok(then);
        }
        let extreme = self.comparison.as_ref().and_then(|Comparison { operator, left, right }| {
            SymbolicInt::select_as_min_or_max(*operator, [left, right, &then, &otherwise])
        });
        extreme.ok_or_else(|| {
            self.number.symbolic.clone().err().unwrap_or(UnsupportedReason::NotAffine)
        })
    }
}

fn pointer_as_number() -> UnsupportedReason {
    UnsupportedReason::Other("a pointer or a whole array, used as a number".into())
}

impl Interpreter<'_> {
    /// Runs `work` within the limits on steps and recursion depth.
    pub(super) fn with_limits<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Resolved<T>,
    ) -> Resolved<T> {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.nesting > 2 * MAX_NESTING {
            return Err(UnsupportedReason::Other(
                "code beyond the limits on size and nesting".into(),
            ));
        }
        self.nesting += 1;
        let result = work(self);
        self.nesting -= 1;
        result
    }

    pub(super) fn number(&mut self, expr: &Expr) -> Resolved<Number> {
        match self.value(expr)? {
            Value::Number(number) => Ok(number),
            Value::Pointer(_) => Err(pointer_as_number()),
        }
    }

    pub(super) fn symbolic(&mut self, expr: &Expr) -> Resolved<SymbolicInt> {
        self.number(expr)?.symbolic
    }

    pub(super) fn condition(&mut self, expr: &Expr) -> Resolved<Condition> {
        let ExprKind::Binary(operator, left, right) = &expr.form else {
            return Ok(Condition { number: self.number(expr)?, comparison: None });
        };
        let (left, right) = (self.number(left)?, self.number(right)?);
        let comparison = left
            .symbolic
            .clone()
            .ok()
            .zip(right.symbolic.clone().ok())
            .map(|(left, right)| Comparison { operator: *operator, left, right });
        Ok(Condition { number: left.binary(*operator, right), comparison })
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Resolved<Value> {
        self.with_limits(|interpreter| interpreter.value_of(expr))
    }

    fn value_of(&mut self, expr: &Expr) -> Resolved<Value> {
        Ok(Value::Number(match &expr.form {
            ExprKind::Integer(value) => Number::literal(*value),
            ExprKind::Real(value, scalar) => Number::real(*value, *scalar),
            ExprKind::Name(_)
            | ExprKind::Index(..)
            | ExprKind::Member(..)
            | ExprKind::Dereference(_) => {
                let location = self.location(expr)?;
                return self.read(&location);
            }
            ExprKind::Address(target) => return self.address(target),
            ExprKind::Negate(operand) => self.number(operand)?.unary(Unary::Negate),
            ExprKind::Binary(operator, left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                return self.combine(left, *operator, right);
            }
            ExprKind::Select(parts) => return self.select(parts),
            ExprKind::Call(name, arguments) => return self.call(name, arguments),
            ExprKind::Cast(to, operand) => return self.cast(to, operand),
            ExprKind::SizeOf(of_type) => {
                let layout = self.layout(of_type);
                let bytes = layout
                    .bytes()
                    .ok_or(UnsupportedReason::Other("the size of an unknown type".into()))?;
                Number::integer(
                    SymbolicInt::new(Affine::constant(bytes), layout.sizes()),
                    Scalar::Unsigned(8),
                )
            }
            ExprKind::Assign { target, operator, value, is_postfix } => {
                return self.assign(target, *operator, value, *is_postfix);
            }
            ExprKind::Sequence(parts) => {
                let mut values =
                    parts.iter().map(|part| self.value(part)).collect::<Resolved<Vec<_>>>()?;
                return values.pop().ok_or(UnsupportedReason::NotAffine);
            }
            ExprKind::Other(what) => return Err(UnsupportedReason::Other(what.clone())),
        }))
    }

    fn address(&mut self, target: &Expr) -> Resolved<Value> {
        match self.location(target)? {
            Location::Memory(address) => Ok(Value::Pointer(address)),
            Location::Variable(index) => {
                // The callee may modify the variable, as in `scanf("%d", &n)`.
                self.invalidate(
                    index,
                    UnsupportedReason::NonAffineUpdate(self.variables[index].name.clone()),
                );
                Err(UnsupportedReason::Other(
                    format!("the address of {}", self.variables[index].name).into(),
                ))
            }
        }
    }

    fn select(&mut self, [condition, then, otherwise]: &[Expr; 3]) -> Resolved<Value> {
        let (line, condition) = (condition.line, self.condition(condition)?);
        if let Some(holds) = condition.as_constant() {
            self.deciding |= condition.sizes();
            return self.value(if holds { then } else { otherwise });
        }
        let (then, otherwise) = (self.number(then)?, self.number(otherwise)?);
        let symbolic = condition.pick(&then.symbolic, &otherwise.symbolic);
        if let Err(UnsupportedReason::MissingSize(name)) = &condition.number.symbolic
            && symbolic.is_err()
        {
            self.items.push(Item::Note(format!(
                "Both branches of the conditional expression at line {line} are counted; -D {name}=… would select one."
            )));
        }
        Ok(Value::Number(Number::select(condition.number.term, symbolic, then, otherwise)))
    }

    fn cast(&mut self, to: &Type, operand: &Expr) -> Resolved<Value> {
        match (self.value(operand)?, to) {
            (Value::Number(mut number), Type::Scalar(scalar)) => {
                // A loop variable wraps around in such a narrow type, as in
                // `table[(unsigned char)i]`.
                let varies = number.symbolic.as_ref().is_ok_and(|it| it.as_constant().is_none());
                if varies && scalar.bytes() < number.term.scalar.bytes().min(4) {
                    number = Number::computed(number.term);
                }
                Ok(Value::Number(number.converted(*scalar)))
            }
            (Value::Pointer(address), Type::Pointer { to, .. }) => {
                Ok(Value::Pointer(Address { layout: self.layout(to), ..address }))
            }
            _ => Err(UnsupportedReason::Other(
                "a cast that is neither between numbers nor between pointers".into(),
            )),
        }
    }

    fn assign(
        &mut self,
        target: &Expr,
        operator: Option<Operator>,
        value: &Expr,
        is_postfix: bool,
    ) -> Resolved<Value> {
        let mut new = self.value(value)?;
        let location = self.location(target)?;
        let old = operator.map(|_| self.read(&location)).transpose()?;
        if let Some((operator, old)) = operator.zip(old.clone()) {
            new = self.combine(old, operator, new)?;
        }
        self.write(&location, new.clone(), target.line)?;
        match (old, &location) {
            (Some(old), _) if is_postfix => Ok(old),
            (_, Location::Memory(Address { layout: Layout::Scalar(_), .. }))
                if operator.is_none() =>
            {
                Ok(new)
            }
            _ => self.read(&location),
        }
    }

    /// How much a variable has changed since it held `earlier`, if that is a constant.
    pub(super) fn moved_by(&self, index: usize, earlier: &Contents) -> Option<i64> {
        match (&self.variables[index].contents, earlier) {
            (Contents::SymbolicInt(Ok(now)), Contents::SymbolicInt(Ok(then))) => {
                now.affine().ok()?.plus(&then.affine().ok()?, -1)
            }
            (Contents::Pointer(now), Contents::Pointer(then)) => now.offset_from(then),
            _ => None,
        }?
        .as_constant()
    }

    fn combine(&mut self, left: Value, operator: Operator, right: Value) -> Resolved<Value> {
        match (left, operator, right) {
            (Value::Number(left), Operator::Divide, Value::Number(right))
                if self.source.dialect.has_fast_math
                    && left.term.scalar.is_floating()
                    && right.constant().is_some() =>
            {
                let reciprocal = Number::real(1.0, left.term.scalar.part()).binary(operator, right);
                Ok(Value::Number(left.binary(Operator::Multiply, reciprocal)))
            }
            (Value::Number(left), _, Value::Number(right))
                if left.term.scalar.is_complex() || right.term.scalar.is_complex() =>
            {
                self.complex_operation(left, operator, right).map(Value::Number)
            }
            (Value::Number(left), _, Value::Number(right)) => {
                Ok(Value::Number(left.binary(operator, right)))
            }
            (Value::Pointer(address), Operator::Add | Operator::Subtract, Value::Number(by))
            | (Value::Number(by), Operator::Add, Value::Pointer(address)) => Ok(Value::Pointer(
                address.shifted(&SymbolicInt::constant(0).combine(operator, &by.symbolic?)?)?,
            )),
            _ => Err(pointer_as_number()),
        }
    }
}
