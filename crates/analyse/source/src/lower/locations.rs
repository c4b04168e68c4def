//! Resolves expressions to variables or memory addresses, and reads and writes them.

use std::collections::HashMap;

use super::interpreter::{Interpreter, Item, Reference, Variable};
use super::layout::{Layout, Member};
use super::symbolic::{Resolved, SymbolicInt};
use super::values::{Address, AddressChange, Base, Contents, Number, Value};
use crate::syntax::{Expr, ExprKind, Name};
use crate::{
    Affine, Assignment, Language, NamedSize, Node, Operator, Scalar, Target, Term,
    UnsupportedReason,
};

/// A smaller literal is more likely a start index or a flag than a problem size.
const MIN_SIZE: i64 = 8;

/// An lvalue: a tracked variable or an address in memory.
pub enum Location {
    Variable(usize),
    Memory(Address),
}

impl Interpreter<'_> {
    /// Registers a named size and returns its value. A `-D` definition overrides `value`.
    pub(super) fn size(&mut self, name: &str, value: i64) -> SymbolicInt {
        let value = self.given.get(name).copied().unwrap_or(value);
        let known = self.sizes.iter().position(|size| size.name == name && size.value == value);
        let position = known.unwrap_or(self.sizes.len());
        // Sizes beyond the 64th do not fit the bit set, and are not tracked.
        if known.is_none() && position < u64::BITS as usize {
            self.sizes.push(NamedSize { name: name.to_owned(), value });
        }
        SymbolicInt::new(Affine::constant(value), 1u64.checked_shl(position as u32).unwrap_or(0))
    }

    /// The value of a variable that is assigned outside all loops, which may make it a named size.
    pub(super) fn as_named_size(
        &mut self,
        name: &Name,
        symbolic: Resolved<SymbolicInt>,
    ) -> Resolved<SymbolicInt> {
        let key = Some(&**name)
            .filter(|name| self.given.contains_key(*name))
            .or(name.rsplit('.').next())
            .unwrap_or(name);
        let derives_from_itself = |symbolic: &SymbolicInt| {
            self.sizes
                .iter()
                .enumerate()
                .any(|(bit, size)| size.name == key && symbolic.sizes >> bit & 1 != 0)
        };
        match symbolic {
            Ok(symbolic) if derives_from_itself(&symbolic) => Ok(symbolic),
            _ if self.given.contains_key(key) => Ok(self.size(key, 0)),
            Ok(symbolic) => Ok(match symbolic.as_constant() {
                Some(value) if symbolic.sizes == 0 && value >= MIN_SIZE => self.size(key, value),
                _ => symbolic,
            }),
            Err(missing @ UnsupportedReason::MissingSize(_)) => Err(missing),
            Err(_) => Err(UnsupportedReason::MissingSize(key.into())),
        }
    }

    /// The contents of a variable whose value is unknown, for the reason `why`.
    pub(super) fn unknown(&mut self, index: usize, why: UnsupportedReason) -> Contents {
        let (name, layout) =
            (self.variables[index].name.clone(), self.variables[index].layout.clone());
        let base = Base {
            name: name.clone(),
            variable: index,
            bytes: None,
            may_alias: false,
            moves_in: None,
        };
        match &layout {
            Layout::Scalar(scalar) if scalar.is_floating() => Contents::Nothing,
            Layout::Scalar(_) if self.depth == 0 => {
                Contents::SymbolicInt(self.as_named_size(&name, Err(why)))
            }
            Layout::Scalar(_) => Contents::SymbolicInt(Err(why)),
            Layout::Pointer { to, may_alias } => {
                let is_allocated =
                    matches!(&why, UnsupportedReason::Call(name) if name.contains("alloc"));
                let moves_in = self.depth.checked_sub(1).map(|depth| AddressChange { depth, why });
                Contents::Pointer(Address::new(
                    Base { may_alias: *may_alias && !is_allocated, moves_in, ..base },
                    self.layout(to),
                ))
            }
            Layout::Array(_) | Layout::Record(_) => {
                Contents::Pointer(Address::new(Base { bytes: layout.bytes(), ..base }, layout))
            }
            _ => Contents::Nothing,
        }
    }

    /// Marks the value of a variable as unknown.
    pub(super) fn invalidate(&mut self, index: usize, why: UnsupportedReason) {
        if !matches!(self.variables[index].layout, Layout::Array(_) | Layout::Record(_)) {
            self.variables[index].contents = self.unknown(index, why);
        }
    }

    /// Creates a variable without adding it to a scope.
    pub(super) fn new_variable(&mut self, name: &Name, layout: Layout) -> usize {
        self.variables.push(Variable { name: name.clone(), layout, contents: Contents::Nothing });
        let index = self.variables.len() - 1;
        self.variables[index].contents =
            self.unknown(index, UnsupportedReason::MissingSize(name.clone()));
        index
    }

    pub(super) fn declare(&mut self, name: &Name, layout: Layout) -> usize {
        let index = self.new_variable(name, layout);
        self.scopes.last_mut().map(|scope| scope.insert(name.clone(), index));
        index
    }

    pub(super) fn scoped<T>(&mut self, within: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.push(HashMap::new());
        let result = within(self);
        self.scopes.pop();
        result
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name)).copied()
    }

    /// Looks up a name. An undeclared one is assumed to be a size, or a constant from a header or
    /// module that was not read.
    pub(super) fn find_or_assume(&mut self, name: &Name) -> usize {
        self.find(name).unwrap_or_else(|| {
            let is_real = self.source.language != Language::C
                && !name.starts_with(|first| ('i'..='n').contains(&first));
            let is_size = self.given.contains_key(&**name)
                || self.source.unit.constants.contains_key(name)
                || name.starts_with("size_");
            let constant = self.source.unit.constants.get(name);
            let usual = if is_real && !is_size { Scalar::Real(4) } else { Scalar::INT };
            let depth = std::mem::take(&mut self.depth);
            let index =
                self.new_variable(name, Layout::Scalar(constant.map_or(usual, |it| it.scalar)));
            self.depth = depth;
            if let Some(constant) = constant {
                self.variables[index].contents =
                    Contents::SymbolicInt(Ok(self.size(name, constant.bits)));
            }
            self.scopes[0].insert(name.clone(), index);
            index
        })
    }

    pub(super) fn location(&mut self, expr: &Expr) -> Resolved<Location> {
        let address = match &expr.form {
            ExprKind::Name(name) => {
                let index = self.find_or_assume(name);
                match &self.variables[index] {
                    Variable {
                        layout: Layout::Array(_) | Layout::Record(_),
                        contents: Contents::Pointer(address),
                        ..
                    } => address.clone(),
                    _ => return Ok(Location::Variable(index)),
                }
            }
            ExprKind::Index(array, index) => {
                let (first, index) = (self.pointer(array)?, self.symbolic(index)?);
                first.shifted(&index)?
            }
            ExprKind::Dereference(pointer) => self.pointer(pointer)?,
            ExprKind::Member(record, member) => {
                self.with_limits(|interpreter| interpreter.member(record, member))?
            }
            ExprKind::Other(what) => return Err(UnsupportedReason::Other(what.clone())),
            ExprKind::Call(name, _) => return Err(UnsupportedReason::Call(name.clone())),
            _ => {
                return Err(UnsupportedReason::Other(
                    "an assignment to something that is not a variable or an array element".into(),
                ));
            }
        };
        // A scalar or pointer at a fixed address, such as `grid->nx`, is treated as a variable.
        let is_element = matches!(expr.form, ExprKind::Index(..))
            || address
                .path
                .as_ref()
                .is_some_and(|it| it.contains('[') && !self.given.contains_key(&**it));
        let is_given = address.path.as_ref().is_some_and(|it| self.given.contains_key(&**it));
        match (&address.path, &address.layout) {
            (Some(path), Layout::Scalar(_) | Layout::Pointer { .. })
                if (!is_element || is_given) && address.base.moves_in.is_none() =>
            {
                if !self.paths.contains_key(path) {
                    let depth = std::mem::take(&mut self.depth);
                    let index = self.new_variable(path, address.layout.clone());
                    self.depth = depth;
                    self.paths.insert(path.clone(), index);
                }
                Ok(Location::Variable(self.paths[path]))
            }
            _ => Ok(Location::Memory(address)),
        }
    }

    fn member(&mut self, record: &Expr, member: &Name) -> Resolved<Address> {
        let no_record = || {
            UnsupportedReason::Other(
                format!("the member {member} of something that is not declared here").into(),
            )
        };
        let Location::Memory(mut address) = self.location(record)? else { return Err(no_record()) };
        // This handles Fortran's `z(i)%re` and `z(i)%im`.
        if let Some([real, imaginary]) = address.parts() {
            return Ok(if &**member == "im" { imaginary } else { real });
        }
        let Layout::Record(record) = address.layout.clone() else {
            return Err(address.layout.check(&address.base.name).err().unwrap_or_else(no_record));
        };
        let Member { offset, layout, .. } =
            record.members.iter().find(|it| it.name == *member).ok_or_else(no_record)?;
        address.layout = layout.clone();
        let is_single = address.path.as_ref().is_some_and(|path| !path.contains('['))
            && address.base.moves_in.is_none();
        let is_out_of_line = match layout {
            Layout::Array(array) => array.length.is_none(),
            _ => matches!(layout, Layout::Pointer { .. }),
        };
        let name: Name = format!(
            "{}.{member}",
            address.path.as_ref().filter(|_| is_single).unwrap_or(&address.base.name)
        )
        .into();
        address.path = address.path.map(|path| format!("{path}.{member}").into());
        // Each member of a single record counts as a separate array, and so does the target of a
        // pointer member.
        if is_single || is_out_of_line {
            address.base = Base {
                name,
                bytes: layout.bytes().filter(|_| is_single),
                ..(*address.base).clone()
            }
            .into();
        } else {
            address.offset = address
                .offset
                .plus(&Affine::constant(offset.clone()?), 1)
                .ok_or(UnsupportedReason::TooLarge)?;
        }
        if is_out_of_line && !is_single && !matches!(layout, Layout::Pointer { .. }) {
            address.rows.push(std::mem::take(&mut address.offset));
        }
        Ok(address)
    }

    /// The address that an expression points to.
    pub(super) fn pointer(&mut self, expr: &Expr) -> Resolved<Address> {
        match self.value(expr)? {
            Value::Pointer(address) => Ok(address),
            Value::Number(_) => {
                let name = expr.name().map_or("something", |name| name);
                Err(UnsupportedReason::Other(
                    format!("a subscript on {name}, which is not declared here as an array").into(),
                ))
            }
        }
    }

    pub(super) fn read(&mut self, location: &Location) -> Resolved<Value> {
        let address = match location {
            Location::Memory(address) => address,
            &Location::Variable(index) => {
                let Variable { name, layout, contents } = &self.variables[index];
                let symbolic = match contents {
                    Contents::Pointer(address) => return Ok(Value::Pointer(address.clone())),
                    Contents::SymbolicInt(symbolic) => symbolic.clone(),
                    Contents::Nothing => Err(UnsupportedReason::NonAffineUpdate(name.clone())),
                };
                let &Layout::Scalar(scalar) = layout else {
                    return Err(layout.check(name).err().unwrap_or(UnsupportedReason::NotAffine));
                };
                return Ok(Value::Number(match symbolic {
                    Ok(symbolic) => Number::integer(symbolic, scalar),
                    symbolic => {
                        Number { term: Term { scalar, node: Node::Variable(index) }, symbolic }
                    }
                }));
            }
        };
        match address.layout.clone() {
            Layout::Scalar(scalar) => {
                if let Some(parts) = address.unaligned_parts() {
                    return self.read_parts(parts, scalar);
                }
                let symbolic = match &address.path {
                    Some(path) if path.contains('[') && !scalar.is_floating() => {
                        UnsupportedReason::MissingSize(path.clone())
                    }
                    _ => UnsupportedReason::IndirectAccess(address.base.name.clone()),
                };
                self.references.push(Reference { address: address.clone(), scalar });
                let term = Term { scalar, node: Node::Load(self.references.len() - 1) };
                Ok(Value::Number(Number { term, symbolic: Err(symbolic) }))
            }
            Layout::Array(array) => {
                let first = Address { layout: array.of.clone(), ..address.clone() };
                let back =
                    SymbolicInt::constant(0).combine(Operator::Subtract, &array.lower.clone()?)?;
                // A subscript with an unknown stride is only compared with others, so its lower
                // bound does not matter.
                let is_shifted = back.as_constant() != Some(0) && array.of.bytes().is_some();
                Ok(Value::Pointer(if is_shifted {
                    Address { path: address.path.clone(), ..first.shifted(&back)? }
                } else {
                    first
                }))
            }
            // In an array of pointers, the pointer's position becomes one more subscript.
            Layout::Pointer { to, may_alias } => {
                let base = Base { bytes: None, may_alias, ..(*address.base).clone() }.into();
                let rows = [&address.rows[..], &[address.offset]].concat();
                Ok(Value::Pointer(Address {
                    base,
                    rows,
                    offset: Affine::default(),
                    layout: self.layout(&to),
                    path: None,
                    sizes: address.sizes,
                }))
            }
            Layout::Record(_) => {
                Err(UnsupportedReason::Other("a copy of a whole structure or derived type".into()))
            }
            Layout::Unknown(what) => Err(UnsupportedReason::Type(address.base.name.clone(), what)),
        }
    }

    pub(super) fn write(&mut self, location: &Location, value: Value, line: u32) -> Resolved<()> {
        let (name, layout) = match location {
            &Location::Variable(index) => {
                (self.variables[index].name.clone(), self.variables[index].layout.clone())
            }
            Location::Memory(address) => (address.base.name.clone(), address.layout.clone()),
        };
        let (scalar, number) = match (&layout, value, location) {
            (Layout::Pointer { to, .. }, Value::Pointer(address), &Location::Variable(index)) => {
                self.variables[index].contents =
                    Contents::Pointer(Address { layout: self.layout(to), ..address });
                return Ok(());
            }
            (&Layout::Scalar(scalar), Value::Number(number), _) => {
                (scalar, number.converted(scalar))
            }
            (Layout::Unknown(what), ..) => return Err(UnsupportedReason::Type(name, what.clone())),
            _ => {
                return Err(UnsupportedReason::Other(
                    format!("an assignment to {name} of a value that is not a scalar").into(),
                ));
            }
        };
        let target = match *location {
            Location::Variable(index) if scalar.is_floating() => Target::Variable(index),
            Location::Variable(index) => {
                let symbolic = if self.depth == 0 {
                    self.as_named_size(&name, number.symbolic)
                } else {
                    number.symbolic
                };
                // A known value is propagated to its uses and needs no code. Under a condition, it
                // may become unknown later.
                let needs_code = symbolic.is_err() || self.guard.is_some();
                self.variables[index].contents = Contents::SymbolicInt(symbolic);
                if !needs_code {
                    return Ok(());
                }
                Target::Variable(index)
            }
            Location::Memory(ref address) => {
                if let Some(parts) = address.unaligned_parts() {
                    return self.write_parts(parts, number, line);
                }
                self.references.push(Reference { address: address.clone(), scalar });
                Target::Store(self.references.len() - 1)
            }
        };
        self.items.push(Item::Assignment(Assignment {
            target,
            value: number.term,
            guard: self.guard.clone(),
            line,
        }));
        Ok(())
    }
}
