//! Computes the layout of declared types at the given sizes.

use std::rc::Rc;

use super::interpreter::Interpreter;
use super::layout::{Array, Layout, Member, Record};
use super::symbolic::SymbolicInt;
use crate::UnsupportedReason;
use crate::affine::MAX_MAGNITUDE;
use crate::syntax::{Field, Name, Type};

impl Interpreter<'_> {
    pub(super) fn layout(&mut self, of_type: &Type) -> Layout {
        let layout = self.with_limits(|interpreter| {
            Ok(match of_type {
                Type::Scalar(scalar) => Layout::Scalar(*scalar),
                Type::Pointer { to, may_alias } => {
                    Layout::Pointer { to: to.clone(), may_alias: *may_alias }
                }
                Type::Array { of, lower, length } => Layout::Array(Rc::new(Array {
                    of: interpreter.layout(of),
                    lower: lower
                        .as_ref()
                        .map_or(Ok(SymbolicInt::constant(0)), |lower| interpreter.symbolic(lower)),
                    length: length.as_ref().map(|length| interpreter.symbolic(length)),
                })),
                Type::Record(name) => interpreter.record(name),
                Type::Unknown(what) => Layout::Unknown(what.clone()),
            })
        });
        layout.unwrap_or(Layout::Unknown("too complex to analyse".into()))
    }

    /// Caches each record's layout, because nested records would otherwise take exponential time.
    fn record(&mut self, name: &Name) -> Layout {
        if let Some(known) = self.records.get(name) {
            return known.clone();
        }
        // A Fortran type can contain itself only through a pointer, as in a list or a tree.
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
            Err(UnsupportedReason::Other(
                format!("a structure, whose layout {flag} changes").into(),
            ))
        });
        let (mut members, mut end, mut alignment) = (Vec::new(), start, 1);
        let unnamed = Name::from("an unnamed struct");
        let aligned = |offset: i64, to: i64| (offset + to - 1) / to * to;
        for Field { name: member, of_type } in fields {
            let layout = self.layout(of_type);
            alignment = layout.alignment().max(alignment);
            let offset = end.map(|end| aligned(end, layout.alignment()));
            end = offset.clone().and_then(|offset| {
                layout.check(if name.starts_with("struct at ") { &unnamed } else { name })?;
                // An array of deferred size is stored elsewhere. Its descriptor takes about 64
                // bytes.
                Some(offset + layout.bytes().unwrap_or(64))
                    .filter(|&end| end <= MAX_MAGNITUDE)
                    .ok_or(UnsupportedReason::TooLarge)
            });
            members.push(Member { name: member.clone(), offset, layout });
        }
        Layout::Record(Rc::new(Record {
            sizes: members.iter().fold(0, |all, member| all | member.layout.sizes()),
            members,
            bytes: end.map(|end| aligned(end, alignment)),
            alignment,
        }))
    }
}
