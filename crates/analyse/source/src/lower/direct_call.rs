//! Works out how to call a function so that it runs only one nest, at the modelled sizes.

use super::interpreter::{Interpreter, Item, LoopItem, Variable};
use super::layout::Layout;
use super::values::{Base, Contents};
use crate::{Argument, Call, Language, NamedSize, NotCallable, UnsupportedReason};

/// The base address of a nest's array, and the number of the array's bytes that precede it. An
/// array whose rows are reached through pointers or a descriptor has no origin.
#[derive(Clone, Copy)]
pub(super) struct ArrayOrigin<'a> {
    pub base: &'a Base,
    pub bytes_before: i64,
}

/// Whether the items are only plain assignments and the next inner loop.
fn has_only(items: &[Item], next: Option<&LoopItem>) -> bool {
    items.iter().all(|item| match item {
        Item::Loop(it) => next.is_some_and(|next| std::ptr::eq(next, &**it)),
        Item::Unsupported(_) => false,
        Item::Assignment(_) | Item::Note(_) => true,
    })
}

impl Interpreter<'_> {
    /// `enclosing` lists the nest's loops, including the `skipped` outer ones that only repeat it.
    pub(super) fn direct_call(
        &self,
        enclosing: &[&LoopItem],
        skipped: usize,
        origins: &[Option<ArrayOrigin>],
    ) -> Result<Call, NotCallable> {
        let items = match &self.items[..] {
            [rest @ .., Item::Unsupported(last)] if last.reason == UnsupportedReason::Return => {
                rest
            }
            all => all,
        };
        let is_alone = has_only(items, Some(enclosing[0]))
            && (0..enclosing.len())
                .all(|depth| has_only(&enclosing[depth].body, enclosing.get(depth + 1).copied()));
        if skipped > 0 || !is_alone {
            return Err(NotCallable::OtherWork);
        }
        if enclosing[0].is_conditional {
            return Err(NotCallable::Conditional);
        }
        let parameters = self.parameters.as_ref().ok_or(NotCallable::FortranOnlyArguments)?;
        // Only macros reach the compiler. In Fortran, an undeclared name may come from a module
        // instead.
        let is_macro = |name: &str| {
            self.source.language == Language::C
                && !self.source.declares(name)
                && !name.contains(['.', '['])
        };
        let is_argument = |name: &str| {
            parameters.iter().any(|it| *it.name == *name && matches!(it.layout, Layout::Scalar(_)))
        };
        let cannot_be_passed =
            |name: &str| self.given.contains_key(name) && !is_macro(name) && !is_argument(name);
        if let Some(NamedSize { name, .. }) =
            self.sizes.iter().find(|size| cannot_be_passed(&size.name))
        {
            return Err(NotCallable::SizeNotPassed { size: name.clone() });
        }
        let argument = |parameter: &Variable| match (&parameter.layout, &parameter.contents) {
            (&Layout::Scalar(scalar), Contents::SymbolicInt(Ok(symbolic))) => {
                Ok(Argument::Number(scalar, symbolic.as_constant()))
            }
            (&Layout::Scalar(scalar), _) => Ok(Argument::Number(scalar, None)),
            (Layout::Pointer { .. } | Layout::Array(_), Contents::Pointer(address)) => {
                let own = origins.iter().enumerate().find_map(|(index, origin)| {
                    let origin = origin.filter(|origin| origin.base.is_same(&address.base))?;
                    Some(Argument::Array {
                        index,
                        offset: origin.bytes_before + address.offset.constant,
                    })
                });
                Ok(own.unwrap_or(Argument::Pointer))
            }
            _ => Err(NotCallable::UnsupportedParameter { parameter: parameter.name.to_string() }),
        };
        let arguments: Vec<Argument> = parameters.iter().map(argument).collect::<Result<_, _>>()?;
        let is_passed = |array: usize| {
            arguments
                .iter()
                .any(|it| matches!(it, Argument::Array { index, .. } if *index == array))
        };
        match (0..origins.len()).all(is_passed) {
            true => Ok(Call { arguments, by_reference: self.source.language != Language::C }),
            false => Err(NotCallable::ArraysNotPassed),
        }
    }
}
