//! Races settings against the program as given, combines the winners, and confirms the best in fresh runs.
//!
//! The best of many noisy trials looks better than it is. So only the fresh runs, whose number is fixed
//! before they start, decide whether anything helps and by how much.

use eaves_result::statistics::{geometric_mean, run_order};

use crate::setting::Setting;
use crate::trial::{Ending, Run, Trial};

/// A smaller speed-up is not worth a longer command line.
const MIN_SPEEDUP: f64 = 1.02;
/// A setting is dropped if it is slower than this after one run. After more, it must be closer to 1.
const FIRST_CUT: f64 = 0.95;
/// Racing and combining end at these shares of the budget.
const RACING_SHARE: f64 = 0.5;
const COMBINING_SHARE: f64 = 0.67;
const MAX_RACING_ROUNDS: usize = 5;
const MAX_COMBINING_ROUNDS: usize = 3;
const MAX_COMBINED: usize = 4;
const STUDY_ROUNDS: usize = 3;
const MIN_PAIRS: usize = 3;
const MAX_PAIRS: usize = 15;
/// The index of the program as given among the trials.
const BASELINE: usize = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Racing,
    Combining,
    Confirming,
}

/// Runs the program with some settings. It is told the seconds that have been spent.
pub type Runner<'a, E> = &'a mut dyn FnMut(&[&Setting], Stage, f64) -> Result<Ending, E>;

pub struct Plan<'a> {
    pub candidates: &'a [Setting],
    /// A run of the program as given, and the time that has been spent with it.
    pub first: Run,
    pub spent_seconds: f64,
    pub budget_seconds: f64,
    /// The budget is also at most this many times the mean run of the program as given.
    pub budget_runs: f64,
    /// Whether all candidates stay in the race, as the points of a curve must.
    pub keeps_all: bool,
}

pub struct Outcome {
    /// The program as given, each candidate, and the combinations.
    pub trials: Vec<Trial>,
    /// The fresh runs of the program as given and of the best trial.
    pub confirmation: Option<[Trial; 2]>,
    /// The index of the best trial, if it seemed to help.
    pub leader: Option<usize>,
    pub was_interrupted: bool,
    pub spent_seconds: f64,
}

impl Outcome {
    /// The trial to recommend, and whether fresh runs have confirmed it.
    pub fn winner(&self) -> Option<(&Trial, bool)> {
        match &self.confirmation {
            Some([_, best]) if !self.was_interrupted => best
                .interval()
                .filter(|it| it.low > 1.0 && it.value >= MIN_SPEEDUP)
                .map(|_| (best, true)),
            Some([_, best]) if best.failure.is_some() => None,
            _ => Some((&self.trials[self.leader?], false)).filter(|_| self.was_interrupted),
        }
    }
}

struct Search<'a, E> {
    plan: &'a Plan<'a>,
    run: Runner<'a, E>,
    trials: Vec<Trial>,
    spent_seconds: f64,
    was_interrupted: bool,
}

pub fn search<'a, E>(plan: &'a Plan<'a>, run: Runner<'a, E>) -> Result<Outcome, E> {
    let baseline = Trial { runs: vec![plan.first], ..Trial::default() };
    let singles = (0..plan.candidates.len()).map(|it| Trial::of(vec![it]));
    let trials = [baseline].into_iter().chain(singles).collect();
    let mut search =
        Search { plan, run, trials, spent_seconds: plan.spent_seconds, was_interrupted: false };
    let ranked = search.race()?;
    let leader = search.combine(&ranked)?;
    let confirmation = leader.map(|it| search.confirm(it)).transpose()?.flatten();
    let Search { trials, spent_seconds, was_interrupted, .. } = search;
    Ok(Outcome { trials, confirmation, leader, was_interrupted, spent_seconds })
}

impl<E> Search<'_, E> {
    fn expected_seconds(&self, trial: usize) -> f64 {
        let mean = |it: usize| self.trials[it].mean(|run| run.seconds);
        mean(trial).or(mean(BASELINE)).unwrap_or(0.0)
    }

    fn budget_seconds(&self) -> f64 {
        self.plan.budget_seconds.min(self.plan.budget_runs * self.expected_seconds(BASELINE))
    }

    fn has_time_for(&self, trials: &[usize], share: f64) -> bool {
        let needed: f64 = trials.iter().map(|&it| self.expected_seconds(it)).sum();
        !self.was_interrupted && self.spent_seconds + needed <= share * self.budget_seconds()
    }

    fn speedup(&self, trial: usize) -> f64 {
        self.trials[trial].speedup().unwrap_or(0.0)
    }

    /// Runs each trial once, while there is time, and compares it with `reference`'s runs of this round.
    fn round(
        &mut self,
        order: &[usize],
        reference: usize,
        stage: Stage,
        share: f64,
    ) -> Result<(), E> {
        let mut costs = Vec::new();
        for &index in order {
            if !self.has_time_for(&[index], share) {
                break;
            }
            let trial = &mut self.trials[index];
            let settings =
                Vec::from_iter(trial.settings.iter().map(|&it| &self.plan.candidates[it]));
            match (self.run)(&settings, stage, self.spent_seconds)? {
                Ending::Finished(run) => {
                    self.spent_seconds += run.seconds;
                    trial.runs.push(run);
                    costs.push((index, run.cost));
                }
                Ending::Failed { seconds, why } => {
                    self.spent_seconds += seconds;
                    trial.failure = Some(why);
                }
                Ending::Interrupted => self.was_interrupted = true,
            }
        }
        let own =
            geometric_mean(costs.iter().filter(|(it, _)| *it == reference).map(|(_, cost)| *cost));
        let all = self.trials[reference].mean(|run| run.cost).unwrap_or(f64::NAN);
        // Selection gains from a steady reference, whereas a confidence interval needs independent pairs.
        let cost = match stage {
            Stage::Confirming => own,
            _ if own.is_finite() => (own * all).sqrt(),
            _ => all,
        };
        for (index, own) in costs.into_iter().filter(|&(it, _)| it != reference && cost.is_finite())
        {
            self.trials[index].ratios.push(cost / own);
        }
        Ok(())
    }

    /// Returns the candidates that are left, the best first.
    fn race(&mut self) -> Result<Vec<usize>, E> {
        let mut alive = Vec::from_iter(1..self.trials.len());
        let rounds = if self.plan.keeps_all { STUDY_ROUNDS } else { MAX_RACING_ROUNDS };
        for round in 1..=rounds {
            let mut order = alive.clone();
            order.insert(order.len() / 2, BASELINE);
            if round % 2 == 0 {
                order.reverse();
            }
            // Each candidate deserves one run, even if that leaves no time for combinations.
            let share =
                if round == 1 || self.plan.keeps_all { COMBINING_SHARE } else { RACING_SHARE };
            if alive.is_empty() || round > 1 && !self.has_time_for(&order, share) {
                break;
            }
            self.round(&order, BASELINE, Stage::Racing, share)?;
            alive.retain(|&it| self.speedup(it) > 0.0);
            if !self.plan.keeps_all {
                alive = self.survivors(alive, round);
            }
        }
        alive.sort_by(|&a, &b| self.speedup(b).total_cmp(&self.speedup(a)));
        Ok(alive)
    }

    /// Drops the slow, and those that an alternative beats by as much.
    fn survivors(&self, alive: Vec<usize>, round: usize) -> Vec<usize> {
        let cut = FIRST_CUT.powf(1.0 / round as f64);
        let to_beat = |own: usize| {
            let rivals = alive.iter().filter(|&&it| self.are_rivals(own, it));
            rivals.map(|&it| self.speedup(it)).fold(1.0, f64::max)
        };
        let mut left = Vec::from_iter(
            alive.iter().copied().filter(|&it| self.speedup(it) >= cut * to_beat(it)),
        );
        left.sort_by(|&a, &b| self.speedup(b).total_cmp(&self.speedup(a)));
        left.truncate(MAX_COMBINED + 1);
        left
    }

    fn are_rivals(&self, a: usize, b: usize) -> bool {
        let settings =
            |trial: usize| self.trials[trial].settings.iter().map(|&it| &self.plan.candidates[it]);
        settings(a).any(|a| settings(b).any(|b| a.excludes(b)))
    }

    /// Adds the other winners to the best one in turn. Returns the best trial, if it seems to help.
    fn combine(&mut self, ranked: &[usize]) -> Result<Option<usize>, E> {
        let winners =
            Vec::from_iter(ranked.iter().copied().filter(|&it| self.speedup(it) >= MIN_SPEEDUP));
        let mut contenders = Vec::from_iter(winners.first().copied());
        for &next in winners.iter().skip(1) {
            let last = contenders[contenders.len() - 1];
            if !self.are_rivals(last, next) && contenders.len() < MAX_COMBINED {
                contenders.push(self.trials.len());
                self.trials
                    .push(Trial::of([last, next].map(|it| &self.trials[it].settings[..]).concat()));
            }
        }
        for round in (0..MAX_COMBINING_ROUNDS).take_while(|_| contenders.len() > 1) {
            let is_due = |it: &&usize| {
                self.trials[**it].failure.is_none()
                    && (round > 0 || self.trials[**it].runs.is_empty())
            };
            let order = Vec::from_iter(contenders.iter().rev().filter(is_due).copied());
            self.round(&order, BASELINE, Stage::Combining, COMBINING_SHARE)?;
        }
        // A further setting must earn its place.
        let merit = |it: usize| {
            self.speedup(it) / MIN_SPEEDUP.sqrt().powi(self.trials[it].settings.len() as i32)
        };
        let best =
            contenders.into_iter().chain(winners).max_by(|&a, &b| merit(a).total_cmp(&merit(b)));
        Ok(best.filter(|&it| self.speedup(it) >= MIN_SPEEDUP))
    }

    fn confirm(&mut self, leader: usize) -> Result<Option<[Trial; 2]>, E> {
        let pair_seconds = self.expected_seconds(BASELINE) + self.expected_seconds(leader);
        let pairs = ((self.budget_seconds() - self.spent_seconds) / pair_seconds) as usize;
        if self.was_interrupted || pairs < MIN_PAIRS {
            return Ok(None);
        }
        let pairs = pairs.min(if self.plan.keeps_all { STUDY_ROUNDS + 2 } else { MAX_PAIRS });
        let first = self.trials.len();
        self.trials.extend([Trial::default(), Trial::of(self.trials[leader].settings.clone())]);
        let order = Vec::from_iter(run_order(2, pairs).map(|it| first + it));
        for pair in order.chunks(2) {
            if self.trials[first + 1].failure.is_none() {
                self.round(pair, first, Stage::Confirming, 1.0)?;
            }
        }
        Ok(self.trials.split_off(first).try_into().ok())
    }
}
