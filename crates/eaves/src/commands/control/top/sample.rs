//! What happened on the machine in one interval.

use std::time::{Duration, Instant};

use eaves_control::Gaps;
use eaves_control::energy::{Domain, Meter, Reading};
use eaves_control::freq::current_hertz;
use eaves_control::load::{CoreLoad, Ticks};
use eaves_count::Plan;
use eaves_result::Problem;
use eaves_topo::{IdSet, Machine, Root};

use super::metrics::{Counting, Metric};
use crate::render::machine_words::title;

#[derive(serde::Serialize)]
pub struct Sample {
    #[serde(skip)]
    pub title: String,
    /// From the start to the interval's end.
    pub time: f64,
    pub seconds: f64,
    pub cores: Vec<Core>,
    pub power: Vec<Reading>,
    pub metrics: Vec<Metric>,
    #[serde(skip)]
    pub unavailable: Gaps,
}

#[derive(serde::Serialize)]
pub struct Core {
    pub id: Option<u32>,
    pub socket: Option<u32>,
    pub numa: Option<u32>,
    /// From all its threads, also those that are not shown.
    pub busy: Option<CoreLoad>,
    pub threads: Vec<Thread>,
}

#[derive(serde::Serialize)]
pub struct Thread {
    pub cpu: u32,
    pub busy: Option<f64>,
    pub steal: Option<f64>,
    pub hertz: Option<u64>,
}

pub struct Sampler<'a> {
    root: &'a Root,
    machine: Machine,
    cpus: Option<IdSet>,
    meter: Meter<'a>,
    counting: Option<Counting<'a>>,
    ticks: Ticks,
    start: Instant,
}

impl<'a> Sampler<'a> {
    pub fn start(
        root: &'a Root,
        cpus: Option<IdSet>,
        plan: Option<&'a Plan>,
    ) -> anyhow::Result<Self> {
        let (machine, meter) = (Machine::read(root)?, super::super::power::meter(root, None));
        let counting = plan.map(Counting::start).transpose()?;
        Ok(Self {
            root,
            machine,
            cpus,
            meter,
            counting,
            ticks: Ticks::read(root)?,
            start: Instant::now(),
        })
    }

    pub fn poll(&mut self) -> Option<Duration> {
        self.meter.poll(Instant::now())
    }

    /// Since the last one.
    pub fn sample(&mut self) -> anyhow::Result<Sample> {
        let before = std::mem::replace(&mut self.ticks, Ticks::read(self.root)?);
        let mut energy = self.meter.lap(Instant::now());
        let online = self
            .root
            .text("sys/devices/system/cpu/online")
            .ok()
            .and_then(|list| list.parse::<IdSet>().ok());
        if online.is_some_and(|online| online != self.machine.limits.online) {
            self.machine = Machine::read(self.root)?;
        }
        let mut unavailable = Gaps::default();
        let metrics =
            self.counting.as_mut().map_or(Vec::new(), |counting| counting.lap(&mut unavailable));
        // Of the domains that have no counter at all, only the package is worth the room.
        energy.domains.retain(|reading| reading.source.is_some());
        unavailable.add_any("power", self.meter.lack(Domain::Package).cloned());
        for label in energy.domains.iter().map(|reading| reading.place.label()) {
            unavailable.add_any(&label, energy.unavailable.why(&label).cloned());
        }

        let load = |cpu| self.ticks.since(&before, cpu);
        let thread = |&cpu: &u32| Thread {
            cpu,
            busy: load(cpu).map(|load| load.busy),
            steal: load(cpu).map(|load| load.steal),
            hertz: current_hertz(self.root, cpu),
        };
        let core = |cpus: Vec<u32>| {
            let first = self.machine.cpu(cpus[0])?;
            let shown = cpus
                .iter()
                .filter(|&&cpu| self.cpus.as_ref().is_none_or(|chosen| chosen.contains(cpu)));
            let threads: Vec<Thread> = shown.map(thread).collect();
            let busy = CoreLoad::of(cpus.iter().copied().map(load));
            (!threads.is_empty()).then_some(Core {
                id: first.core,
                socket: first.socket,
                numa: first.numa,
                busy,
                threads,
            })
        };
        let cores: Vec<Core> = self
            .machine
            .cores_in(&self.machine.limits.online)
            .into_iter()
            .filter_map(core)
            .collect();
        let threads = || cores.iter().flat_map(|core| &core.threads);
        if threads().any(|thread| thread.hertz.is_none()) {
            unavailable.add(
                "clock",
                Problem::new(
                    "no cpufreq driver reports it, as is usual in a VM",
                    "`eaves freq --measure` finds it under load",
                ),
            );
        }
        if threads().any(|thread| thread.busy.is_none()) {
            unavailable.add(
                "load",
                Problem::new(
                    "a CPU saw no tick in the interval, or was offline",
                    "choose a longer --interval",
                ),
            );
        }
        let (title, time) = (title(&self.machine), self.start.elapsed().as_secs_f64());
        Ok(Sample {
            title,
            time,
            seconds: energy.seconds,
            cores,
            power: energy.domains,
            metrics,
            unavailable,
        })
    }
}
