//! Lowers calls: intrinsics, inlining of one-line functions, and propagation of sizes from callers.

use std::collections::HashMap;

use super::interpreter::{Interpreter, KnownArgument, Variable, WatchedCallee};
use super::layout::Layout;
use super::locations::Location;
use super::symbolic::{Resolved, SymbolicInt};
use super::values::{Address, Contents, Number, Value};
use crate::syntax::{Expr, Name, Statement};
use crate::{Affine, Language, Operator, Scalar, Unary, UnsupportedReason};

/// The search for sizes follows the call graph up this many levels, and skips functions with more
/// than [`MAX_CALLERS`] callers.
const MAX_CALLER_LEVELS: usize = 3;
const MAX_CALLERS: usize = 4;
const MAX_POWER: i64 = 64;

impl Interpreter<'_> {
    /// The arguments on which all call sites in the file agree, by position.
    pub(super) fn arguments_of(
        &mut self,
        function: usize,
        level: usize,
    ) -> Vec<Option<KnownArgument>> {
        let name = &self.source.unit.functions[function].name;
        let callers = self
            .source
            .callers
            .get(name)
            .filter(|it| level < MAX_CALLER_LEVELS && it.len() <= MAX_CALLERS);
        let mut calls = Vec::new();
        for &caller in callers.into_iter().flatten() {
            let arguments = self.arguments_of(caller, level + 1);
            self.watched = Some(WatchedCallee { name: name.clone(), calls: Vec::new() });
            let source = self.source;
            let body = source.call_summaries[caller].get_or_init(|| {
                super::call_summary::summarise_calls(source, &source.unit.functions[caller].body)
            });
            self.function(caller, body, &arguments);
            let seen = self.watched.take().map_or_else(Vec::new, |callee| callee.calls);
            // A call that the interpreter did not reach could pass anything.
            if seen.is_empty() {
                return Vec::new();
            }
            calls.extend(seen);
        }
        let agreed = |left: Vec<Option<KnownArgument>>, right: Vec<Option<KnownArgument>>| {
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
        arguments: &[Option<KnownArgument>],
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

    /// Binds a parameter to the value that its callers pass.
    fn receive(
        &mut self,
        variable: usize,
        passed: &KnownArgument,
        parameters: &[Option<Variable>],
    ) {
        let Variable { name, contents, .. } = self.variables[variable].clone();
        self.variables[variable].contents = match (passed, contents) {
            (KnownArgument::SymbolicInt(symbolic), Contents::SymbolicInt(_)) => {
                Contents::SymbolicInt(self.as_named_size(&name, Ok(symbolic.clone())))
            }
            (&KnownArgument::Alias { position, offset }, Contents::Pointer(own)) => {
                let Some(Some(Variable { contents: Contents::Pointer(other), .. })) =
                    parameters.get(position)
                else {
                    return;
                };
                let offset = Affine::constant(other.offset.constant.saturating_add(offset));
                Contents::Pointer(Address { base: other.base.clone(), offset, ..own })
            }
            _ => return,
        };
    }

    pub(super) fn call(&mut self, name: &Name, arguments: &[Expr]) -> Resolved<Value> {
        if self.watched.as_ref().is_some_and(|callee| callee.name == *name) {
            let (mut passed, mut addresses) = (Vec::new(), Vec::<(usize, Address)>::new());
            for argument in arguments {
                passed.push(match self.value(argument) {
                    Ok(Value::Number(it)) => it
                        .symbolic
                        .ok()
                        .filter(|it| it.as_constant().is_some())
                        .map(KnownArgument::SymbolicInt),
                    Ok(Value::Pointer(address)) => {
                        let alias = addresses.iter().find_map(|(position, earlier)| {
                            let offset = address.offset_from(earlier)?.as_constant()?;
                            Some(KnownArgument::Alias { position: *position, offset })
                        });
                        addresses.push((passed.len(), address));
                        alias
                    }
                    Err(_) => None,
                });
            }
            if let Some(callee) = &mut self.watched {
                callee.calls.push(passed);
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
                    return Err(UnsupportedReason::Call("csqrt".into()));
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
            // A complex argument keeps its kind. Any other is converted to the default real.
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
                let size = self.store_in_temporary(size)?;
                let is_negative = self.number(sign)?.binary(Operator::Less, Number::literal(0));
                let negated = size.clone().unary(Unary::Negate);
                Ok(Value::Number(Number::select(
                    is_negative.term,
                    Err(UnsupportedReason::NotAffine),
                    negated,
                    size,
                )))
            }
            _ => Err(UnsupportedReason::Call(name.clone())),
        }
    }

    fn fold(&mut self, operator: Operator, arguments: &[Expr]) -> Resolved<Value> {
        let first = self.number(&arguments[0])?;
        let next = |left: Number, right| Ok(left.binary(operator, self.number(right)?));
        arguments[1..].iter().take(100).try_fold(first, next).map(Value::Number)
    }

    /// Expands integer powers to products where compilers do: if the rounding is unchanged, if a
    /// Fortran exponent has integer type, or if fast math is on.
    fn power(&mut self, base: &Expr, exponent: &Expr) -> Resolved<Value> {
        let (base, given) = (self.number(base)?, self.number(exponent)?);
        let exponent = given.symbolic.as_ref().ok().and_then(SymbolicInt::as_constant);
        if let Some((symbolic, exponent)) = base
            .symbolic
            .as_ref()
            .ok()
            .filter(|_| !base.term.scalar.is_floating())
            .zip(exponent.filter(|it| (0..64).contains(it)))
        {
            let raised = (0..exponent).try_fold(SymbolicInt::constant(1), |product, _| {
                product.combine(Operator::Multiply, symbolic)
            });
            if let Ok(raised) = raised {
                return Ok(Value::Number(Number::integer(raised, base.term.scalar.promoted())));
            }
        }
        let has_fast_math = self.source.dialect.has_fast_math;
        if has_fast_math && given.constant() == Some(0.5) && !base.term.scalar.is_complex() {
            return Ok(Value::Number(base.unary(Unary::SquareRoot)));
        }
        let may_expand = has_fast_math
            || self.source.language != Language::C && !given.term.scalar.is_floating();
        let multiplied = if may_expand { -MAX_POWER..=MAX_POWER } else { -1..=2 };
        let Some(exponent) = exponent.filter(|it| multiplied.contains(it)) else {
            return Err(UnsupportedReason::Other("a power that compiles to a call to pow".into()));
        };
        let one = Number::literal(1).converted(base.term.scalar);
        let Some(bits) = exponent.abs().checked_ilog2() else { return Ok(Value::Number(one)) };
        let base = self.store_in_temporary(base)?;
        let mut product = base.clone();
        for bit in (0..bits).rev() {
            let root = if bit + 1 == bits { product } else { self.store_in_temporary(product)? };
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

    /// Fortran's shifts fill with zeros and keep the kind. `ishft` shifts right if the count is
    /// negative.
    fn logical_shift(&mut self, name: &str, value: &Expr, bits: &Expr) -> Resolved<Number> {
        let (value, bits) = (self.number(value)?, self.number(bits)?);
        let scalar = value.term.scalar;
        let count = bits.symbolic.as_ref().ok().and_then(SymbolicInt::as_constant);
        let right_by = match (name, count) {
            _ if scalar.is_floating() => return Err(UnsupportedReason::Call(name.into())),
            ("shiftr", _) => bits,
            ("ishft", Some(..0)) => bits.unary(Unary::Negate),
            ("ishft", None) => {
                return Err(UnsupportedReason::Other("ishft with a variable shift count".into()));
            }
            _ => return Ok(value.binary(Operator::ShiftLeft, bits).converted(scalar)),
        };
        let unsigned = value.converted(Scalar::Unsigned(scalar.bytes()));
        Ok(unsigned.binary(Operator::ShiftRight, right_by).converted(scalar))
    }

    /// Stores a number in a new temporary, so that it is computed only once.
    pub(super) fn store_in_temporary(&mut self, number: Number) -> Resolved<Number> {
        let location =
            Location::Variable(self.new_variable(
                &"a part of an expression".into(),
                Layout::Scalar(number.term.scalar),
            ));
        let guard = self.guard.take();
        let written = self.write(&location, Value::Number(number), 0);
        self.guard = guard;
        match written.and_then(|()| self.read(&location))? {
            Value::Number(stored) => Ok(stored),
            Value::Pointer(_) => Err(UnsupportedReason::NotAffine),
        }
    }

    /// Inlines a function of this file that consists only of declarations and a `return`.
    fn inline(&mut self, name: &Name, arguments: &[Expr]) -> Option<Resolved<Value>> {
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
        let values = arguments.iter().map(|it| self.value(it)).collect::<Resolved<Vec<_>>>();
        let callers_scopes = self.scopes.split_off(1);
        let value = self.scoped(|interpreter| {
            let values = values?;
            for declaration in declared {
                let variable = interpreter.declaration(declaration, true);
                if let Some(position) =
                    function.parameters.iter().position(|name| *name == declaration.name)
                {
                    interpreter.write(
                        &Location::Variable(variable),
                        values[position].clone(),
                        declaration.line,
                    )?;
                }
            }
            interpreter.value(result)
        });
        self.scopes.extend(callers_scopes);
        Some(value)
    }
}
