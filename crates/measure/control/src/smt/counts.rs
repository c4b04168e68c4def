//! Counts a program's instructions and cycles over all its threads, for its CPI.

use eaves_pmu::{Counters, Event, Hardware, KernelProbe, Probe, Schedule, Start, Target};

use eaves_result::Problem;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Counts {
    pub instructions: f64,
    pub cycles: f64,
}

/// The events that count instructions and cycles, checked and scheduled.
pub struct CpiEvents {
    schedule: Schedule,
    /// The events for instructions and those for cycles, one for each kind of core.
    events: [Vec<Event>; 2],
}

impl CpiEvents {
    pub fn new(hardware: &Hardware) -> Result<Self, Problem> {
        let events = |name| {
            hardware.quantity(name).map(|method| method.events().cloned().collect::<Vec<_>>())
        };
        let events = [events("instructions")?, events("cycles")?];
        let probe = KernelProbe { hardware, machine_wide: false };
        if let Some(why) = events.iter().flatten().find_map(|event| probe.refusal(event)) {
            return Err(why);
        }
        let schedule = Schedule::new(hardware, &[events.iter().flatten().collect()], &probe)?;
        Ok(Self { schedule, events })
    }

    /// Opens counters for a process that has not yet called `exec`. They start when it does.
    pub fn attach(&self, pid: u32) -> Result<Counters, Problem> {
        Counters::open(&self.schedule, Target::ProcessTree(pid), Start::AtExec)
    }

    /// Sums the counters. Both events count at the same moments, so their ratio holds even under
    /// multiplexing.
    pub fn read(&self, counters: &[Counters]) -> Result<Counts, Problem> {
        let readings: Vec<Vec<u64>> =
            counters.iter().map(Counters::read).collect::<Result<_, _>>()?;
        let [instructions, cycles] = self.events.each_ref().map(|events| {
            let slots = events.iter().filter_map(|event| self.schedule.place(event));
            slots
                .flat_map(|place| readings.iter().map(move |counts| counts[place.slot] as f64))
                .sum::<f64>()
        });
        match instructions > 0.0 && cycles > 0.0 {
            true => Ok(Counts { instructions, cycles }),
            false => Err(Problem::new(
                "the counters were never scheduled",
                "sudo sysctl kernel.nmi_watchdog=0",
            )),
        }
    }
}
