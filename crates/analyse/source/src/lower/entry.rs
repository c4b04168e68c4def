//! How to call a function so that it runs one nest, at the sizes of the model, and nothing else.

use super::layout::Layout;
use super::values::{Base, Held};
use super::{Item, LoopItem, Obstacle, Variable, Walk};
use crate::{Language, Scalar};

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub arguments: Vec<Argument>,
    /// Whether numbers are passed by their addresses, as in Fortran.
    pub by_reference: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Argument {
    /// With its value, if the nest depends on that.
    Number(Scalar, Option<i64>),
    /// So many bytes into one of the nest's arrays.
    Array { index: usize, offset: i64 },
    /// A pointer to something else, such as a result.
    Pointer,
}

/// What an array of a nest is counted from, and how many of its bytes lie before that address.
/// `None` if its rows are reached through pointers or a descriptor.
pub(super) type Origin<'a> = Option<(&'a Base, i64)>;

/// Whether there is nothing but plain assignments beside the next loop.
fn has_only(items: &[Item], next: Option<&LoopItem>) -> bool {
    items.iter().all(|item| match item {
        Item::Loop(it) => next.is_some_and(|next| std::ptr::eq(next, &**it)),
        Item::Blocked(_) => false,
        Item::Assignment(_) | Item::Note(_) => true,
    })
}

impl Walk<'_> {
    /// `around` are the loops of the nest, with the `skipped` ones that only repeat it. Fails with
    /// the cause, as what follows "the function".
    pub(super) fn entry(
        &self,
        around: &[&LoopItem],
        skipped: usize,
        origins: &[Origin],
    ) -> Result<Call, String> {
        let items = match &self.items[..] {
            [rest @ .., Item::Blocked(last)] if last.obstacle == Obstacle::Return => rest,
            all => all,
        };
        let is_alone = has_only(items, Some(around[0]))
            && (0..around.len())
                .all(|depth| has_only(&around[depth].body, around.get(depth + 1).copied()));
        if skipped > 0 || !is_alone {
            return Err("does more than run this nest once".into());
        }
        if around[0].is_conditional {
            return Err("runs this nest only under a condition".into());
        }
        let parameters =
            self.parameters.as_ref().ok_or("takes arguments that only Fortran can pass")?;
        // Only a macro reaches the compiler. In Fortran such a name may come from a module instead.
        let is_macro = |name: &str| {
            self.source.language == Language::C
                && !self.source.declares(name)
                && !name.contains(['.', '['])
        };
        let is_argument = |name: &str| {
            parameters.iter().any(|it| *it.name == *name && matches!(it.layout, Layout::Scalar(_)))
        };
        let is_imposed =
            |name: &str| self.given.contains_key(name) && !is_macro(name) && !is_argument(name);
        if let Some((name, _)) = self.sizes.iter().find(|(name, _)| is_imposed(name)) {
            return Err(format!("does not take {name} as a plain argument"));
        }
        let argument = |parameter: &Variable| match (&parameter.layout, &parameter.held) {
            (&Layout::Scalar(scalar), Held::Whole(Ok(whole))) => {
                Ok(Argument::Number(scalar, whole.as_constant()))
            }
            (&Layout::Scalar(scalar), _) => Ok(Argument::Number(scalar, None)),
            (Layout::Pointer { .. } | Layout::Array(_), Held::Pointer(place)) => {
                let own = origins.iter().enumerate().find_map(|(index, origin)| {
                    let (_, before) = origin.filter(|(base, _)| base.is_same(&place.base))?;
                    Some(Argument::Array { index, offset: before + place.offset.constant })
                });
                Ok(own.unwrap_or(Argument::Pointer))
            }
            _ => Err(format!("takes {}, which is no number and no array", parameter.name)),
        };
        let arguments: Vec<Argument> = parameters.iter().map(argument).collect::<Result<_, _>>()?;
        let is_passed = |array: usize| {
            arguments
                .iter()
                .any(|it| matches!(it, Argument::Array { index, .. } if *index == array))
        };
        match (0..origins.len()).all(is_passed) {
            true => Ok(Call { arguments, by_reference: self.source.language != Language::C }),
            false => Err("does not take all of the nest's arrays as plain arguments".into()),
        }
    }
}
