//! Adds up the time and the counts of some paths.

use std::collections::BTreeMap;

use eaves_profile::{CodeKind, Counts, Errors, Measure, Path, Profile, Work};

use crate::totals::{Time, allow_for_uncounted};

/// A share above this is all of the code, apart from rounding.
const WHOLE: f64 = 0.9999;

#[derive(Default)]
pub struct Sum {
    pub time: Time,
    parts: BTreeMap<usize, Part>,
    /// The CPU time whose counts are unknown.
    uncounted_seconds: f64,
}

/// What a sum has of some code.
struct Part {
    work: Work,
    seconds: f64,
    /// Whether stacks decided that, and so may be wrong.
    is_by_caller: bool,
}

impl Sum {
    /// Adds a path in user space.
    pub fn add(&mut self, path: &Path, work: Work, is_by_caller: bool) {
        path.threads.iter().for_each(|(&tid, &time)| self.time.add(tid, time));
        self.add_work(work, path.seconds(), is_by_caller);
    }

    pub fn add_work(&mut self, work: Work, seconds: f64, is_by_caller: bool) {
        let empty =
            Part { work: Work { shares: Default::default(), ..work }, seconds: 0.0, is_by_caller };
        let part = self.parts.entry(work.code).or_insert(empty);
        part.work.shares.iter_mut().zip(work.shares).for_each(|(sum, share)| *sum += share);
        part.seconds += seconds;
        part.work.is_by_time &= work.is_by_time;
    }

    /// Adds a path whose counts cannot be told, which widens the errors of the others.
    pub fn add_uncounted(&mut self, path: &Path) {
        path.threads.iter().for_each(|(&tid, &time)| self.time.add(tid, time));
        self.uncounted_seconds += path.seconds();
    }

    /// Lists its code with the seconds in each.
    pub fn code(&self) -> impl Iterator<Item = (usize, f64)> {
        self.parts.iter().map(|(&code, part)| (code, part.seconds))
    }

    /// Lists its code with the instructions in each.
    pub fn instructions(&self, profile: &Profile) -> Vec<(usize, f64)> {
        let share = |part: &Part| part.work.shares[Measure::Instructions.index()];
        self.parts
            .iter()
            .map(|(&code, part)| (code, share(part) * profile.code[code].counts.instructions))
            .collect()
    }

    pub fn counts(&self, profile: &Profile) -> Counts {
        let (mut counts, mut uncounted, mut by_callers) =
            (Counts::default(), self.uncounted_seconds, Errors::default());
        let mut is_exact = true;
        for Part { work, seconds, is_by_caller } in self.parts.values() {
            let all = &profile.code[work.code].counts;
            // The generated code without a name is many different loops.
            let is_mixed =
                profile.code[work.code].kind == CodeKind::Generated && work.shares[0] < WHOLE;
            if all.is_unobserved || is_mixed && *is_by_caller {
                uncounted += seconds;
                continue;
            }
            counts.add(&all.part(work.shares));
            if *is_by_caller {
                let errors = Errors(Measure::ALL.map(|it| all.amount(it) * share_error(work)));
                (by_callers, is_exact) = (by_callers.with(errors, f64::hypot), false);
            }
        }
        if !is_exact {
            counts.errors = Some(counts.errors.unwrap_or_default().with(by_callers, f64::hypot));
        }
        allow_for_uncounted(&mut counts, &self.time, uncounted);
        counts
    }
}

/// Half of the 95% interval of a caller's share of some code. Callers that take long turns leave fewer
/// doubts than independent samples would.
fn share_error(&Work { shares, stacks, changes, is_by_time, .. }: &Work) -> f64 {
    let (share, stacks) = (shares[Measure::Instructions.index()].min(1.0), stacks.max(1) as f64);
    let variance = (share * (1.0 - share) * stacks).min(changes as f64 / 2.0) + 0.25;
    // Other callers may run the code at half or twice the rate.
    (2.0 * variance.sqrt() / stacks).hypot(if is_by_time { share * (1.0 - share) } else { 0.0 })
}
