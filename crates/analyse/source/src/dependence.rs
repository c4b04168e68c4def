//! Finds loop-carried dependences. The test is conservative: in doubt, it reports a dependence.

use std::collections::HashSet;

use crate::iterations::value_range;
use crate::{Access, Affine, Assignment, Loop, Nest, Node, Target, gcd};

/// The maximum number of values that the search for a common address tries for one loop.
const MAX_EVALUATIONS: u32 = 20_000;

/// An integer unknown of a dependence equation, with its coefficient and its bounds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct BoundedUnknown {
    factor: i128,
    min: i128,
    max: i128,
}

impl BoundedUnknown {
    fn new(factor: i128, min: i64, max: i64) -> Self {
        let (min, max) = if factor < 0 { (-max, -min) } else { (min, max) };
        Self { factor: factor.abs(), min: min.into(), max: max.into() }
    }
}

/// Whether the weighted sum of the unknowns can lie in `low..=high`. They must be sorted by
/// descending factor.
fn has_solution(unknowns: &[BoundedUnknown], low: i128, high: i128, budget: &mut u32) -> bool {
    let Some((first, rest)) = unknowns.split_first().filter(|(first, _)| first.factor > 0) else {
        return (low..=high).contains(&0);
    };
    let divisor = i128::from(unknowns.iter().fold(0, |all, it| gcd(all, it.factor as i64)));
    if high.div_euclid(divisor) * divisor < low {
        return false;
    }
    let (min, max) = rest
        .iter()
        .fold((0, 0), |(min, max), it| (min + it.factor * it.min, max + it.factor * it.max));
    let from = first.min.max(-(max - low).div_euclid(first.factor));
    let to = first.max.min((high - min).div_euclid(first.factor));
    (from..=to).any(|value| {
        *budget = budget.saturating_sub(1);
        let taken = value * first.factor;
        *budget == 0 || has_solution(rest, low - taken, high - taken, budget)
    })
}

impl Nest {
    /// The line of a statement with a dependence that the loop at `depth` carries. Reductions do
    /// not count, because each thread can have a private copy.
    pub fn dependence(&self, depth: usize) -> Option<u32> {
        self.scalar_dependence(depth).or_else(|| self.memory_dependence(depth))
    }

    /// The assignments inside the loop at `depth`, in program order.
    pub fn assignments(&self, depth: usize) -> impl Iterator<Item = &Assignment> + Clone {
        let loops = self.loops[depth..].iter();
        loops.clone().flat_map(|it| &it.before).chain(loops.rev().flat_map(|it| &it.after))
    }

    fn scalar_dependence(&self, depth: usize) -> Option<u32> {
        (0..self.variables.len()).find_map(|index| {
            let sets = |it: &&Assignment| it.target == Target::Variable(index);
            let reads = |it: &Assignment| it.reads(&Node::Variable(index)) > 0;
            // A variable that is set under a condition is assumed to be read under the same
            // condition.
            let first = self.assignments(depth).find(|it| reads(it) || sets(it))?;
            let setter = self.assignments(depth).find(sets)?;
            (reads(first) && self.reduction_within(depth, index).is_none()).then_some(setter.line)
        })
    }

    fn memory_dependence(&self, depth: usize) -> Option<u32> {
        let middle = self.middle();
        let mut counts = self.max_iteration_indices(&middle[..depth]);
        // A partial last tile adds no new dependence, and treating it as a full one would
        // overshoot.
        for (outer, count) in counts.iter_mut().enumerate().filter(|(_, count)| **count > 1) {
            let is_cut = |it: &Loop| it.last.len() > 1 && it.depends_on(outer);
            *count -= i64::from(self.loops[outer + 1..].iter().any(is_cut));
        }
        let offset = |access: &Access| {
            let fixed = middle[..depth].iter().enumerate();
            fixed.fold(
                self.normalised_offset(access.offset, &middle, depth),
                |offset, (outer, &value)| {
                    offset.substitute(outer, &Affine::constant(value)).unwrap_or(offset)
                },
            )
        };
        let within = self.accesses.iter().filter(|it| it.depth >= depth);
        let within: Vec<_> = within.map(|it| (it, offset(it))).collect();
        let (mut budget, mut tried) = (MAX_EVALUATIONS, HashSet::new());
        let mut may_overlap =
            |store: &Access, (other, other_offset): &(&Access, Affine), later: bool| {
                let own = offset(store);
                let mut unknowns = Vec::new();
                for (inner, &max) in counts.iter().enumerate().skip(depth) {
                    let [own, other_offset] =
                        [own, *other_offset].map(|it| i128::from(it.factors[inner]));
                    unknowns.extend(match (inner == depth, own == other_offset) {
                        (true, _) => {
                            let apart = BoundedUnknown::new(
                                if later { -other_offset } else { other_offset },
                                1,
                                max,
                            );
                            vec![BoundedUnknown::new(own - other_offset, 0, max), apart]
                        }
                        (_, true) => vec![BoundedUnknown::new(own, -max, max)],
                        _ => vec![
                            BoundedUnknown::new(own, 0, max),
                            BoundedUnknown::new(-other_offset, 0, max),
                        ],
                    });
                }
                unknowns.sort_by_key(|it| -it.factor);
                let gap = i128::from(other_offset.constant) - i128::from(own.constant);
                let low = gap + 1 - i128::from(store.scalar.bytes());
                let high = gap - 1 + i128::from(other.scalar.bytes());
                tried.insert((unknowns.clone(), low, high))
                    && has_solution(&unknowns, low, high, &mut budget)
            };
        let conflicts = |assignment: &&Assignment| {
            let Target::Store(index) = assignment.target else { return false };
            let store = &self.accesses[index];
            let mut others = within.iter().filter(|(other, _)| other.array == store.array);
            others.any(|other| may_overlap(store, other, false) || may_overlap(store, other, true))
        };
        self.assignments(depth).find(conflicts).filter(|_| counts[depth] > 0).map(|it| it.line)
    }

    /// The highest iteration number of each loop, counted from 0, given the values of the outer
    /// variables.
    fn max_iteration_indices(&self, outer: &[i64]) -> Vec<i64> {
        let mut loops: Vec<Loop> = self.loops.iter().map(Loop::head).collect();
        for (it, &value) in loops.iter_mut().zip(outer) {
            (it.first, it.last) = (vec![Affine::constant(value)], vec![Affine::constant(value)]);
        }
        let count = |(depth, it): (usize, &Loop)| {
            let spans = it.first.iter().flat_map(|first| it.last.iter().map(move |it| (first, it)));
            let max = spans.filter_map(|(first, last)| {
                let span = last.plus(first, -1)?.times(it.step.signum())?;
                Some(value_range(&loops[..depth], &span)?.max / it.step.abs())
            });
            max.min().unwrap_or(i32::MAX.into()).max(0)
        };
        loops.iter().enumerate().map(count).collect()
    }
}
