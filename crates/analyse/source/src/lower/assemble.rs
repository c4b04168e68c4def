//! Assembles one nest for each innermost loop from a function's lowered items.

use std::collections::{HashMap, HashSet};

use super::direct_call::ArrayOrigin;
use super::interpreter::{Interpreter, Item, LoopItem, Reference};
use super::layout::Layout;
use super::values::{AddressChange, Base};
use crate::affine::{MAX_MAGNITUDE, gcd};
use crate::iterations::value_range;
use crate::{
    Access, Affine, Array, Assignment, Loop, LoopSchedule, Nest, Node, Scalar, Target,
    UnsupportedLoop, UnsupportedReason,
};

/// The maximum number of distinct loads and stores in a nest.
const MAX_ACCESSES: usize = 1000;
/// An unsupported statement in an outer loop is omitted if it runs at most once in this many
/// iterations.
const MIN_ITERATIONS_PER_OMISSION: f64 = 100.0;

/// An innermost loop in the source, with its nest or the reason why it cannot be modelled.
#[derive(Debug, Clone, PartialEq)]
pub struct FoundNest {
    /// The lines of the outermost enclosing loop, even if that loop only repeats the nest.
    pub lines: std::ops::RangeInclusive<u32>,
    pub inner_lines: std::ops::RangeInclusive<u32>,
    pub nest: Result<Nest, UnsupportedLoop>,
}

/// A load or store whose array has not been laid out yet.
struct PendingAccess<'a> {
    reference: &'a Reference,
    writes: bool,
    depth: usize,
}

fn repetitions(loops: &[&LoopItem]) -> Option<f64> {
    let trips = |(depth, it): (usize, &&LoopItem)| {
        let header =
            it.header.as_ref().ok().filter(|it| !(0..depth).any(|outer| it.depends_on(outer)))?;
        Some(header.trips(&vec![0; depth]) as f64)
    };
    loops.iter().enumerate().map(trips).product()
}

fn assignments(items: &[Item]) -> impl Iterator<Item = &Assignment> {
    items.iter().filter_map(|item| if let Item::Assignment(it) = item { Some(it) } else { None })
}

fn visit(assignment: &mut Assignment, visitor: &mut impl FnMut(&mut Node)) {
    assignment
        .guard
        .iter_mut()
        .chain([&mut assignment.value])
        .for_each(|term| term.visit_mut(visitor));
}

/// Collects, for each innermost loop, the chain of loops from the outermost down to it.
fn collect_innermost<'a>(
    items: &'a [Item],
    enclosing: &mut Vec<&'a LoopItem>,
    all: &mut Vec<Vec<&'a LoopItem>>,
) {
    let earlier = all.len();
    for item in items {
        if let Item::Loop(inner) = item {
            enclosing.push(inner);
            collect_innermost(&inner.body, enclosing, all);
            enclosing.pop();
        }
    }
    if all.len() == earlier && !enclosing.is_empty() {
        all.push(enclosing.clone());
    }
}

impl Interpreter<'_> {
    /// Assembles the nest of each innermost loop, or only the one at position `only`.
    pub(super) fn found(&self, only: Option<usize>) -> Vec<FoundNest> {
        let mut all = Vec::new();
        collect_innermost(&self.items, &mut Vec::new(), &mut all);
        let found = |enclosing: &Vec<&LoopItem>| {
            let [lines, inner_lines] =
                [0, enclosing.len() - 1].map(|at| enclosing[at].line..=enclosing[at].last_line);
            FoundNest { lines, inner_lines, nest: self.nest(enclosing) }
        };
        all.iter().skip(only.unwrap_or(0)).take(only.map_or(usize::MAX, |_| 1)).map(found).collect()
    }

    fn references_of(&self, assignment: &Assignment) -> Vec<&Reference> {
        let mut indices = Vec::new();
        visit(&mut assignment.clone(), &mut |node| {
            indices.extend(if let Node::Load(index) = node { Some(*index) } else { None })
        });
        indices.extend(if let Target::Store(index) = assignment.target {
            Some(index)
        } else {
            None
        });
        indices.into_iter().map(|index| &self.references[index]).collect()
    }

    /// The number of outer loops that only repeat the inner ones.
    fn repeating_loops(&self, enclosing: &[&LoopItem]) -> usize {
        let inner = enclosing[enclosing.len() - 1];
        let addresses: Vec<_> = assignments(&inner.body)
            .flat_map(|it| self.references_of(it))
            .map(|it| &it.address)
            .collect();
        let matters = |depth: usize| {
            let in_address = addresses
                .iter()
                .any(|it| it.rows.iter().chain([&it.offset]).any(|part| part.factors[depth] != 0));
            in_address
                || enclosing[depth + 1..]
                    .iter()
                    .any(|it| it.header.as_ref().is_ok_and(|it| it.depends_on(depth)))
        };
        (0..enclosing.len() - 1).find(|&depth| matters(depth)).unwrap_or(enclosing.len() - 1)
    }

    fn nest(&self, enclosing: &[&LoopItem]) -> Result<Nest, UnsupportedLoop> {
        let inner = enclosing[enclosing.len() - 1];
        let at_inner = |reason| UnsupportedLoop { line: inner.line, reason };
        inner.header.as_ref().map_err(|reason| at_inner(reason.clone()))?;
        if let Some(Item::Unsupported(unsupported)) =
            inner.body.iter().find(|item| matches!(item, Item::Unsupported(_)))
        {
            // Induction variables cannot be recognised without the enclosing loop's trip count, so
            // report the missing size.
            let mut causes = enclosing.iter().filter_map(|it| it.header.as_ref().err());
            let missing = causes.find(|it| matches!(it, UnsupportedReason::MissingSize(_)));
            let missing = missing
                .filter(|_| matches!(unsupported.reason, UnsupportedReason::NonAffineUpdate(_)));
            return Err(missing.cloned().map_or(unsupported.clone(), at_inner));
        }
        let skipped = self.repeating_loops(enclosing);
        let mut notes: Vec<String> = Vec::new();
        let mut loops = Vec::new();
        for (depth, item) in enclosing.iter().enumerate().skip(skipped) {
            loops.push(loop_with_statements(
                item,
                enclosing.get(depth + 1).copied(),
                skipped,
                &mut notes,
            )?);
        }
        let (uses, variables) = self.renumber(&mut loops, skipped)?;
        let mut sizes = enclosing[skipped..].iter().fold(0, |all, it| all | it.sizes);
        for PendingAccess { reference, .. } in &uses {
            sizes |= reference.address.sizes;
            if let Some(AddressChange { depth, why }) = &reference.address.base.moves_in {
                if *depth >= skipped {
                    return Err(at_inner(why.clone()));
                }
                if !matches!(
                    why,
                    UnsupportedReason::NonAffineUpdate(_) | UnsupportedReason::Call(_)
                ) {
                    notes.push(format!("The loop at line {} changes the address of {}, and is left out: the nest is assumed to run again on the same data.", enclosing[*depth].line, reference.address.base.name));
                }
            }
        }
        let ArrayLayout { arrays, origins, accesses } =
            lay_out_arrays(&loops, &uses, skipped, &mut notes).map_err(at_inner)?;
        let named = |bits: u64| {
            let all = self.sizes.iter().enumerate();
            all.filter(move |(bit, _)| bits >> bit & 1 != 0).map(|(_, size)| size.clone())
        };
        let mut seen = HashSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        let is_strided = |it: &&PendingAccess| {
            let base = &it.reference.address.base;
            let name = base.name.rsplit('.').next().unwrap_or_default();
            base.bytes.is_none() && self.source.unit.maybe_strided.contains(name)
        };
        notes.extend(uses.iter().find(is_strided).map(|it| {
            format!(
                "Pointers and assumed-shape arrays, such as {} at line {}, are assumed to be contiguous. A strided section transfers more cache lines.",
                it.reference.address.base.name, inner.line
            )
        }));
        let nest = Nest {
            schedule: LoopSchedule::default(),
            has_fast_math: self.source.dialect.has_fast_math,
            call: self.direct_call(enclosing, skipped, &origins),
            loops,
            repetitions: repetitions(&enclosing[..skipped]),
            arrays,
            accesses,
            variables,
            sizes: named(sizes).collect(),
            deciding_sizes: named(inner.deciding).map(|size| size.name).collect(),
            notes,
        };
        match nest.iterations() {
            _ if nest.inner_accesses().next().is_none() => {
                Err(at_inner(UnsupportedReason::NoArrays))
            }
            ..1.0 => Err(at_inner(UnsupportedReason::ZeroTrips)),
            iterations if iterations > MAX_MAGNITUDE as f64 => {
                Err(at_inner(UnsupportedReason::TooLarge))
            }
            _ => find_unsupported(&nest, &enclosing[skipped..])
                .map_or_else(|| Ok(Nest { schedule: LoopSchedule::of(&nest), ..nest }), Err),
        }
    }

    /// Renumbers the variables and accesses from 0 for this nest.
    fn renumber(
        &self,
        loops: &mut [Loop],
        skipped: usize,
    ) -> Result<(Vec<PendingAccess<'_>>, Vec<Scalar>), UnsupportedLoop> {
        let (mut uses, mut variables) = (Vec::new(), Vec::new());
        let (mut use_numbers, mut variable_numbers) = (HashMap::new(), HashMap::new());
        let line = loops[loops.len() - 1].line;
        let mut own = |target: Target, writes: bool, depth: usize| match target {
            Target::Variable(index) => *variable_numbers.entry(index).or_insert_with(|| {
                variables.push(if let Layout::Scalar(scalar) = self.variables[index].layout {
                    scalar
                } else {
                    Scalar::INT
                });
                variables.len() - 1
            }),
            Target::Store(index) => {
                let reference @ Reference { address, scalar } = &self.references[index];
                let key = (
                    address.base.variable,
                    &address.base.name,
                    &address.rows,
                    address.offset,
                    scalar,
                    writes,
                    depth,
                );
                *use_numbers.entry(key).or_insert_with(|| {
                    uses.push(PendingAccess { reference, writes, depth });
                    uses.len() - 1
                })
            }
        };
        for (depth, it) in loops.iter_mut().enumerate() {
            for assignment in it.before.iter_mut().chain(&mut it.after) {
                visit(assignment, &mut |node| match node {
                    Node::Variable(index) => *index = own(Target::Variable(*index), false, depth),
                    Node::Load(index) => *index = own(Target::Store(*index), false, depth),
                    Node::Integer(affine) => **affine = affine.without_outer(skipped),
                    _ => {}
                });
                let number = own(assignment.target, true, depth);
                let (Target::Variable(index) | Target::Store(index)) = &mut assignment.target;
                *index = number;
            }
        }
        match uses.len() {
            ..=MAX_ACCESSES => Ok((uses, variables)),
            _ => Err(UnsupportedLoop {
                line,
                reason: UnsupportedReason::Other(
                    format!("more than {MAX_ACCESSES} loads and stores").into(),
                ),
            }),
        }
    }
}

/// Finds a reason why the nest would not represent its source faithfully.
fn find_unsupported(nest: &Nest, items: &[&LoopItem]) -> Option<UnsupportedLoop> {
    items.iter().enumerate().find_map(|(depth, item)| {
        let omitted = item.body.iter().find_map(|part| match part {
            Item::Unsupported(unsupported) => Some(unsupported),
            _ => None,
        });
        let matters = |_: &&UnsupportedLoop| {
            nest.iterations() < MIN_ITERATIONS_PER_OMISSION * nest.runs_of(depth)
        };
        omitted.filter(matters).cloned().or_else(|| {
            let line = item.is_implied.then(|| nest.dependence(depth)).flatten()?;
            let what =
                "an array assignment whose two sides overlap, for which a compiler may create a temporary array";
            Some(UnsupportedLoop { line, reason: UnsupportedReason::Other(what.into()) })
        })
    })
}

/// Builds a loop with the statements of its own body, excluding those of its inner loops.
fn loop_with_statements(
    item: &LoopItem,
    next: Option<&LoopItem>,
    skipped: usize,
    notes: &mut Vec<String>,
) -> Result<Loop, UnsupportedLoop> {
    let mut it =
        item.header.clone().map_err(|reason| UnsupportedLoop { line: item.line, reason })?;
    it.first.iter_mut().chain(&mut it.last).for_each(|bound| *bound = bound.without_outer(skipped));
    let mut is_after = false;
    for part in &item.body {
        match part {
            Item::Assignment(assignment) => if is_after { &mut it.after } else { &mut it.before }.push(assignment.clone()),
            Item::Loop(inner) if next.is_some_and(|next| std::ptr::eq(next, &**inner)) => is_after = true,
            Item::Loop(other) => notes.push(format!("The loop at line {} is modelled separately, although it shares the caches with this one.", other.line)),
            Item::Unsupported(UnsupportedLoop { line, reason }) => notes.push(format!("Line {line} is left out, so its time and traffic are not counted. The cause is: {reason}.")),
            Item::Note(note) => notes.push(note.clone()),
        }
    }
    Ok(it)
}

struct ArrayLayout<'a> {
    arrays: Vec<Array>,
    /// The origin of each array.
    origins: Vec<Option<ArrayOrigin<'a>>>,
    accesses: Vec<Access>,
}

/// Computes each array's extent, and each access's offset in bytes.
fn lay_out_arrays<'a>(
    loops: &[Loop],
    uses: &[PendingAccess<'a>],
    skipped: usize,
    notes: &mut Vec<String>,
) -> Result<ArrayLayout<'a>, UnsupportedReason> {
    let mut bases: Vec<(&Base, usize)> = Vec::new();
    let mut accesses = Vec::new();
    for &PendingAccess { reference: Reference { address, scalar }, writes, depth } in uses {
        let is_same = |(base, rows): &(&Base, usize)| {
            base.is_same(&address.base) && *rows == address.rows.len()
        };
        let array = bases.iter().position(is_same).unwrap_or_else(|| {
            bases.push((&address.base, address.rows.len()));
            bases.len() - 1
        });
        accesses.push(Access {
            array,
            offset: address.offset.without_outer(skipped),
            scalar: *scalar,
            writes,
            depth,
        });
    }
    let (mut arrays, mut origins) = (Vec::new(), Vec::new());
    for (array, &(base, rows)) in bases.iter().enumerate() {
        let mut own: Vec<(&mut Access, &PendingAccess)> =
            accesses.iter_mut().zip(uses).filter(|(it, _)| it.array == array).collect();
        let span = |parts: &mut dyn Iterator<Item = (Affine, usize, i64)>| {
            let mut reaches = parts.map(|(part, depth, width)| {
                value_range(&loops[..=depth], &part).map(|range| range.min..range.max + width)
            });
            reaches
                .try_fold((i64::MAX, i64::MIN), |(low, high), next| {
                    next.map(|next| (low.min(next.start), high.max(next.end)))
                })
                .ok_or(UnsupportedReason::TooLarge)
        };
        let (mut low, mut high) =
            span(&mut own.iter().map(|(it, _)| (it.offset, it.depth, it.scalar.bytes().into())))?;
        if high <= low {
            return Err(UnsupportedReason::ZeroTrips);
        }
        let declared = base.bytes.filter(|_| rows == 0);
        if declared.is_some_and(|bytes| low < 0 || high > bytes) {
            notes.push(format!(
                "At these sizes the subscripts of {} exceed its declared bounds.",
                base.name
            ));
        }
        (low, high) = (low.min(0), high.max(declared.unwrap_or(0)));
        let mut bytes = high - low;
        let add = |own: &mut [(&mut Access, &PendingAccess)],
                   part: &dyn Fn(&PendingAccess) -> Option<Affine>,
                   factor| {
            own.iter_mut()
                .try_for_each(|(access, it)| {
                    part(it)
                        .and_then(|part| access.offset.plus(&part, factor))
                        .map(|sum| access.offset = sum)
                })
                .ok_or(UnsupportedReason::TooLarge)
        };
        add(&mut own, &|_| Some(Affine::constant(-low)), 1)?;
        for row in (0..rows).rev() {
            let (_, first_use) = own[0];
            let raw = |it: &PendingAccess| it.reference.address.rows[row].without_outer(skipped);
            // A position in an array of pointers is in bytes, so divide by the common stride.
            let unit = own
                .iter()
                .flat_map(|(_, it)| {
                    raw(it).factors.into_iter().chain([raw(it).constant - raw(first_use).constant])
                })
                .fold(0, gcd)
                .max(1);
            let (first, end) =
                span(&mut own.iter().map(|(access, it)| (raw(it), access.depth, unit)))?;
            let subscript = |it: &PendingAccess| {
                raw(it).plus(&Affine::constant(first), -1).map(|it| Affine {
                    factors: it.factors.map(|factor| factor / unit),
                    constant: it.constant / unit,
                })
            };
            add(&mut own, &subscript, bytes)?;
            bytes = bytes
                .checked_mul(((end - first) / unit).max(1))
                .filter(|&bytes| bytes <= MAX_MAGNITUDE)
                .ok_or(UnsupportedReason::TooLarge)?;
        }
        if rows > 0 {
            notes.push("Where an array's shape is not declared, its rows are assumed to be contiguous, and just long enough for the subscripts.".into());
        }
        origins.push((rows == 0).then_some(ArrayOrigin { base, bytes_before: -low }));
        arrays.push(Array {
            name: base.name.to_string(),
            bytes: bytes as u64,
            may_alias: base.may_alias,
        });
    }
    let total = arrays.iter().fold(0u64, |sum, it| sum.saturating_add(it.bytes));
    if total > MAX_MAGNITUDE as u64 {
        Err(UnsupportedReason::TooLarge)
    } else {
        Ok(ArrayLayout { arrays, origins, accesses })
    }
}
