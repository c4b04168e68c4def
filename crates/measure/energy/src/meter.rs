//! Reads the energy of every domain, each from the best source that this user may read.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use eaves_access::platform::{missing_feature, processor};
use eaves_access::{Helper, HelperConnection, Unavailable};
use eaves_pmu::{Event, Hardware, UncoreCounters, UncoreReadings};
use eaves_result::Problem;
use eaves_topo::Root;

use crate::accumulator::Accumulator;
use crate::domain::{Domain, Scope, Source};
use crate::reading::{Energy, EnergyOrigin, Reading};
use crate::sensor::{Sensor, read};
use crate::{hwmon, perf, powercap};

/// Counters advance about once a millisecond, which is a tenth of this.
const MIN_LAP_SECONDS: f64 = 0.01;

/// The domains that users look for. If one has no counter, the report says why.
const EXPECTED_DOMAINS: [Domain; 4] =
    [Domain::Package, Domain::Cores, Domain::Dram, Domain::Platform];

/// Where the energy of one scope is read.
enum Input {
    Event { event: Event, socket: u32 },
    Files { source: Source, accumulators: Vec<Accumulator> },
}

impl Input {
    fn source(&self) -> Source {
        match self {
            Self::Event { .. } => Source::Perf,
            Self::Files { source, .. } => *source,
        }
    }

    fn origin(&self) -> EnergyOrigin {
        let is_power = |it: &Accumulator| matches!(it.sensor, Sensor::Power(_));
        match self {
            Self::Files { accumulators, .. } if accumulators.iter().any(is_power) => {
                EnergyOrigin::Sampled
            }
            _ => EnergyOrigin::Measured,
        }
    }
}

/// Measures energy in consecutive intervals, called laps. Its owner must call [`Self::poll`] in
/// between.
pub struct Meter<'a> {
    root: &'a Root,
    helper: Box<dyn Helper + 'a>,
    inputs: BTreeMap<Scope, Input>,
    counters: UncoreCounters,
    /// The counts of the perf events at the start of the lap.
    counted: UncoreReadings,
    lap_start: Instant,
    missing_domains: Unavailable,
}

impl<'a> Meter<'a> {
    /// Opens the counters of `sources`. Without `hardware`, the perf power PMU is not used. The
    /// first lap starts at the time that `clock` gives once every counter is open.
    pub fn open(
        root: &'a Root,
        hardware: Option<&Hardware>,
        helper: Box<dyn Helper + 'a>,
        sources: &[Source],
        clock: impl Fn() -> Instant,
    ) -> Self {
        let (mut meter, mut refusals) = (Self::empty(root, helper, clock()), BTreeMap::new());
        if let Some(hardware) = hardware.filter(|_| sources.contains(&Source::Perf)) {
            meter.open_events(hardware, &mut refusals);
        }
        meter.open_sensors(sources, &|_| true, refusals);
        meter.lap(clock());
        meter
    }

    /// Opens the powercap and hwmon sensors of the wanted domains. `refusals` says why perf does
    /// not count them.
    pub(crate) fn of_files(
        root: &'a Root,
        helper: Box<dyn Helper + 'a>,
        is_wanted: &dyn Fn(Domain) -> bool,
        refusals: BTreeMap<Domain, Problem>,
    ) -> Self {
        let mut meter = Self::empty(root, helper, Instant::now());
        meter.open_sensors(&Source::ALL, is_wanted, refusals);
        meter.lap(Instant::now());
        meter
    }

    fn empty(root: &'a Root, helper: Box<dyn Helper + 'a>, lap_start: Instant) -> Self {
        let (inputs, counters, counted, missing_domains) = Default::default();
        Self { root, helper, inputs, counters, counted, lap_start, missing_domains }
    }

    /// Opens sensors for the wanted domains that have no input yet, and records why any are missing.
    fn open_sensors(
        &mut self,
        sources: &[Source],
        is_wanted: &dyn Fn(Domain) -> bool,
        mut refusals: BTreeMap<Domain, Problem>,
    ) {
        let root = self.root;
        if sources.contains(&Source::Powercap) {
            let mut zones = powercap::zones(root);
            if processor(root).vendor != "GenuineIntel"
                && zones.extract_if(.., |zone| zone.scope.kind == Domain::Cores).count() > 0
            {
                let why = Problem::new(
                    "powercap counts only one core of each AMD package",
                    "use Linux 6.14 or later, where perf counts all cores",
                );
                refusals.entry(Domain::Cores).or_insert(why);
            }
            self.open_files(
                Source::Powercap,
                zones.into_iter().map(|zone| (zone.scope, zone.sensor)).collect(),
                is_wanted,
                &mut refusals,
            );
        }
        if sources.contains(&Source::Hwmon) {
            self.open_files(Source::Hwmon, hwmon::sensors(root), is_wanted, &mut refusals);
        }

        let names: Vec<&str> = sources.iter().map(|source| source.name()).collect();
        let unknown = match self.inputs.is_empty() && refusals.is_empty() {
            true if sources.len() < Source::ALL.len() => Problem::new(
                format!("{} shows no energy counters", names.join(" and ")),
                "leave out --source",
            ),
            true => missing_feature(
                root,
                "energy counters",
                "sudo modprobe -a rapl intel_rapl_msr acpi_power_meter",
            ),
            false => Problem::new(
                format!("this machine has no counter for it in {}", names.join(", ")),
                "use an external power meter",
            ),
        };
        for kind in EXPECTED_DOMAINS.into_iter().filter(|&kind| !self.has(kind)).collect::<Vec<_>>()
        {
            self.missing_domains
                .add(kind.name(), refusals.remove(&kind).unwrap_or(unknown.clone()));
        }
    }

    /// Opens this machine's counters. There may be none: see [`Self::is_empty`].
    pub fn live(root: &'a Root, sources: &[Source]) -> Self {
        let (hardware, helper) = (Hardware::live().ok(), Box::new(HelperConnection::default()));
        Self::open(root, hardware.as_ref(), helper, sources, Instant::now)
    }

    pub fn has(&self, kind: Domain) -> bool {
        self.inputs.keys().any(|scope| scope.kind == kind)
    }

    /// The reason why a domain has no counter. Only the package, cores, DRAM and platform get one.
    pub fn why_missing(&self, kind: Domain) -> Option<&Problem> {
        self.missing_domains.why(kind.name())
    }

    pub(crate) fn source_of(&self, kind: Domain) -> Option<Source> {
        self.inputs.iter().find(|(scope, _)| scope.kind == kind).map(|(_, input)| input.source())
    }

    /// Whether a domain's energy is integrated from samples of its power.
    pub(crate) fn samples(&self, kind: Domain) -> bool {
        let mut inputs = self.inputs.iter().filter(|(scope, _)| scope.kind == kind);
        inputs.any(|(_, input)| input.origin() == EnergyOrigin::Sampled)
    }

    pub(crate) fn scopes(&self) -> BTreeSet<Scope> {
        self.inputs.keys().cloned().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty()
    }

    fn open_events(&mut self, hardware: &Hardware, refusals: &mut BTreeMap<Domain, Problem>) {
        let events: Vec<(Domain, Event)> =
            perf::events(hardware).filter_map(|(kind, event)| Some((kind, event.ok()?))).collect();
        self.counters = UncoreCounters::start(
            events.iter().map(|(_, event)| event),
            hardware.machine().as_ref(),
            None,
        );
        let counts = self.counters.read();
        for (kind, event) in events {
            if let Err(why) = self.counters.count(&event, None, &counts) {
                refusals.insert(kind, perf::or_install_helper(why));
                continue;
            }
            // Every socket reports the same platform energy, so only the first is kept.
            for socket in self.counters.sockets() {
                self.inputs
                    .entry(Scope::of(kind, Some(socket)))
                    .or_insert(Input::Event { event: event.clone(), socket });
            }
        }
    }

    fn open_files(
        &mut self,
        source: Source,
        mut sensors: Vec<(Scope, Sensor)>,
        is_wanted: &dyn Fn(Domain) -> bool,
        refusals: &mut BTreeMap<Domain, Problem>,
    ) {
        sensors.retain(|(scope, _)| is_wanted(scope.kind) && !self.has(scope.kind));
        let readings = read(self.root, &mut *self.helper, sensors.iter().map(|(_, sensor)| sensor));
        let is_readable = |scope: &Scope| {
            // If other sensors of the domain work, a failing one is kept and shown as failed.
            // Otherwise a partial sum would look like the total.
            let is_same_domain = |other: &Scope| {
                other == scope || other.kind == scope.kind && scope.kind != Domain::Device
            };
            sensors
                .iter()
                .zip(&readings)
                .any(|((other, _), reading)| is_same_domain(other) && reading.is_ok())
        };
        for ((scope, sensor), reading) in sensors.iter().zip(&readings) {
            match reading {
                Err(why) if !is_readable(scope) => {
                    refusals.entry(scope.kind).or_insert(why.clone());
                }
                _ => {
                    let empty = Input::Files { source, accumulators: Vec::new() };
                    if let Input::Files { accumulators, .. } =
                        self.inputs.entry(scope.clone()).or_insert(empty)
                    {
                        accumulators.push(Accumulator::new(sensor.clone()));
                    }
                }
            }
        }
    }

    /// Reads the sensors. It must be called again within the time that it returns, or a counter may
    /// wrap around unnoticed.
    pub fn poll(&mut self, now: Instant) -> Option<Duration> {
        let files = self.inputs.values_mut().filter_map(|input| match input {
            Input::Files { accumulators, .. } => Some(accumulators),
            Input::Event { .. } => None,
        });
        let mut accumulators: Vec<&mut Accumulator> = files.flatten().collect();
        let readings = read(self.root, &mut *self.helper, accumulators.iter().map(|it| &it.sensor));
        accumulators.iter_mut().zip(readings).for_each(|(it, reading)| it.add(now, reading));
        self.poll_interval()
    }

    /// The longest time for which the meter may go unpolled. It is `None` if there is no limit.
    pub(crate) fn poll_interval(&self) -> Option<Duration> {
        let shortest = |input: &Input| match input {
            Input::Files { accumulators, .. } => {
                accumulators.iter().map(Accumulator::poll_interval).min()
            }
            Input::Event { .. } => None,
        };
        self.inputs.values().filter_map(shortest).min()
    }

    /// Ends the lap, and returns the joules of each scope. After a short lap they may be zero.
    pub fn lap_joules(&mut self, now: Instant) -> Vec<(Scope, Result<f64, Problem>)> {
        let counts = self.counters.read();
        self.poll(now);
        let counted = counts.since(&std::mem::replace(&mut self.counted, counts.clone()));
        self.lap_start = now;
        let joules = |input: &mut Input| match input {
            Input::Event { event, socket } => {
                (self.counters.count(event, Some(*socket), &counted)).map(|count| count.value)
            }
            Input::Files { accumulators, .. } => {
                accumulators.iter_mut().map(Accumulator::take).collect::<Vec<_>>().into_iter().sum()
            }
        };
        self.inputs.iter_mut().map(|(scope, input)| (scope.clone(), joules(input))).collect()
    }

    /// Ends the lap, and returns its energy and power. Figures that cannot be trusted are
    /// unavailable.
    pub fn lap(&mut self, now: Instant) -> Energy {
        let seconds = (now - self.lap_start).as_secs_f64();
        let (mut domains, mut unavailable) = (Vec::new(), self.missing_domains.clone());
        for (scope, joules) in self.lap_joules(now) {
            let input = &self.inputs[&scope];
            let stalled = || {
                Problem::new(
                    "its counter did not move, so it is not connected or the run was too short",
                    "measure for a second or more",
                )
            };
            let joules = joules.and_then(|joules| match () {
                () if seconds < MIN_LAP_SECONDS => Err(Problem::new(
                    "the run took under 10 ms, and its counter advances only once a millisecond",
                    "measure for a second or more",
                )),
                () if joules > 0.0 => Ok(joules),
                () => Err(stalled()),
            });
            let joules = unavailable.ok_or_add(&scope.label(), joules);
            let origin = if joules.is_some() { input.origin() } else { EnergyOrigin::Unavailable };
            domains.push(Reading {
                scope,
                source: Some(input.source()),
                origin,
                joules,
                watts: joules.map(|joules| joules / seconds),
            });
        }
        let missing = EXPECTED_DOMAINS.into_iter().filter(|&kind| !self.has(kind));
        domains.extend(missing.map(|kind| Reading {
            scope: Scope::of(kind, None),
            source: None,
            origin: EnergyOrigin::Unavailable,
            joules: None,
            watts: None,
        }));
        domains.sort_by(|a, b| a.scope.cmp(&b.scope));
        Energy { seconds, domains, unavailable }
    }
}
