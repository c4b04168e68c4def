//! Whether the iterations of a loop depend on each other. In doubt, they do.

use std::collections::HashSet;

use crate::iterations::reach;
use crate::{Access, Affine, Assignment, Loop, Nest, Node, Target, gcd};

/// How many values the search for a common address may try in one loop.
const BUDGET: u32 = 20_000;

/// A whole number within a range, and what it is multiplied by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Unknown {
    factor: i128,
    least: i128,
    most: i128,
}

impl Unknown {
    fn new(factor: i128, least: i64, most: i64) -> Self {
        let (least, most) = if factor < 0 { (-most, -least) } else { (least, most) };
        Self { factor: factor.abs(), least: least.into(), most: most.into() }
    }
}

/// Whether the unknowns can add up to a value in `low..=high`. The largest factor comes first.
fn can_reach(unknowns: &[Unknown], low: i128, high: i128, budget: &mut u32) -> bool {
    let Some((first, rest)) = unknowns.split_first().filter(|(first, _)| first.factor > 0) else {
        return (low..=high).contains(&0);
    };
    let grain = i128::from(unknowns.iter().fold(0, |all, it| gcd(all, it.factor as i64)));
    if high.div_euclid(grain) * grain < low {
        return false;
    }
    let (least, most) = rest.iter().fold((0, 0), |(least, most), it| {
        (least + it.factor * it.least, most + it.factor * it.most)
    });
    let from = first.least.max(-(most - low).div_euclid(first.factor));
    let to = first.most.min((high - least).div_euclid(first.factor));
    (from..=to).any(|value| {
        *budget = budget.saturating_sub(1);
        let taken = value * first.factor;
        *budget == 0 || can_reach(rest, low - taken, high - taken, budget)
    })
}

impl Nest {
    /// The line of a statement whose result passes between iterations of the loop at `depth`.
    /// Sums and the like do not count, as each thread can have its own.
    pub fn dependence(&self, depth: usize) -> Option<u32> {
        self.through_variables(depth).or_else(|| self.through_memory(depth))
    }

    /// Those within the loop at `depth`, in the order in which they run.
    pub fn assignments(&self, depth: usize) -> impl Iterator<Item = &Assignment> + Clone {
        let loops = self.loops[depth..].iter();
        loops.clone().flat_map(|it| &it.before).chain(loops.rev().flat_map(|it| &it.after))
    }

    fn through_variables(&self, depth: usize) -> Option<u32> {
        (0..self.variables.len()).find_map(|index| {
            let sets = |it: &&Assignment| it.target == Target::Variable(index);
            let reads = |it: &Assignment| it.reads(&Node::Variable(index)) > 0;
            // What is set under a condition is taken to be read under the same.
            let first = self.assignments(depth).find(|it| reads(it) || sets(it))?;
            let setter = self.assignments(depth).find(sets)?;
            (reads(first) && self.reduction_within(depth, index).is_none()).then_some(setter.line)
        })
    }

    fn through_memory(&self, depth: usize) -> Option<u32> {
        let middle = self.middle();
        let mut counts = self.greatest_counts(&middle[..depth]);
        // A last tile that is cut short shows nothing new, and at full size would reach too far.
        for (outer, count) in counts.iter_mut().enumerate().filter(|(_, count)| **count > 1) {
            let is_cut = |it: &Loop| it.last.len() > 1 && it.depends_on(outer);
            *count -= i64::from(self.loops[outer + 1..].iter().any(is_cut));
        }
        let offset = |access: &Access| {
            let fixed = middle[..depth].iter().enumerate();
            fixed.fold(self.by_count(access.offset, &middle, depth), |offset, (outer, &value)| {
                offset.substitute(outer, &Affine::constant(value)).unwrap_or(offset)
            })
        };
        let within = self.accesses.iter().filter(|it| it.depth >= depth);
        let within: Vec<_> = within.map(|it| (it, offset(it))).collect();
        let (mut budget, mut tried) = (BUDGET, HashSet::new());
        let mut meet = |store: &Access, (other, theirs): &(&Access, Affine), later: bool| {
            let own = offset(store);
            let mut unknowns = Vec::new();
            for (inner, &most) in counts.iter().enumerate().skip(depth) {
                let [own, theirs] = [own, *theirs].map(|it| i128::from(it.factors[inner]));
                unknowns.extend(match (inner == depth, own == theirs) {
                    (true, _) => {
                        let apart = Unknown::new(if later { -theirs } else { theirs }, 1, most);
                        vec![Unknown::new(own - theirs, 0, most), apart]
                    }
                    (_, true) => vec![Unknown::new(own, -most, most)],
                    _ => vec![Unknown::new(own, 0, most), Unknown::new(-theirs, 0, most)],
                });
            }
            unknowns.sort_by_key(|it| -it.factor);
            let gap = i128::from(theirs.constant) - i128::from(own.constant);
            let low = gap + 1 - i128::from(store.scalar.bytes());
            let high = gap - 1 + i128::from(other.scalar.bytes());
            tried.insert((unknowns.clone(), low, high))
                && can_reach(&unknowns, low, high, &mut budget)
        };
        let conflicts = |assignment: &&Assignment| {
            let Target::Store(index) = assignment.target else { return false };
            let store = &self.accesses[index];
            let mut others = within.iter().filter(|(other, _)| other.array == store.array);
            others.any(|other| meet(store, other, false) || meet(store, other, true))
        };
        self.assignments(depth).find(conflicts).filter(|_| counts[depth] > 0).map(|it| it.line)
    }

    /// For each loop, how far it can count from 0, given the values of the outer ones.
    fn greatest_counts(&self, outer: &[i64]) -> Vec<i64> {
        let mut loops: Vec<Loop> = self.loops.iter().map(Loop::head).collect();
        for (it, &value) in loops.iter_mut().zip(outer) {
            (it.first, it.last) = (vec![Affine::constant(value)], vec![Affine::constant(value)]);
        }
        let count = |(depth, it): (usize, &Loop)| {
            let spans = it.first.iter().flat_map(|first| it.last.iter().map(move |it| (first, it)));
            let most = spans.filter_map(|(first, last)| {
                let span = last.plus(first, -1)?.times(it.step.signum())?;
                Some(reach(&loops[..depth], &span)?.1 / it.step.abs())
            });
            most.min().unwrap_or(i32::MAX.into()).max(0)
        };
        loops.iter().enumerate().map(count).collect()
    }
}
