//! Times several workgroups that run at once.

use std::sync::Arc;

use crate::Routine;
use crate::estimate::{Sample, calibrate};
use crate::team::Team;

/// The code that one workgroup runs in a sample, and its number of passes.
pub struct GroupTask {
    pub routine: Arc<Routine>,
    pub passes: u64,
}

/// One sample's work, with an entry for each workgroup.
pub type Task = Arc<Vec<GroupTask>>;

/// Times a team whose threads are divided into consecutive workgroups.
pub struct GroupTimer<'a, 'b> {
    pub team: &'a mut Team<'b, Task>,
    /// The number of threads in each workgroup.
    pub threads: Vec<usize>,
}

impl GroupTimer<'_, '_> {
    /// Runs all workgroups at once, and returns the time of one pass for each.
    pub fn sample(&mut self, routines: &[Arc<Routine>], passes: &[u64]) -> Vec<Sample> {
        let tasks = routines.iter().cloned().zip(passes);
        let tasks = tasks.map(|(routine, &passes)| GroupTask { routine, passes });
        let timings = self.team.time(Arc::new(tasks.collect()));
        let mut rest = &timings[..];
        let groups = self.threads.iter().zip(passes);
        groups
            .filter_map(|(&threads, &passes)| Some(Sample::new(rest.split_off(..threads)?, passes)))
            .collect()
    }

    /// Finds numbers of passes with which all workgroups take about equally long, so that each is
    /// measured while the others run.
    pub fn calibrate(&mut self, routines: &[Arc<Routine>], seconds: f64) -> Vec<u64> {
        let mut times = Vec::new();
        let slowest = |times: &[Sample]| times.iter().map(|time| time.seconds).fold(0.0, f64::max);
        let passes = calibrate(seconds, |passes| {
            times = self.sample(routines, &vec![passes; routines.len()]);
            slowest(&times) * passes as f64
        });
        if routines.len() == 1 {
            return vec![passes];
        }
        let passes_for = |times: &[Sample]| -> Vec<u64> {
            let seconds = seconds.max(8.0 * slowest(times));
            times.iter().map(|time| (seconds / time.seconds).round() as u64).collect()
        };
        passes_for(&self.sample(routines, &passes_for(&times)))
    }
}
