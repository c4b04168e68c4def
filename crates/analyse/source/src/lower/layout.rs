//! Types with numbers for their sizes.

use std::rc::Rc;

use super::values::{Known, Whole};
use super::{Obstacle, Walk};
use crate::Scalar;
use crate::affine::MAX_MAGNITUDE;
use crate::syntax::{Name, Type};

#[derive(Debug, Clone)]
pub enum Layout {
    Scalar(Scalar),
    /// What it points to is laid out on use, as a record may point to its own kind.
    Pointer {
        to: Rc<Type>,
        may_alias: bool,
    },
    Array(Rc<Array>),
    Record(Rc<Record>),
    Unknown(Name),
}

#[derive(Debug)]
pub struct Array {
    pub of: Layout,
    pub lower: Known<Whole>,
    /// `None` where the declaration leaves it open.
    pub length: Option<Known<Whole>>,
}

#[derive(Debug)]
pub struct Record {
    /// Each with its offset, which is not known after a member of unknown size.
    pub members: Vec<(Name, Known<i64>, Layout)>,
    bytes: Known<i64>,
    alignment: i64,
    sizes: u64,
}

impl Layout {
    pub fn bytes(&self) -> Option<i64> {
        match self {
            Self::Scalar(scalar) => Some(scalar.bytes().into()),
            Self::Pointer { .. } => Some(8),
            Self::Array(array) => {
                let length = array.length.as_ref()?.as_ref().ok()?.as_constant()?;
                array.of.bytes()?.checked_mul(length.max(0)).filter(|&bytes| bytes <= MAX_MAGNITUDE)
            }
            Self::Record(record) => record.bytes.clone().ok(),
            Self::Unknown(_) => None,
        }
    }

    /// Fails with the reason where its size is unknown, unless the declaration leaves that open.
    pub fn check(&self, name: &Name) -> Known<()> {
        match self {
            Self::Array(array) => {
                array.of.check(name)?;
                let Some(length) = array.length.clone().transpose()? else { return Ok(()) };
                length.as_constant().ok_or(Obstacle::NotLinear)?;
                let overflows = array.of.bytes().is_some() && self.bytes().is_none();
                if overflows { Err(Obstacle::TooLarge) } else { Ok(()) }
            }
            Self::Record(record) => record.bytes.clone().map(drop),
            Self::Unknown(what) => Err(Obstacle::Type(name.clone(), what.clone())),
            _ => Ok(()),
        }
    }

    /// The named sizes that its own size depends on.
    pub fn sizes(&self) -> u64 {
        match self {
            Self::Array(array) => {
                array.of.sizes() | array.length.iter().flatten().map(|it| it.sizes).sum::<u64>()
            }
            Self::Record(record) => record.sizes,
            _ => 0,
        }
    }

    fn alignment(&self) -> i64 {
        match self {
            Self::Array(array) => array.of.alignment(),
            Self::Record(record) => record.alignment,
            Self::Scalar(scalar) => scalar.part().bytes().into(),
            _ => self.bytes().unwrap_or(1),
        }
    }
}

impl Walk<'_> {
    pub(super) fn layout(&mut self, of_type: &Type) -> Layout {
        let layout = self.deeper(|walk| {
            Ok(match of_type {
                Type::Scalar(scalar) => Layout::Scalar(*scalar),
                Type::Pointer { to, may_alias } => {
                    Layout::Pointer { to: to.clone(), may_alias: *may_alias }
                }
                Type::Array { of, lower, length } => Layout::Array(Rc::new(Array {
                    of: walk.layout(of),
                    lower: lower.as_ref().map_or(Ok(Whole::constant(0)), |lower| walk.whole(lower)),
                    length: length.as_ref().map(|length| walk.whole(length)),
                })),
                Type::Record(name) => walk.record(name),
                Type::Unknown(what) => Layout::Unknown(what.clone()),
            })
        });
        layout.unwrap_or(Layout::Unknown("too involved".into()))
    }

    /// Each is laid out once, as records of records would multiply.
    fn record(&mut self, name: &Name) -> Layout {
        if let Some(known) = self.records.get(name) {
            return known.clone();
        }
        // A Fortran type can hold its own kind only through a pointer, as in a list or a tree.
        let to = Rc::new(Type::Record(name.clone()));
        self.records.insert(name.clone(), Layout::Pointer { to, may_alias: true });
        let layout = self.new_record(name);
        self.records.insert(name.clone(), layout.clone());
        layout
    }

    fn new_record(&mut self, name: &Name) -> Layout {
        let Some(fields) = self.source.unit.records.get(name) else {
            return Layout::Unknown(format!("{name}, which is not declared here").into());
        };
        let start = self.source.dialect.packing.as_ref().map_or(Ok(0), |flag| {
            Err(Obstacle::Other(format!("a structure, whose layout {flag} changes").into()))
        });
        let (mut members, mut end, mut alignment) = (Vec::new(), start, 1);
        let unnamed = Name::from("an unnamed struct");
        let aligned = |offset: i64, to: i64| (offset + to - 1) / to * to;
        for (member, of_type) in fields {
            let layout = self.layout(of_type);
            alignment = layout.alignment().max(alignment);
            let offset = end.map(|end| aligned(end, layout.alignment()));
            end = offset.clone().and_then(|offset| {
                layout.check(if name.starts_with("struct at ") { &unnamed } else { name })?;
                // An array of open size is kept elsewhere. This is about the size of its descriptor.
                Some(offset + layout.bytes().unwrap_or(64))
                    .filter(|&end| end <= MAX_MAGNITUDE)
                    .ok_or(Obstacle::TooLarge)
            });
            members.push((member.clone(), offset, layout));
        }
        Layout::Record(Rc::new(Record {
            sizes: members.iter().fold(0, |all, member| all | member.2.sizes()),
            members,
            bytes: end.map(|end| aligned(end, alignment)),
            alignment,
        }))
    }
}
