//! Calls: functions that are instructions, one-line functions, and the sizes that callers pass.

use std::collections::HashMap;

use super::layout::Layout;
use super::places::Location;
use super::values::{Held, Known, Number, Place, Value, Whole};
use super::{Obstacle, Variable, Walk};
use crate::syntax::{Expr, Name, Statement};
use crate::{Affine, Language, Operator, Scalar, Unary};

/// How far up the chain of callers sizes are looked for, and in how many callers of each function.
const CALLER_LEVELS: usize = 3;
const MAX_CALLERS: usize = 4;
const MAX_POWER: i64 = 64;

/// What is known of an argument.
#[derive(Clone, PartialEq)]
pub(super) enum Passed {
    Whole(Whole),
    /// It points so many bytes beyond the earlier argument at a position.
    Alias {
        position: usize,
        offset: i64,
    },
}

impl Walk<'_> {
    /// What all calls in the file agree on, by position.
    pub(super) fn arguments_of(&mut self, function: usize, level: usize) -> Vec<Option<Passed>> {
        let name = &self.source.unit.functions[function].name;
        let callers = self
            .source
            .callers
            .get(name)
            .filter(|it| level < CALLER_LEVELS && it.len() <= MAX_CALLERS);
        let mut calls = Vec::new();
        for &caller in callers.into_iter().flatten() {
            let arguments = self.arguments_of(caller, level + 1);
            self.watched = Some((name.clone(), Vec::new()));
            let source = self.source;
            let body = source.outlines[caller].get_or_init(|| {
                super::outline::outline(source, &source.unit.functions[caller].body)
            });
            self.function(caller, body, &arguments);
            let seen = self.watched.take().map_or_else(Vec::new, |(_, seen)| seen);
            // A call that was not reached could pass anything.
            if seen.is_empty() {
                return Vec::new();
            }
            calls.extend(seen);
        }
        let agreed = |left: Vec<Option<Passed>>, right: Vec<Option<Passed>>| {
            left.into_iter()
                .zip(right)
                .map(|(left, right)| left.filter(|it| Some(it) == right.as_ref()))
                .collect()
        };
        calls.into_iter().reduce(agreed).unwrap_or_default()
    }

    pub(super) fn function(
        &mut self,
        index: usize,
        body: &[Statement],
        arguments: &[Option<Passed>],
    ) {
        let (source, function) = (self.source, &self.source.unit.functions[index]);
        self.scopes = vec![HashMap::new()];
        self.paths.clear();
        self.records.clear();
        for global in &source.unit.globals {
            self.declaration(global, !source.changed.contains(&global.name));
        }
        self.items.clear();
        self.scopes.push(HashMap::new());
        let mut parameters = vec![None; function.parameters.len()];
        for statement in body {
            self.statement(statement);
            if let Statement::Declare(declared) = statement
                && let Some(position) =
                    function.parameters.iter().position(|name| *name == declared.name)
                && let Some(variable) = self.find(&declared.name)
            {
                if let Some(Some(passed)) = arguments.get(position) {
                    self.receive(variable, passed, &parameters);
                }
                parameters[position] = Some(self.variables[variable].clone());
            }
        }
        self.parameters =
            parameters.into_iter().collect::<Option<_>>().filter(|_| function.has_plain_arguments);
    }

    /// Gives a parameter what its callers pass.
    fn receive(&mut self, variable: usize, passed: &Passed, parameters: &[Option<Variable>]) {
        let Variable { name, held, .. } = self.variables[variable].clone();
        self.variables[variable].held = match (passed, held) {
            (Passed::Whole(whole), Held::Whole(_)) => {
                Held::Whole(self.sized(&name, Ok(whole.clone())))
            }
            (&Passed::Alias { position, offset }, Held::Pointer(own)) => {
                let Some(Some(Variable { held: Held::Pointer(other), .. })) =
                    parameters.get(position)
                else {
                    return;
                };
                let offset = Affine::constant(other.offset.constant.saturating_add(offset));
                Held::Pointer(Place { base: other.base.clone(), offset, ..own })
            }
            _ => return,
        };
    }

    pub(super) fn call(&mut self, name: &Name, arguments: &[Expr]) -> Known<Value> {
        if self.watched.as_ref().is_some_and(|(watched, _)| watched == name) {
            let (mut passed, mut places) = (Vec::new(), Vec::<(usize, Place)>::new());
            for argument in arguments {
                passed.push(match self.value(argument) {
                    Ok(Value::Number(it)) => {
                        it.whole.ok().filter(|it| it.as_constant().is_some()).map(Passed::Whole)
                    }
                    Ok(Value::Pointer(place)) => {
                        let alias = places.iter().find_map(|(position, earlier)| {
                            let offset = place.beyond(earlier)?.as_constant()?;
                            Some(Passed::Alias { position: *position, offset })
                        });
                        places.push((passed.len(), place));
                        alias
                    }
                    Err(_) => None,
                });
            }
            if let Some((_, seen)) = &mut self.watched {
                seen.push(passed);
            }
        }
        if let Some(inlined) = self.inline(name, arguments) {
            return inlined;
        }
        let (plain, is_c) =
            (name.trim_start_matches("__builtin_"), self.source.language == Language::C);
        if let Some(number) = self.complex_call(plain, arguments) {
            return number.map(Value::Number);
        }
        match (plain, arguments) {
            ("assume_aligned", [pointer, ..]) => self.value(pointer),
            ("expect", [value, _]) => self.value(value),
            ("sqrt" | "sqrtf" | "dsqrt", [operand]) => {
                let operand = self.number(operand)?;
                if operand.term.scalar.is_complex() {
                    return Err(Obstacle::Call("csqrt".into()));
                }
                let scalar = if is_c {
                    Scalar::Real(if plain == "sqrtf" { 4 } else { 8 })
                } else {
                    operand.term.scalar
                };
                Ok(Value::Number(operand.converted(scalar).unary(Unary::SquareRoot)))
            }
            ("abs" | "labs" | "llabs" | "fabs" | "fabsf" | "dabs" | "iabs", [operand])
            | ("cabs" | "cabsf" | "cdabs", [operand]) => {
                let operand = self.number(operand)?;
                Ok(Value::Number(match operand.term.scalar {
                    Scalar::Complex(_) => self.modulus(name, self.as_argument(plain, operand))?,
                    _ => operand.unary(Unary::Absolute),
                }))
            }
            // A complex number keeps its kind, and any other gets the default one.
            ("real", [operand]) if !is_c => {
                let (operand, dialect) = (self.number(operand)?, &self.source.dialect);
                let bytes = match operand.term.scalar {
                    Scalar::Complex(bytes) => bytes,
                    _ => dialect.promote(dialect.real).clamp(4, 8),
                };
                Ok(Value::Number(operand.converted(Scalar::Real(bytes))))
            }
            ("shiftl" | "shiftr" | "ishft", [value, bits]) if !is_c => {
                self.logical_shift(plain, value, bits).map(Value::Number)
            }
            ("min" | "MIN" | "fmin" | "fminf" | "min0" | "amin1" | "dmin1", [_, _, ..]) => {
                self.fold(Operator::Min, arguments)
            }
            ("max" | "MAX" | "fmax" | "fmaxf" | "max0" | "amax1" | "dmax1", [_, _, ..]) => {
                self.fold(Operator::Max, arguments)
            }
            ("fma" | "fmaf", [left, right, addend]) => {
                let product = self.number(left)?.binary(Operator::Multiply, self.number(right)?);
                Ok(Value::Number(product.binary(Operator::Add, self.number(addend)?)))
            }
            ("pow" | "powf", [base, exponent]) => self.power(base, exponent),
            ("sign" | "dsign" | "isign" | "copysign" | "copysignf", [size, sign]) => {
                let size = self.number(size)?.unary(Unary::Absolute);
                let size = self.kept(size)?;
                let is_negative = self.number(sign)?.binary(Operator::Less, Number::literal(0));
                let negated = size.clone().unary(Unary::Negate);
                Ok(Value::Number(Number::select(
                    is_negative.term,
                    Err(Obstacle::NotLinear),
                    negated,
                    size,
                )))
            }
            _ => Err(Obstacle::Call(name.clone())),
        }
    }

    fn fold(&mut self, operator: Operator, arguments: &[Expr]) -> Known<Value> {
        let first = self.number(&arguments[0])?;
        let next = |left: Number, right| Ok(left.binary(operator, self.number(right)?));
        arguments[1..].iter().take(100).try_fold(first, next).map(Value::Number)
    }

    /// Compilers multiply whole powers out: those that round alike, Fortran's with an exponent of
    /// integer type, and any where the flags allow it.
    fn power(&mut self, base: &Expr, exponent: &Expr) -> Known<Value> {
        let (base, given) = (self.number(base)?, self.number(exponent)?);
        let exponent = given.whole.as_ref().ok().and_then(Whole::as_constant);
        if let Some((whole, exponent)) = base
            .whole
            .as_ref()
            .ok()
            .filter(|_| !base.term.scalar.is_floating())
            .zip(exponent.filter(|it| (0..64).contains(it)))
        {
            let raised = (0..exponent).try_fold(Whole::constant(1), |product, _| {
                product.combine(Operator::Multiply, whole)
            });
            if let Ok(raised) = raised {
                return Ok(Value::Number(Number::integer(raised, base.term.scalar.promoted())));
            }
        }
        let is_fast = self.source.dialect.is_fast;
        if is_fast && given.constant() == Some(0.5) && !base.term.scalar.is_complex() {
            return Ok(Value::Number(base.unary(Unary::SquareRoot)));
        }
        let is_free =
            is_fast || self.source.language != Language::C && !given.term.scalar.is_floating();
        let multiplied = if is_free { -MAX_POWER..=MAX_POWER } else { -1..=2 };
        let Some(exponent) = exponent.filter(|it| multiplied.contains(it)) else {
            return Err(Obstacle::Other("a power that the compiler makes a call to pow".into()));
        };
        let one = Number::literal(1).converted(base.term.scalar);
        let Some(bits) = exponent.abs().checked_ilog2() else { return Ok(Value::Number(one)) };
        let base = self.kept(base)?;
        let mut product = base.clone();
        for bit in (0..bits).rev() {
            let root = if bit + 1 == bits { product } else { self.kept(product)? };
            product = root.clone().binary(Operator::Multiply, root);
            if exponent.abs() >> bit & 1 != 0 {
                product = product.binary(Operator::Multiply, base.clone());
            }
        }
        Ok(Value::Number(if exponent < 0 {
            one.binary(Operator::Divide, product)
        } else {
            product
        }))
    }

    /// Fortran's shifts fill with zeros, and keep the kind. `ishft` goes right by a negative count.
    fn logical_shift(&mut self, name: &str, value: &Expr, bits: &Expr) -> Known<Number> {
        let (value, bits) = (self.number(value)?, self.number(bits)?);
        let scalar = value.term.scalar;
        let count = bits.whole.as_ref().ok().and_then(Whole::as_constant);
        let right_by = match (name, count) {
            _ if scalar.is_floating() => return Err(Obstacle::Call(name.into())),
            ("shiftr", _) => bits,
            ("ishft", Some(..0)) => bits.unary(Unary::Negate),
            ("ishft", None) => return Err(Obstacle::Other("ishft by a count that varies".into())),
            _ => return Ok(value.binary(Operator::ShiftLeft, bits).converted(scalar)),
        };
        let unsigned = value.converted(Scalar::Unsigned(scalar.bytes()));
        Ok(unsigned.binary(Operator::ShiftRight, right_by).converted(scalar))
    }

    /// Puts a number into a new variable, so that it is computed once.
    pub(super) fn kept(&mut self, number: Number) -> Known<Number> {
        let location =
            Location::Variable(self.new_variable(
                &"a part of an expression".into(),
                Layout::Scalar(number.term.scalar),
            ));
        let guard = self.guard.take();
        let written = self.write(&location, Value::Number(number), 0);
        self.guard = guard;
        match written.and_then(|()| self.read(&location))? {
            Value::Number(kept) => Ok(kept),
            Value::Pointer(_) => Err(Obstacle::NotLinear),
        }
    }

    /// For a function of this file that only declares variables and returns a value.
    fn inline(&mut self, name: &Name, arguments: &[Expr]) -> Option<Known<Value>> {
        let index = self.source.defined.get(&(name.clone(), arguments.len()))?;
        let function = &self.source.unit.functions[*index];
        let [declarations @ .., Statement::Return { value: Some(result), .. }] = &function.body[..]
        else {
            return None;
        };
        let declared = declarations
            .iter()
            .map(|it| if let Statement::Declare(declared) = it { Some(declared) } else { None });
        let declared: Vec<_> = declared.collect::<Option<_>>()?;
        let values = arguments.iter().map(|it| self.value(it)).collect::<Known<Vec<_>>>();
        let callers_scopes = self.scopes.split_off(1);
        let value = self.scoped(|walk| {
            let values = values?;
            for declaration in declared {
                let variable = walk.declaration(declaration, true);
                if let Some(position) =
                    function.parameters.iter().position(|name| *name == declaration.name)
                {
                    walk.write(
                        &Location::Variable(variable),
                        values[position].clone(),
                        declaration.line,
                    )?;
                }
            }
            walk.value(result)
        });
        self.scopes.extend(callers_scopes);
        Some(value)
    }
}
