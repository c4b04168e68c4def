//! Variables, and the places in memory that expressions name.

use std::collections::HashMap;

use super::layout::Layout;
use super::values::{Base, Held, Known, Number, Place, Value, Whole};
use super::{Item, Obstacle, Reference, Variable, Walk};
use crate::syntax::{Expr, Form, Name};
use crate::{Affine, Assignment, Language, Node, Operator, Scalar, Target, Term};

/// A smaller literal is more likely a start or a flag than a size.
const LEAST_SIZE: i64 = 8;

pub enum Location {
    Variable(usize),
    Memory(Place),
}

impl Walk<'_> {
    /// A value that stands for a named size. `-D` overrides it.
    pub(super) fn size(&mut self, name: &str, value: i64) -> Whole {
        let value = self.given.get(name).copied().unwrap_or(value);
        let known = self.sizes.iter().position(|(known, at)| known == name && *at == value);
        let position = known.unwrap_or(self.sizes.len());
        // Later ones have no bit.
        if known.is_none() && position < u64::BITS as usize {
            self.sizes.push((name.to_owned(), value));
        }
        Whole::new(Affine::constant(value), 1u64.checked_shl(position as u32).unwrap_or(0))
    }

    /// What a variable outside the loops holds, given what the code puts into it.
    pub(super) fn sized(&mut self, name: &Name, whole: Known<Whole>) -> Known<Whole> {
        let key = Some(&**name)
            .filter(|name| self.given.contains_key(*name))
            .or(name.rsplit('.').next())
            .unwrap_or(name);
        let derives_from_itself = |whole: &Whole| {
            self.sizes
                .iter()
                .enumerate()
                .any(|(bit, (known, _))| known == key && whole.sizes >> bit & 1 != 0)
        };
        match whole {
            Ok(whole) if derives_from_itself(&whole) => Ok(whole),
            _ if self.given.contains_key(key) => Ok(self.size(key, 0)),
            Ok(whole) => Ok(match whole.as_constant() {
                Some(value) if whole.sizes == 0 && value >= LEAST_SIZE => self.size(key, value),
                _ => whole,
            }),
            Err(missing @ Obstacle::MissingSize(_)) => Err(missing),
            Err(_) => Err(Obstacle::MissingSize(key.into())),
        }
    }

    /// What a variable holds where nothing is known but why.
    pub(super) fn unknown(&mut self, index: usize, why: Obstacle) -> Held {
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
            Layout::Scalar(scalar) if scalar.is_floating() => Held::Nothing,
            Layout::Scalar(_) if self.depth == 0 => Held::Whole(self.sized(&name, Err(why))),
            Layout::Scalar(_) => Held::Whole(Err(why)),
            Layout::Pointer { to, may_alias } => {
                let is_allocated = matches!(&why, Obstacle::Call(name) if name.contains("alloc"));
                let moves_in = self.depth.checked_sub(1).map(|depth| (depth, why));
                Held::Pointer(Place::new(
                    Base { may_alias: *may_alias && !is_allocated, moves_in, ..base },
                    self.layout(to),
                ))
            }
            Layout::Array(_) | Layout::Record(_) => {
                Held::Pointer(Place::new(Base { bytes: layout.bytes(), ..base }, layout))
            }
            _ => Held::Nothing,
        }
    }

    pub(super) fn forget(&mut self, index: usize, why: Obstacle) {
        if !matches!(self.variables[index].layout, Layout::Array(_) | Layout::Record(_)) {
            self.variables[index].held = self.unknown(index, why);
        }
    }

    /// It is in no scope yet.
    pub(super) fn new_variable(&mut self, name: &Name, layout: Layout) -> usize {
        self.variables.push(Variable { name: name.clone(), layout, held: Held::Nothing });
        let index = self.variables.len() - 1;
        self.variables[index].held = self.unknown(index, Obstacle::MissingSize(name.clone()));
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

    /// A name that nothing declares is a size, or a constant of a header or module that was not read.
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
                self.variables[index].held = Held::Whole(Ok(self.size(name, constant.bits)));
            }
            self.scopes[0].insert(name.clone(), index);
            index
        })
    }

    pub(super) fn location(&mut self, expr: &Expr) -> Known<Location> {
        let place = match &expr.form {
            Form::Name(name) => {
                let index = self.find_or_assume(name);
                match &self.variables[index] {
                    Variable {
                        layout: Layout::Array(_) | Layout::Record(_),
                        held: Held::Pointer(place),
                        ..
                    } => place.clone(),
                    _ => return Ok(Location::Variable(index)),
                }
            }
            Form::Index(array, index) => {
                let (first, index) = (self.pointer(array)?, self.whole(index)?);
                first.shifted(&index)?
            }
            Form::Dereference(pointer) => self.pointer(pointer)?,
            Form::Member(record, member) => self.deeper(|walk| walk.member(record, member))?,
            Form::Other(what) => return Err(Obstacle::Other(what.clone())),
            Form::Call(name, _) => return Err(Obstacle::Call(name.clone())),
            _ => {
                return Err(Obstacle::Other(
                    "an assignment to something that is no variable".into(),
                ));
            }
        };
        // One number or pointer at a fixed place, such as `grid->nx`, is as good as a variable.
        let is_element = matches!(expr.form, Form::Index(..))
            || place
                .path
                .as_ref()
                .is_some_and(|it| it.contains('[') && !self.given.contains_key(&**it));
        let is_given = place.path.as_ref().is_some_and(|it| self.given.contains_key(&**it));
        match (&place.path, &place.layout) {
            (Some(path), Layout::Scalar(_) | Layout::Pointer { .. })
                if (!is_element || is_given) && place.base.moves_in.is_none() =>
            {
                if !self.paths.contains_key(path) {
                    let depth = std::mem::take(&mut self.depth);
                    let index = self.new_variable(path, place.layout.clone());
                    self.depth = depth;
                    self.paths.insert(path.clone(), index);
                }
                Ok(Location::Variable(self.paths[path]))
            }
            _ => Ok(Location::Memory(place)),
        }
    }

    fn member(&mut self, record: &Expr, member: &Name) -> Known<Place> {
        let no_record = || {
            Obstacle::Other(
                format!("the member {member} of something that is not declared here").into(),
            )
        };
        let Location::Memory(mut place) = self.location(record)? else { return Err(no_record()) };
        // Fortran's `z(i)%re` and `z(i)%im`.
        if let Some([real, imaginary]) = place.parts() {
            return Ok(if &**member == "im" { imaginary } else { real });
        }
        let Layout::Record(record) = place.layout.clone() else {
            return Err(place.layout.check(&place.base.name).err().unwrap_or_else(no_record));
        };
        let (_, offset, layout) =
            record.members.iter().find(|it| it.0 == *member).ok_or_else(no_record)?;
        place.layout = layout.clone();
        let is_single = place.path.as_ref().is_some_and(|path| !path.contains('['))
            && place.base.moves_in.is_none();
        let is_elsewhere = match layout {
            Layout::Array(array) => array.length.is_none(),
            _ => matches!(layout, Layout::Pointer { .. }),
        };
        let name: Name = format!(
            "{}.{member}",
            place.path.as_ref().filter(|_| is_single).unwrap_or(&place.base.name)
        )
        .into();
        place.path = place.path.map(|path| format!("{path}.{member}").into());
        // The members of one record are arrays in their own right, and so is what a member points to.
        if is_single || is_elsewhere {
            place.base =
                Base { name, bytes: layout.bytes().filter(|_| is_single), ..(*place.base).clone() }
                    .into();
        } else {
            place.offset = place
                .offset
                .plus(&Affine::constant(offset.clone()?), 1)
                .ok_or(Obstacle::TooLarge)?;
        }
        if is_elsewhere && !is_single && !matches!(layout, Layout::Pointer { .. }) {
            place.rows.push(std::mem::take(&mut place.offset));
        }
        Ok(place)
    }

    /// The place that an expression points to.
    pub(super) fn pointer(&mut self, expr: &Expr) -> Known<Place> {
        match self.value(expr)? {
            Value::Pointer(place) => Ok(place),
            Value::Number(_) => {
                let name = expr.name().map_or("something", |name| name);
                Err(Obstacle::Other(
                    format!("a subscript on {name}, which is not declared here as an array").into(),
                ))
            }
        }
    }

    pub(super) fn read(&mut self, location: &Location) -> Known<Value> {
        let place = match location {
            Location::Memory(place) => place,
            &Location::Variable(index) => {
                let Variable { name, layout, held } = &self.variables[index];
                let whole = match held {
                    Held::Pointer(place) => return Ok(Value::Pointer(place.clone())),
                    Held::Whole(whole) => whole.clone(),
                    Held::Nothing => Err(Obstacle::Changes(name.clone())),
                };
                let &Layout::Scalar(scalar) = layout else {
                    return Err(layout.check(name).err().unwrap_or(Obstacle::NotLinear));
                };
                return Ok(Value::Number(match whole {
                    Ok(whole) => Number::integer(whole, scalar),
                    whole => Number { term: Term { scalar, node: Node::Variable(index) }, whole },
                }));
            }
        };
        match place.layout.clone() {
            Layout::Scalar(scalar) => {
                if let Some(parts) = place.unaligned_parts() {
                    return self.read_parts(parts, scalar);
                }
                let whole = match &place.path {
                    Some(path) if path.contains('[') && !scalar.is_floating() => {
                        Obstacle::MissingSize(path.clone())
                    }
                    _ => Obstacle::Indirect(place.base.name.clone()),
                };
                self.references.push(Reference { place: place.clone(), scalar });
                let term = Term { scalar, node: Node::Load(self.references.len() - 1) };
                Ok(Value::Number(Number { term, whole: Err(whole) }))
            }
            Layout::Array(array) => {
                let first = Place { layout: array.of.clone(), ..place.clone() };
                let back = Whole::constant(0).combine(Operator::Subtract, &array.lower.clone()?)?;
                // A subscript of open stride is only ever compared with others, so it needs no origin.
                let is_shifted = back.as_constant() != Some(0) && array.of.bytes().is_some();
                Ok(Value::Pointer(if is_shifted {
                    Place { path: place.path.clone(), ..first.shifted(&back)? }
                } else {
                    first
                }))
            }
            // A table of pointers: its position is one more subscript.
            Layout::Pointer { to, may_alias } => {
                let base = Base { bytes: None, may_alias, ..(*place.base).clone() }.into();
                let rows = [&place.rows[..], &[place.offset]].concat();
                Ok(Value::Pointer(Place {
                    base,
                    rows,
                    offset: Affine::default(),
                    layout: self.layout(&to),
                    path: None,
                    sizes: place.sizes,
                }))
            }
            Layout::Record(_) => Err(Obstacle::Other("a copy of a whole record".into())),
            Layout::Unknown(what) => Err(Obstacle::Type(place.base.name.clone(), what)),
        }
    }

    pub(super) fn write(&mut self, location: &Location, value: Value, line: u32) -> Known<()> {
        let (name, layout) = match location {
            &Location::Variable(index) => {
                (self.variables[index].name.clone(), self.variables[index].layout.clone())
            }
            Location::Memory(place) => (place.base.name.clone(), place.layout.clone()),
        };
        let (scalar, number) = match (&layout, value, location) {
            (Layout::Pointer { to, .. }, Value::Pointer(place), &Location::Variable(index)) => {
                self.variables[index].held =
                    Held::Pointer(Place { layout: self.layout(to), ..place });
                return Ok(());
            }
            (&Layout::Scalar(scalar), Value::Number(number), _) => {
                (scalar, number.converted(scalar))
            }
            (Layout::Unknown(what), ..) => return Err(Obstacle::Type(name, what.clone())),
            _ => {
                return Err(Obstacle::Other(
                    format!("an assignment to {name} of something that is not one number").into(),
                ));
            }
        };
        let target = match *location {
            Location::Variable(index) if scalar.is_floating() => Target::Variable(index),
            Location::Variable(index) => {
                let whole =
                    if self.depth == 0 { self.sized(&name, number.whole) } else { number.whole };
                // What is known is put in wherever it is used. Under a condition it may not stay known.
                let needs_code = whole.is_err() || self.guard.is_some();
                self.variables[index].held = Held::Whole(whole);
                if !needs_code {
                    return Ok(());
                }
                Target::Variable(index)
            }
            Location::Memory(ref place) => {
                if let Some(parts) = place.unaligned_parts() {
                    return self.write_parts(parts, number, line);
                }
                self.references.push(Reference { place: place.clone(), scalar });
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
