//! Samples the load, clock, power and metrics of the machine in one interval.

use std::io;
use std::time::Instant;

use eaves_control::Unavailable;
use eaves_control::freq::current_hertz;
use eaves_control::load::{CoreLoad, Ticks};
use eaves_count::Plan;
use eaves_energy::{Domain, Meter, Reading, Source};
use eaves_result::Problem;
use eaves_topo::{IdSet, Machine, Root};
use schemars::JsonSchema;
use serde::Serialize;

use super::metrics::{Metric, MetricCounters};
use crate::control::waiting::{Waiter, Woken};

/// The state of the machine in one interval.
#[derive(Serialize, JsonSchema)]
pub struct Sample {
    /// The seconds from the start of sampling to the end of the interval.
    pub time: f64,
    /// The length of the interval.
    pub seconds: f64,
    pub cores: Vec<Core>,
    pub power: Vec<Reading>,
    pub metrics: Vec<Metric>,
    #[serde(skip)]
    pub unavailable: Unavailable,
}

#[derive(Serialize, JsonSchema)]
pub struct Core {
    pub id: Option<u32>,
    pub socket: Option<u32>,
    pub numa: Option<u32>,
    /// The load from all of the core's threads, including those that are not listed.
    pub busy: Option<CoreLoad>,
    pub threads: Vec<Thread>,
}

/// A hardware thread.
#[derive(Serialize, JsonSchema)]
pub struct Thread {
    pub cpu: u32,
    /// The fraction of the interval in which it was busy.
    pub busy: Option<f64>,
    /// The fraction in which it had work, but the hypervisor ran something else.
    pub steal: Option<f64>,
    /// The clock that the kernel reports.
    pub hertz: Option<u64>,
}

/// Takes consecutive samples of the machine.
pub struct Sampler<'a> {
    root: &'a Root,
    machine: Machine,
    cpus: Option<IdSet>,
    meter: Meter<'a>,
    counters: Option<MetricCounters<'a>>,
    ticks: Ticks,
    start: Instant,
}

impl<'a> Sampler<'a> {
    /// Samples these CPUs, or all that are online. A `plan` adds the metrics of its groups.
    pub fn start(
        root: &'a Root,
        cpus: Option<IdSet>,
        plan: Option<&'a Plan>,
    ) -> anyhow::Result<Self> {
        let (machine, meter) = (Machine::read(root)?, Meter::live(root, &Source::ALL));
        let counters = plan.map(MetricCounters::start).transpose()?;
        Ok(Self {
            root,
            machine,
            cpus,
            meter,
            counters,
            ticks: Ticks::read(root)?,
            start: Instant::now(),
        })
    }

    /// Waits as [`Waiter::wait`] does, and polls the energy counters meanwhile.
    pub fn wait(&mut self, waiter: &Waiter, until: Instant, on_input: bool) -> io::Result<Woken> {
        loop {
            let pause = self.meter.poll(Instant::now());
            let next = pause.map_or(until, |pause| until.min(Instant::now() + pause));
            match waiter.wait(next, on_input)? {
                Woken::Time if next < until => {}
                woken => return Ok(woken),
            }
        }
    }

    /// Returns the sample of the interval since the previous call.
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
        let mut unavailable = Unavailable::default();
        let metrics =
            self.counters.as_mut().map_or(Vec::new(), |counters| counters.lap(&mut unavailable));
        // To save space, a domain without a counter is mentioned only if it is the package.
        energy.domains.retain(|reading| reading.source.is_some());
        unavailable.add_if_some("power", self.meter.why_missing(Domain::Package).cloned());
        for label in energy.domains.iter().map(|reading| reading.scope.label()) {
            unavailable.add_if_some(&label, energy.unavailable.why(&label).cloned());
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
                    "`eaves freq --measure` measures it under load",
                ),
            );
        }
        if threads().any(|thread| thread.busy.is_none()) {
            unavailable.add(
                "load",
                Problem::new(
                    "a CPU had no timer tick in the interval, or was offline",
                    "choose a longer --interval",
                ),
            );
        }

        Ok(Sample {
            time: self.start.elapsed().as_secs_f64(),
            seconds: energy.seconds,
            cores,
            power: energy.domains,
            metrics,
            unavailable,
        })
    }
}
