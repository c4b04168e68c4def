//! Divides a nest's iterations among threads, and finds the load imbalance.

use eaves_source::Nest;

/// The work per iteration of the shared loop is sampled at this many places.
const SAMPLES: i64 = 64;
/// With more chunks than this, the load is assumed to be balanced.
const MAX_CHUNKS: i64 = 4096;

/// Why a schedule with false sharing is not modelled.
pub(crate) const FALSE_SHARING: &str = "the chunks of its schedule are so short that threads write to the same cache lines (false sharing)";

/// The threads that run a nest, one on each core.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Team {
    pub cores: u32,
    /// The number of threads that get any work.
    pub working: u32,
    /// The total work divided by the work of the busiest thread.
    pub speedup: f64,
}

/// The loop whose iterations the threads share, and how the work is distributed over it.
pub struct WorkSharing<'a> {
    nest: &'a Nest,
    trips: i64,
    /// The fraction of the work in each of several equal parts of the iteration range.
    profile: Vec<f64>,
}

impl<'a> WorkSharing<'a> {
    pub fn of(nest: &'a Nest) -> Self {
        let (depth, middle) = (nest.schedule.depth, nest.middle());
        let (it, outer) = (&nest.loops[depth], &middle[..depth]);
        let own = it.trips(outer).max(1);
        let within = nest.runs_of(depth + nest.schedule.collapsed) / nest.runs_of(depth);
        let is_uneven = nest.schedule.collapsed == 0
            && nest.loops[depth + 1..].iter().any(|inner| inner.depends_on(depth));
        let parts = if is_uneven { own.min(SAMPLES) } else { 1 };
        let work = |part: i64| {
            let trip = (own as f64 * (part as f64 + 0.5) / parts as f64) as i64;
            nest.iterations_within(&[outer, &[it.start(outer).at(outer) + trip * it.step]].concat())
        };
        let mut profile: Vec<f64> = (0..parts).map(work).collect();
        let all: f64 = profile.iter().sum();
        profile
            .iter_mut()
            .for_each(|it| *it = if all > 0.0 { *it / all } else { 1.0 / parts as f64 });
        Self { nest, trips: ((own as f64 * within).round() as i64).max(1), profile }
    }

    /// The fraction of the work that is done before this iteration of the shared loop.
    fn before(&self, trip: i64) -> f64 {
        let at = trip.min(self.trips) as f64 / self.trips as f64 * self.profile.len() as f64;
        let part = |(index, share): (usize, &f64)| share * (at - index as f64).clamp(0.0, 1.0);
        self.profile.iter().enumerate().map(part).sum()
    }

    fn chunks(&self) -> i64 {
        (self.trips - 1) / self.nest.schedule.chunk.unwrap_or(1) + 1
    }

    /// Applies the loop's schedule to `cores` cores.
    pub fn team(&self, cores: u32) -> Team {
        let schedule = &self.nest.schedule;
        let allowed =
            schedule.thread_limit.as_ref().map_or(cores, |limit| cores.min(limit.threads));
        let working = self.chunks().min(allowed.into());
        let between = |from, to| self.before(to) - self.before(from);
        let share = |thread: i64| match schedule.chunk {
            Some(chunk) if self.chunks() <= MAX_CHUNKS => (thread..self.chunks())
                .step_by(working as usize)
                .map(|index| between(index * chunk, (index + 1) * chunk))
                .sum(),
            None if !schedule.is_dynamic => {
                let start =
                    |thread: i64| self.trips / working * thread + thread.min(self.trips % working);
                between(start(thread), start(thread + 1))
            }
            _ => 0.0,
        };
        let busiest = (0..working).map(share).fold(1.0 / working as f64, f64::max);
        Team {
            cores,
            working: working as u32,
            speedup: if working == 1 { 1.0 } else { 1.0 / busiest },
        }
    }

    /// A sentence that says why some of the cores are idle for part of the time, if any are.
    pub fn imbalance_note(&self, cores: u32) -> Option<String> {
        let (team, it) = (self.team(cores), &self.nest.loops[self.nest.schedule.depth]);
        let working = format!("Only {} of {cores} cores can work, since", team.working);
        let noun = if self.nest.schedule.chunk.is_some() { "chunks" } else { "iterations" };
        match &self.nest.schedule.thread_limit {
            Some(limit) if limit.threads == team.working && limit.threads < cores => {
                Some(format!("{working} {}.", limit.cause))
            }
            _ if team.working < cores => {
                Some(format!("{working} the loop at line {} has no more {noun}.", it.line))
            }
            _ => (team.speedup < 0.95 * f64::from(cores)).then(|| {
                format!(
"The loop at line {} has a load imbalance: the busiest of {cores} cores gets {:.0}% of the work.",
                    it.line,
                    100.0 / team.speedup
                )
            }),
        }
    }

    /// If the chunks are so short that they cause false sharing, returns the smallest size that does not.
    pub fn false_sharing(&self, line_bytes: u64) -> Option<u64> {
        let (nest, schedule) = (self.nest, &self.nest.schedule);
        let (chunk, depth) = (schedule.chunk?, schedule.depth + schedule.collapsed);
        let stores =
            nest.accesses.iter().filter(|it| it.writes && it.depth + 1 == nest.loops.len());
        let strides = stores
            .map(|it| nest.normalised_offset(it.offset, &nest.middle(), depth).factors[depth]);
        let least = line_bytes.div_ceil(strides.map(i64::unsigned_abs).filter(|&it| it > 0).min()?);
        (least > chunk as u64 && self.team(2).working > 1).then_some(least)
    }
}
