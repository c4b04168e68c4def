//! The values of expressions.

use super::layout::Layout;
use super::places::Location;
use super::values::{Held, Known, Number, Place, Value, Whole};
use super::{Item, MAX_STEPS, Obstacle, Walk};
use crate::syntax::{Expr, Form, MAX_NESTING, Type};
use crate::{Affine, Operator, Scalar, Unary};

/// A condition that is not known, with its operands if it compares whole numbers.
pub struct Condition {
    pub number: Number,
    comparison: Option<(Operator, Whole, Whole)>,
}

impl Condition {
    pub fn as_constant(&self) -> Option<bool> {
        Some(self.number.whole.as_ref().ok()?.as_constant()? != 0)
    }

    /// The named sizes that went into it, as bits.
    pub fn sizes(&self) -> u64 {
        self.number.whole.as_ref().map_or(0, |it| it.sizes)
    }

    /// The whole number that it picks from two.
    pub fn pick(&self, then: &Known<Whole>, otherwise: &Known<Whole>) -> Known<Whole> {
        let (then, otherwise) = (then.clone()?, otherwise.clone()?);
        if then == otherwise {
            return Ok(then);
        }
        let extreme = self
            .comparison
            .as_ref()
            .and_then(|(it, left, right)| Whole::chosen(*it, [left, right, &then, &otherwise]));
        extreme.ok_or_else(|| self.number.whole.clone().err().unwrap_or(Obstacle::NotLinear))
    }
}

fn pointer_as_number() -> Obstacle {
    Obstacle::Other("a pointer or a whole array, used as a number".into())
}

impl Walk<'_> {
    /// Keeps the work and the recursion within their limits.
    pub(super) fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Known<T>) -> Known<T> {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.nesting > 2 * MAX_NESTING {
            return Err(Obstacle::Other("code beyond the limits on size and nesting".into()));
        }
        self.nesting += 1;
        let result = work(self);
        self.nesting -= 1;
        result
    }

    pub(super) fn number(&mut self, expr: &Expr) -> Known<Number> {
        match self.value(expr)? {
            Value::Number(number) => Ok(number),
            Value::Pointer(_) => Err(pointer_as_number()),
        }
    }

    pub(super) fn whole(&mut self, expr: &Expr) -> Known<Whole> {
        self.number(expr)?.whole
    }

    pub(super) fn condition(&mut self, expr: &Expr) -> Known<Condition> {
        let Form::Binary(operator, left, right) = &expr.form else {
            return Ok(Condition { number: self.number(expr)?, comparison: None });
        };
        let (left, right) = (self.number(left)?, self.number(right)?);
        let comparison = left
            .whole
            .clone()
            .ok()
            .zip(right.whole.clone().ok())
            .map(|(left, right)| (*operator, left, right));
        Ok(Condition { number: left.binary(*operator, right), comparison })
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Known<Value> {
        self.deeper(|walk| walk.value_of(expr))
    }

    fn value_of(&mut self, expr: &Expr) -> Known<Value> {
        Ok(Value::Number(match &expr.form {
            Form::Integer(value) => Number::literal(*value),
            Form::Real(value, scalar) => Number::real(*value, *scalar),
            Form::Name(_) | Form::Index(..) | Form::Member(..) | Form::Dereference(_) => {
                let location = self.location(expr)?;
                return self.read(&location);
            }
            Form::Address(target) => return self.address(target),
            Form::Negate(operand) => self.number(operand)?.unary(Unary::Negate),
            Form::Binary(operator, left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                return self.combine(left, *operator, right);
            }
            Form::Select(parts) => return self.select(parts),
            Form::Call(name, arguments) => return self.call(name, arguments),
            Form::Cast(to, operand) => return self.cast(to, operand),
            Form::SizeOf(of_type) => {
                let layout = self.layout(of_type);
                let bytes =
                    layout.bytes().ok_or(Obstacle::Other("the size of an unknown type".into()))?;
                Number::integer(
                    Whole::new(Affine::constant(bytes), layout.sizes()),
                    Scalar::Unsigned(8),
                )
            }
            Form::Assign { target, operator, value, gives_old } => {
                return self.assign(target, *operator, value, *gives_old);
            }
            Form::Sequence(parts) => {
                let mut values =
                    parts.iter().map(|part| self.value(part)).collect::<Known<Vec<_>>>()?;
                return values.pop().ok_or(Obstacle::NotLinear);
            }
            Form::Other(what) => return Err(Obstacle::Other(what.clone())),
        }))
    }

    fn address(&mut self, target: &Expr) -> Known<Value> {
        match self.location(target)? {
            Location::Memory(place) => Ok(Value::Pointer(place)),
            Location::Variable(index) => {
                // As in `scanf("%d", &n)`.
                self.forget(index, Obstacle::Changes(self.variables[index].name.clone()));
                Err(Obstacle::Other(
                    format!("the address of {}", self.variables[index].name).into(),
                ))
            }
        }
    }

    fn select(&mut self, [condition, then, otherwise]: &[Expr; 3]) -> Known<Value> {
        let (line, condition) = (condition.line, self.condition(condition)?);
        if let Some(holds) = condition.as_constant() {
            self.deciding |= condition.sizes();
            return self.value(if holds { then } else { otherwise });
        }
        let (then, otherwise) = (self.number(then)?, self.number(otherwise)?);
        let whole = condition.pick(&then.whole, &otherwise.whole);
        if let Err(Obstacle::MissingSize(name)) = &condition.number.whole
            && whole.is_err()
        {
            self.items.push(Item::Note(format!(
                "Both choices at line {line} are counted; -D {name}=… would decide between them."
            )));
        }
        Ok(Value::Number(Number::select(condition.number.term, whole, then, otherwise)))
    }

    fn cast(&mut self, to: &Type, operand: &Expr) -> Known<Value> {
        match (self.value(operand)?, to) {
            (Value::Number(mut number), Type::Scalar(scalar)) => {
                // So few bits of a counter wrap around, as in `table[(unsigned char)i]`.
                let varies = number.whole.as_ref().is_ok_and(|it| it.as_constant().is_none());
                if varies && scalar.bytes() < number.term.scalar.bytes().min(4) {
                    number = Number::computed(number.term);
                }
                Ok(Value::Number(number.converted(*scalar)))
            }
            (Value::Pointer(place), Type::Pointer { to, .. }) => {
                Ok(Value::Pointer(Place { layout: self.layout(to), ..place }))
            }
            _ => Err(Obstacle::Other("a cast between a number and something else".into())),
        }
    }

    fn assign(
        &mut self,
        target: &Expr,
        operator: Option<Operator>,
        value: &Expr,
        gives_old: bool,
    ) -> Known<Value> {
        let mut new = self.value(value)?;
        let location = self.location(target)?;
        let old = operator.map(|_| self.read(&location)).transpose()?;
        if let Some((operator, old)) = operator.zip(old.clone()) {
            new = self.combine(old, operator, new)?;
        }
        self.write(&location, new.clone(), target.line)?;
        match (old, &location) {
            (Some(old), _) if gives_old => Ok(old),
            (_, Location::Memory(Place { layout: Layout::Scalar(_), .. }))
                if operator.is_none() =>
            {
                Ok(new)
            }
            _ => self.read(&location),
        }
    }

    /// How far a variable has moved since it held `earlier`, if that is a constant.
    pub(super) fn moved_by(&self, index: usize, earlier: &Held) -> Option<i64> {
        match (&self.variables[index].held, earlier) {
            (Held::Whole(Ok(now)), Held::Whole(Ok(then))) => {
                now.affine().ok()?.plus(&then.affine().ok()?, -1)
            }
            (Held::Pointer(now), Held::Pointer(then)) => now.beyond(then),
            _ => None,
        }?
        .as_constant()
    }

    fn combine(&mut self, left: Value, operator: Operator, right: Value) -> Known<Value> {
        match (left, operator, right) {
            (Value::Number(left), Operator::Divide, Value::Number(right))
                if self.source.dialect.is_fast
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
            (Value::Pointer(place), Operator::Add | Operator::Subtract, Value::Number(by))
            | (Value::Number(by), Operator::Add, Value::Pointer(place)) => Ok(Value::Pointer(
                place.shifted(&Whole::constant(0).combine(operator, &by.whole?)?)?,
            )),
            _ => Err(pointer_as_number()),
        }
    }
}
