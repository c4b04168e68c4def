//! How often a nest's body runs, and how far a subscript reaches, in bounded time.

use crate::{Affine, Loop, MAX_DEPTH, Nest};

/// After so many evaluations, what is left of a sum is taken to be smooth.
const BUDGET: u32 = 5000;

impl Nest {
    /// Of the innermost body, in one run of the nest.
    pub fn iterations(&self) -> f64 {
        self.iterations_within(&[])
    }

    /// How often the body of the loop at `depth` runs, in one run of the nest.
    pub fn runs_of(&self, depth: usize) -> f64 {
        let mut counter = Counter { loops: &self.loops, values: [0; MAX_DEPTH], spent: 0 };
        counter.product(&(0..=depth).collect::<Vec<_>>())
    }

    /// The iterations of one run of the inner loops, given the values of the outer ones.
    pub fn iterations_within(&self, outer: &[i64]) -> f64 {
        let mut counter = Counter { loops: &self.loops, values: [0; MAX_DEPTH], spent: 0 };
        counter.values[..outer.len()].copy_from_slice(outer);
        counter.product(&(outer.len()..self.loops.len()).collect::<Vec<_>>())
    }
}

struct Counter<'a> {
    loops: &'a [Loop],
    values: [i64; MAX_DEPTH],
    spent: u32,
}

impl Counter<'_> {
    /// Loops that do not depend on each other, such as the directions of a tiling, multiply.
    fn product(&mut self, depths: &[usize]) -> f64 {
        let Some((&head, rest)) = depths.split_first() else { return 1.0 };
        let mut tied = vec![head];
        let touches = |a: usize, b: usize| self.loops[a.max(b)].depends_on(a.min(b));
        while let Some(&next) = rest
            .iter()
            .find(|&&it| !tied.contains(&it) && tied.iter().any(|&known| touches(known, it)))
        {
            tied.push(next);
        }
        let (tied, free): (Vec<usize>, Vec<usize>) = rest.iter().partition(|it| tied.contains(it));
        let trips = self.loops[head].trips(&self.values[..head]);
        let own = if tied.is_empty() || trips == 0 {
            trips as f64
        } else {
            self.sum(head, &tied, 0, trips - 1)
        };
        own * self.product(&free)
    }

    /// Over the trips `low..=high`. Where the terms lie on a line, that is an arithmetic series.
    fn sum(&mut self, head: usize, tied: &[usize], low: i64, high: i64) -> f64 {
        let mut term = |trip: i64| {
            let (it, outer) = (&self.loops[head], &self.values[..head]);
            self.values[head] =
                it.start(outer).at(outer).saturating_add(trip.saturating_mul(it.step));
            self.spent += 1;
            self.product(tied)
        };
        let (span, middle) = (high - low, low + (high - low) / 2);
        if span < 3 {
            return (low..=high).map(term).sum();
        }
        let [at_low, at_middle, at_high] = [low, middle, high].map(&mut term);
        let expected = at_low + (at_high - at_low) * (middle - low) as f64 / span as f64;
        // Zeros say nothing of what lies between them.
        let is_line = (at_middle - expected).abs() <= 1e-13 * expected && at_middle > 0.0;
        match is_line {
            true => (span + 1) as f64 * (at_low + at_high) / 2.0,
            false if self.spent > BUDGET => {
                (span + 1) as f64 * (at_low + 4.0 * at_middle + at_high) / 6.0
            }
            false => self.sum(head, tied, low, middle) + self.sum(head, tied, middle + 1, high),
        }
    }
}

/// Bounds on the least and the greatest value of `value` in some loops.
pub(crate) fn reach(loops: &[Loop], value: &Affine) -> Option<(i64, i64)> {
    Some((-greatest(loops, &value.times(-1)?)?, greatest(loops, value)?))
}

fn greatest(loops: &[Loop], value: &Affine) -> Option<i64> {
    let Some((inner, outer)) = loops.split_last() else { return Some(value.constant) };
    let bounds = match value.factors[outer.len()].signum() * inner.step.signum() {
        0 => return greatest(outer, value),
        1 => &inner.last,
        _ => &inner.first,
    };
    bounds.iter().filter_map(|bound| greatest(outer, &value.substitute(outer.len(), bound)?)).min()
}
