//! From what the loops of a function do to one nest for each innermost loop.

use std::collections::{HashMap, HashSet};

use super::entry::Origin;
use super::layout::Layout;
use super::values::Base;
use super::{Item, LoopItem, Obstacle, Reference, Walk};
use crate::affine::{MAX_MAGNITUDE, gcd};
use crate::iterations::reach;
use crate::{Access, Affine, Array, Assignment, Loop, Nest, Node, Scalar, Sharing, Target};

/// How many different loads and stores a nest may have.
const MAX_ACCESSES: usize = 1000;
/// A statement of an outer loop may be left out if it runs once in so many iterations, or less often.
const LEAST_ITERATIONS_PER_OMISSION: f64 = 100.0;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub line: u32,
    pub obstacle: Obstacle,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Found {
    /// Of the outermost loop around it, even one that only repeats it.
    pub lines: std::ops::RangeInclusive<u32>,
    pub inner_lines: std::ops::RangeInclusive<u32>,
    pub nest: Result<Nest, Refusal>,
}

/// A load or store before its array has a shape.
struct Use<'a> {
    reference: &'a Reference,
    writes: bool,
    depth: usize,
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

/// Each innermost loop, after those around it.
fn gather<'a>(items: &'a [Item], around: &mut Vec<&'a LoopItem>, all: &mut Vec<Vec<&'a LoopItem>>) {
    let earlier = all.len();
    for item in items {
        if let Item::Loop(inner) = item {
            around.push(inner);
            gather(&inner.body, around, all);
            around.pop();
        }
    }
    if all.len() == earlier && !around.is_empty() {
        all.push(around.clone());
    }
}

impl Walk<'_> {
    /// For each innermost loop, or for the one at a position.
    pub(super) fn found(&self, only: Option<usize>) -> Vec<Found> {
        let mut all = Vec::new();
        gather(&self.items, &mut Vec::new(), &mut all);
        let found = |around: &Vec<&LoopItem>| {
            let [lines, inner_lines] =
                [0, around.len() - 1].map(|at| around[at].line..=around[at].last_line);
            Found { lines, inner_lines, nest: self.nest(around) }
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

    /// How many outer loops only repeat the rest.
    fn repeating(&self, around: &[&LoopItem]) -> usize {
        let inner = around[around.len() - 1];
        let places: Vec<_> = assignments(&inner.body)
            .flat_map(|it| self.references_of(it))
            .map(|it| &it.place)
            .collect();
        let matters = |depth: usize| {
            let in_address = places
                .iter()
                .any(|it| it.rows.iter().chain([&it.offset]).any(|part| part.factors[depth] != 0));
            in_address
                || around[depth + 1..]
                    .iter()
                    .any(|it| it.header.as_ref().is_ok_and(|it| it.depends_on(depth)))
        };
        (0..around.len() - 1).find(|&depth| matters(depth)).unwrap_or(around.len() - 1)
    }

    fn nest(&self, around: &[&LoopItem]) -> Result<Nest, Refusal> {
        let inner = around[around.len() - 1];
        let at_inner = |obstacle| Refusal { line: inner.line, obstacle };
        inner.header.as_ref().map_err(|obstacle| at_inner(obstacle.clone()))?;
        if let Some(Item::Blocked(refusal)) =
            inner.body.iter().find(|item| matches!(item, Item::Blocked(_)))
        {
            // Without the trips of a loop around, nothing can be seen to move in step with it.
            let mut causes = around.iter().filter_map(|it| it.header.as_ref().err());
            let missing = causes.find(|it| matches!(it, Obstacle::MissingSize(_)));
            let missing = missing.filter(|_| matches!(refusal.obstacle, Obstacle::Changes(_)));
            return Err(missing.cloned().map_or(refusal.clone(), at_inner));
        }
        let skipped = self.repeating(around);
        let mut notes: Vec<String> = Vec::new();
        let mut loops = Vec::new();
        for (depth, item) in around.iter().enumerate().skip(skipped) {
            loops.push(own_part(item, around.get(depth + 1).copied(), skipped, &mut notes)?);
        }
        let (uses, variables) = self.renumber(&mut loops, skipped)?;
        let mut sizes = around[skipped..].iter().fold(0, |all, it| all | it.sizes);
        for Use { reference, .. } in &uses {
            sizes |= reference.place.sizes;
            if let Some((depth, why)) = &reference.place.base.moves_in {
                if *depth >= skipped {
                    return Err(at_inner(why.clone()));
                }
                if !matches!(why, Obstacle::Changes(_) | Obstacle::Call(_)) {
                    notes.push(format!("The loop at line {} moves {}, and is left out: the nest is taken to run again on the same data.", around[*depth].line, reference.place.base.name));
                }
            }
        }
        let Shaped { arrays, origins, accesses } =
            shape(&loops, &uses, skipped, &mut notes).map_err(at_inner)?;
        let named = |bits: u64| {
            let all = self.sizes.iter().enumerate();
            all.filter(move |(bit, _)| bits >> bit & 1 != 0).map(|(_, size)| size.clone())
        };
        let mut seen = HashSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        let is_strided = |it: &&Use| {
            let base = &it.reference.place.base;
            let name = base.name.rsplit('.').next().unwrap_or_default();
            base.bytes.is_none() && self.source.unit.maybe_strided.contains(name)
        };
        notes.extend(uses.iter().find(is_strided).map(|it| {
            format!(
                "Pointers and assumed-shape arrays, such as {} at line {}, are taken to be contiguous. A section with a stride moves more lines.",
                it.reference.place.base.name, inner.line
            )
        }));
        let nest = Nest {
            sharing: Sharing::default(),
            has_fast_math: self.source.dialect.is_fast,
            call: self.entry(around, skipped, &origins),
            loops,
            arrays,
            accesses,
            variables,
            sizes: named(sizes).collect(),
            deciding_sizes: named(inner.deciding).map(|(name, _)| name).collect(),
            notes,
        };
        match nest.iterations() {
            _ if nest.inner_accesses().next().is_none() => Err(at_inner(Obstacle::NoArrays)),
            ..1.0 => Err(at_inner(Obstacle::Empty)),
            iterations if iterations > MAX_MAGNITUDE as f64 => Err(at_inner(Obstacle::TooLarge)),
            _ => flaw(&nest, &around[skipped..])
                .map_or_else(|| Ok(Nest { sharing: Sharing::of(&nest), ..nest }), Err),
        }
    }

    /// Gives variables and accesses numbers of the nest's own.
    fn renumber(
        &self,
        loops: &mut [Loop],
        skipped: usize,
    ) -> Result<(Vec<Use<'_>>, Vec<Scalar>), Refusal> {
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
                let reference @ Reference { place, scalar } = &self.references[index];
                let key = (
                    place.base.variable,
                    &place.base.name,
                    &place.rows,
                    place.offset,
                    scalar,
                    writes,
                    depth,
                );
                *use_numbers.entry(key).or_insert_with(|| {
                    uses.push(Use { reference, writes, depth });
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
            _ => Err(Refusal {
                line,
                obstacle: Obstacle::Other(
                    format!("more than {MAX_ACCESSES} loads and stores").into(),
                ),
            }),
        }
    }
}

/// Why a nest would not do what its source does.
fn flaw(nest: &Nest, items: &[&LoopItem]) -> Option<Refusal> {
    items.iter().enumerate().find_map(|(depth, item)| {
        let omitted = item.body.iter().find_map(|part| match part {
            Item::Blocked(refusal) => Some(refusal),
            _ => None,
        });
        let matters =
            |_: &&Refusal| nest.iterations() < LEAST_ITERATIONS_PER_OMISSION * nest.runs_of(depth);
        omitted.filter(matters).cloned().or_else(|| {
            let line = item.is_implied.then(|| nest.dependence(depth)).flatten()?;
            let what =
                "an assignment whose two sides overlap, for which a compiler may copy an array";
            Some(Refusal { line, obstacle: Obstacle::Other(what.into()) })
        })
    })
}

/// A loop with the statements of its body, but for those that belong to other loops within it.
fn own_part(
    item: &LoopItem,
    next: Option<&LoopItem>,
    skipped: usize,
    notes: &mut Vec<String>,
) -> Result<Loop, Refusal> {
    let mut it = item.header.clone().map_err(|obstacle| Refusal { line: item.line, obstacle })?;
    it.first.iter_mut().chain(&mut it.last).for_each(|bound| *bound = bound.without_outer(skipped));
    let mut is_after = false;
    for part in &item.body {
        match part {
            Item::Assignment(assignment) => if is_after { &mut it.after } else { &mut it.before }.push(assignment.clone()),
            Item::Loop(inner) if next.is_some_and(|next| std::ptr::eq(next, &**inner)) => is_after = true,
            Item::Loop(other) => notes.push(format!("The loop at line {} is modelled by itself, though it shares the caches with this one.", other.line)),
            Item::Blocked(Refusal { line, obstacle }) => notes.push(format!("Line {line} is left out, with its time and traffic: {obstacle}.")),
            Item::Note(note) => notes.push(note.clone()),
        }
    }
    Ok(it)
}

struct Shaped<'a> {
    arrays: Vec<Array>,
    /// By array.
    origins: Vec<Origin<'a>>,
    accesses: Vec<Access>,
}

/// Gives each array its extent, and each access its offset in bytes.
fn shape<'a>(
    loops: &[Loop],
    uses: &[Use<'a>],
    skipped: usize,
    notes: &mut Vec<String>,
) -> Result<Shaped<'a>, Obstacle> {
    let mut bases: Vec<(&Base, usize)> = Vec::new();
    let mut accesses = Vec::new();
    for &Use { reference: Reference { place, scalar }, writes, depth } in uses {
        let is_same =
            |(base, rows): &(&Base, usize)| base.is_same(&place.base) && *rows == place.rows.len();
        let array = bases.iter().position(is_same).unwrap_or_else(|| {
            bases.push((&place.base, place.rows.len()));
            bases.len() - 1
        });
        accesses.push(Access {
            array,
            offset: place.offset.without_outer(skipped),
            scalar: *scalar,
            writes,
            depth,
        });
    }
    let (mut arrays, mut origins) = (Vec::new(), Vec::new());
    for (array, &(base, rows)) in bases.iter().enumerate() {
        let mut own: Vec<(&mut Access, &Use)> =
            accesses.iter_mut().zip(uses).filter(|(it, _)| it.array == array).collect();
        let span = |parts: &mut dyn Iterator<Item = (Affine, usize, i64)>| {
            let mut reaches = parts.map(|(part, depth, width)| {
                reach(&loops[..=depth], &part).map(|(low, high)| (low, high + width))
            });
            reaches
                .try_fold((i64::MAX, i64::MIN), |all, next| {
                    next.map(|next| (all.0.min(next.0), all.1.max(next.1)))
                })
                .ok_or(Obstacle::TooLarge)
        };
        let (mut low, mut high) =
            span(&mut own.iter().map(|(it, _)| (it.offset, it.depth, it.scalar.bytes().into())))?;
        if high <= low {
            return Err(Obstacle::Empty);
        }
        let declared = base.bytes.filter(|_| rows == 0);
        if declared.is_some_and(|bytes| low < 0 || high > bytes) {
            notes.push(format!(
                "At these sizes the subscripts of {} reach beyond its declared size.",
                base.name
            ));
        }
        (low, high) = (low.min(0), high.max(declared.unwrap_or(0)));
        let mut bytes = high - low;
        let add =
            |own: &mut [(&mut Access, &Use)], part: &dyn Fn(&Use) -> Option<Affine>, factor| {
                own.iter_mut()
                    .try_for_each(|(access, it)| {
                        part(it)
                            .and_then(|part| access.offset.plus(&part, factor))
                            .map(|sum| access.offset = sum)
                    })
                    .ok_or(Obstacle::TooLarge)
            };
        add(&mut own, &|_| Some(Affine::constant(-low)), 1)?;
        for row in (0..rows).rev() {
            let raw = |it: &Use| it.reference.place.rows[row].without_outer(skipped);
            // A position in a table of pointers is in bytes.
            let unit = own
                .iter()
                .flat_map(|(_, it)| {
                    raw(it).factors.into_iter().chain([raw(it).constant - raw(own[0].1).constant])
                })
                .fold(0, gcd)
                .max(1);
            let (first, end) =
                span(&mut own.iter().map(|(access, it)| (raw(it), access.depth, unit)))?;
            let subscript = |it: &Use| {
                raw(it).plus(&Affine::constant(first), -1).map(|it| Affine {
                    factors: it.factors.map(|factor| factor / unit),
                    constant: it.constant / unit,
                })
            };
            add(&mut own, &subscript, bytes)?;
            bytes = bytes
                .checked_mul(((end - first) / unit).max(1))
                .filter(|&bytes| bytes <= MAX_MAGNITUDE)
                .ok_or(Obstacle::TooLarge)?;
        }
        if rows > 0 {
            notes.push("Where an array's shape is not declared, its rows are taken to be as long as the loops reach, and to follow each other.".into());
        }
        origins.push((rows == 0).then_some((base, -low)));
        arrays.push(Array {
            name: base.name.to_string(),
            bytes: bytes as u64,
            may_alias: base.may_alias,
        });
    }
    let total = arrays.iter().fold(0u64, |sum, it| sum.saturating_add(it.bytes));
    if total > MAX_MAGNITUDE as u64 {
        Err(Obstacle::TooLarge)
    } else {
        Ok(Shaped { arrays, origins, accesses })
    }
}
