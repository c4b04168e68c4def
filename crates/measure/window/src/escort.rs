//! The thread of eaves that takes one of the program's threads through a window.

use std::ops::Range;
use std::time::{Duration, Instant};

use eaves_cache::Hierarchy;
use eaves_instrument::remote::SimulatedCore;
use eaves_result::Problem;
use nix::sched::{CpuSet, sched_setaffinity};
use nix::unistd::Pid;

use crate::engine::catch::{Missed, catch};
use crate::engine::code_cache::Context;
use crate::engine::process::Area;
use crate::engine::visit::{self, Visit};
use crate::refusal;
use crate::tally::Tally;

/// A thread that has left for a system call is looked for this often, and for this long.
const RETRY_INTERVAL: Duration = Duration::from_micros(20);
const PATIENCE: Duration = Duration::from_millis(1);

pub struct Escort<'a> {
    pub context: Context<'a>,
    pub hierarchy: Hierarchy,
    pub tally: Tally<'a>,
}

/// The times for which the thread was in the code cache, or why it cannot be.
pub type Outcome = Result<Vec<Range<f64>>, &'static Problem>;

impl Escort<'_> {
    pub fn run(mut self) -> Outcome {
        refusal::of_thread(self.tally.task)?;
        let (mut area, mut visits) = (None, Vec::new());
        let outcome = self.visit_until_asleep(&mut area, &mut visits);
        area.into_iter().for_each(|area| self.tally.process.return_area(area));
        let was_cut_short = self.tally.progress.is_over();
        self.tally.finish();
        // Handing in the tallies has taken the thread's CPU too.
        visits
            .last_mut()
            .filter(|_| was_cut_short)
            .into_iter()
            .for_each(|it| it.end = eaves_sample::now());
        match outcome {
            Err(Missed::Refused(problem)) if visits.is_empty() => Err(problem),
            _ => Ok(visits),
        }
    }

    fn visit_until_asleep(
        &mut self,
        area: &mut Option<Area>,
        visits: &mut Vec<Range<f64>>,
    ) -> Result<(), Missed> {
        let Tally { process, task, progress, .. } = self.tally;
        let mut last_seen = Instant::now();
        while !progress.is_over() && last_seen.elapsed() < PATIENCE {
            let (thread, registers) = match catch(process, task) {
                Err(Missed::Busy) => {
                    std::thread::sleep(RETRY_INTERVAL);
                    continue;
                }
                caught => caught?,
            };
            let start = eaves_sample::now();
            if !visit::may_use_gs(process, &registers) {
                return Err(Missed::Refused(&refusal::USES_GS));
            }
            self.move_to_cpu_of_thread();
            let (mut thread, prepared) = process.prepare(thread).ok_or(Missed::Ended)?;
            if area.is_none() && prepared.is_some() {
                let core = || SimulatedCore::new(self.hierarchy, process.number);
                (thread, *area) = process.take_area(thread, task, core).ok_or(Missed::Ended)?;
            }
            let area = area.as_mut().ok_or(Missed::Refused(&refusal::NO_MEMORY))?;
            let survived = Visit::run(process, self.context, area, thread, &mut self.tally);
            self.tally.end_visit();
            visits.push(start..eaves_sample::now());
            survived.ok_or(Missed::Ended)?;
            last_seen = Instant::now();
            // The thread needs a moment for the instruction that it has left for.
            std::thread::sleep(RETRY_INTERVAL);
        }
        Ok(())
    }

    /// The simulation takes the thread's own CPU, so that it disturbs no other program.
    fn move_to_cpu_of_thread(&mut self) {
        let cpu = self.tally.task.last_cpu();
        if std::mem::replace(&mut self.tally.cpu, cpu) != cpu {
            let mut set = CpuSet::new();
            let _ = cpu.map(|cpu| {
                set.set(cpu as usize).and_then(|()| sched_setaffinity(Pid::from_raw(0), &set))
            });
        }
    }
}
