//! The memory layout of types: their sizes, alignments and member offsets.

use std::rc::Rc;

use super::symbolic::{Resolved, SymbolicInt};
use crate::affine::MAX_MAGNITUDE;
use crate::syntax::{Name, Type};
use crate::{Scalar, UnsupportedReason};

#[derive(Debug, Clone)]
pub enum Layout {
    Scalar(Scalar),
    /// The pointee is laid out on use, because a record may point to its own type.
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
    pub lower: Resolved<SymbolicInt>,
    /// The number of elements, or `None` if the declaration does not give it.
    pub length: Option<Resolved<SymbolicInt>>,
}

#[derive(Debug)]
pub struct Record {
    pub members: Vec<Member>,
    pub bytes: Resolved<i64>,
    pub alignment: i64,
    pub sizes: u64,
}

#[derive(Debug)]
pub struct Member {
    pub name: Name,
    /// The offset in bytes. It is unknown after a member of unknown size.
    pub offset: Resolved<i64>,
    pub layout: Layout,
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

    /// Fails with the reason if the size is unknown, unless the declaration simply omits it.
    pub fn check(&self, name: &Name) -> Resolved<()> {
        match self {
            Self::Array(array) => {
                array.of.check(name)?;
                let Some(length) = array.length.clone().transpose()? else { return Ok(()) };
                length.as_constant().ok_or(UnsupportedReason::NotAffine)?;
                let overflows = array.of.bytes().is_some() && self.bytes().is_none();
                if overflows { Err(UnsupportedReason::TooLarge) } else { Ok(()) }
            }
            Self::Record(record) => record.bytes.clone().map(drop),
            Self::Unknown(what) => Err(UnsupportedReason::Type(name.clone(), what.clone())),
            _ => Ok(()),
        }
    }

    /// The bit set of the named sizes that the type's size depends on.
    pub fn sizes(&self) -> u64 {
        match self {
            Self::Array(array) => {
                array.of.sizes() | array.length.iter().flatten().map(|it| it.sizes).sum::<u64>()
            }
            Self::Record(record) => record.sizes,
            _ => 0,
        }
    }

    pub fn alignment(&self) -> i64 {
        match self {
            Self::Array(array) => array.of.alignment(),
            Self::Record(record) => record.alignment,
            Self::Scalar(scalar) => scalar.part().bytes().into(),
            _ => self.bytes().unwrap_or(1),
        }
    }
}
