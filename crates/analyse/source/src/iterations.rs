//! Computes a nest's iteration counts and the ranges of its subscripts, in bounded time.

use crate::{Affine, Loop, MAX_DEPTH, Nest};

/// After this many evaluations, the rest of a sum is assumed to be smooth and is approximated.
const MAX_EVALUATIONS: u32 = 5000;

/// Inclusive bounds on the values of an affine expression.
pub(crate) struct ValueRange {
    pub min: i64,
    pub max: i64,
}

impl Nest {
    /// How often the innermost body runs in one run of the nest.
    pub fn iterations(&self) -> f64 {
        self.iterations_within(&[])
    }

    /// How often the body of the loop at `depth` runs, in one run of the nest.
    pub fn runs_of(&self, depth: usize) -> f64 {
        let mut counter =
            IterationCounter { loops: &self.loops, values: [0; MAX_DEPTH], evaluations: 0 };
        counter.product(&(0..=depth).collect::<Vec<_>>())
    }

    /// The iterations of one run of the inner loops, given the values of the outer variables.
    pub fn iterations_within(&self, outer: &[i64]) -> f64 {
        let mut counter =
            IterationCounter { loops: &self.loops, values: [0; MAX_DEPTH], evaluations: 0 };
        counter.values[..outer.len()].copy_from_slice(outer);
        counter.product(&(outer.len()..self.loops.len()).collect::<Vec<_>>())
    }
}

struct IterationCounter<'a> {
    loops: &'a [Loop],
    values: [i64; MAX_DEPTH],
    evaluations: u32,
}

impl IterationCounter<'_> {
    /// Counts the iterations of some loops. The counts of loops with independent bounds, such as
    /// the dimensions of a tiling, are multiplied.
    fn product(&mut self, depths: &[usize]) -> f64 {
        let Some((&head, rest)) = depths.split_first() else { return 1.0 };
        let mut coupled = vec![head];
        let touches = |a: usize, b: usize| self.loops[a.max(b)].depends_on(a.min(b));
        while let Some(&next) = rest
            .iter()
            .find(|&&it| !coupled.contains(&it) && coupled.iter().any(|&known| touches(known, it)))
        {
            coupled.push(next);
        }
        let (coupled, independent): (Vec<usize>, Vec<usize>) =
            rest.iter().partition(|it| coupled.contains(it));
        let trips = self.loops[head].trips(&self.values[..head]);
        let own = if coupled.is_empty() || trips == 0 {
            trips as f64
        } else {
            self.sum(head, &coupled, 0, trips - 1)
        };
        own * self.product(&independent)
    }

    /// Sums over the iterations `low..=high` of the loop `head`. Linear stretches are summed as
    /// arithmetic series.
    fn sum(&mut self, head: usize, coupled: &[usize], low: i64, high: i64) -> f64 {
        let mut term = |trip: i64| {
            let (it, outer) = (&self.loops[head], &self.values[..head]);
            self.values[head] =
                it.start(outer).at(outer).saturating_add(trip.saturating_mul(it.step));
            self.evaluations += 1;
            self.product(coupled)
        };
        let (span, middle) = (high - low, low + (high - low) / 2);
        if span < 3 {
            return (low..=high).map(term).sum();
        }
        let [at_low, at_middle, at_high] = [low, middle, high].map(&mut term);
        let expected = at_low + (at_high - at_low) * (middle - low) as f64 / span as f64;
        // Samples that are zero say nothing about the terms between them.
        let is_linear = (at_middle - expected).abs() <= 1e-13 * expected && at_middle > 0.0;
        match is_linear {
            true => (span + 1) as f64 * (at_low + at_high) / 2.0,
            false if self.evaluations > MAX_EVALUATIONS => {
                (span + 1) as f64 * (at_low + 4.0 * at_middle + at_high) / 6.0
            }
            false => {
                self.sum(head, coupled, low, middle) + self.sum(head, coupled, middle + 1, high)
            }
        }
    }
}

/// Bounds the values that `value` takes in the loops. Returns `None` on overflow.
pub(crate) fn value_range(loops: &[Loop], value: &Affine) -> Option<ValueRange> {
    Some(ValueRange {
        min: -upper_bound(loops, &value.times(-1)?)?,
        max: upper_bound(loops, value)?,
    })
}

fn upper_bound(loops: &[Loop], value: &Affine) -> Option<i64> {
    let Some((inner, outer)) = loops.split_last() else { return Some(value.constant) };
    let bounds = match value.factors[outer.len()].signum() * inner.step.signum() {
        0 => return upper_bound(outer, value),
        1 => &inner.last,
        _ => &inner.first,
    };
    bounds
        .iter()
        .filter_map(|bound| upper_bound(outer, &value.substitute(outer.len(), bound)?))
        .min()
}
