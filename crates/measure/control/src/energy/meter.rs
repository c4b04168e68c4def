//! Every domain's energy, each from the best source that this user can read.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use eaves_pmu::{Event, Hardware, SharedCounters, SharedCounts};
use eaves_topo::Root;
use serde::Serialize;

use super::sum::Sum;
use super::{Domain, Place, Sensor, Source, hwmon, powercap};
use crate::sysfs::{absent, processor};
use crate::{Gaps, Link, Privileged};
use eaves_result::Problem;

/// Counters advance about once a millisecond, which is a tenth of this.
const SHORTEST_SECONDS: f64 = 0.01;

/// AMD's cores have a PMU of their own.
const EVENTS: [(Domain, &str); 6] = [
    (Domain::Package, "power/energy-pkg/"),
    (Domain::Cores, "power/energy-cores/"),
    (Domain::Cores, "power_core/energy-core/"),
    (Domain::Graphics, "power/energy-gpu/"),
    (Domain::Dram, "power/energy-ram/"),
    (Domain::Platform, "power/energy-psys/"),
];
/// Those that users look for, so their absence is explained.
const EXPECTED: [Domain; 4] = [Domain::Package, Domain::Cores, Domain::Dram, Domain::Platform];

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Energy {
    pub seconds: f64,
    pub domains: Vec<Reading>,
    pub unavailable: Gaps,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Reading {
    #[serde(flatten)]
    pub place: Place,
    pub source: Option<Source>,
    /// `measured`, `sampled` (power, integrated over time) or `unavailable`.
    pub origin: &'static str,
    pub joules: Option<f64>,
    pub watts: Option<f64>,
}

impl Energy {
    /// The sum over some sockets, if every one is known.
    pub fn joules(&self, kind: Domain, is_wanted: impl Fn(u32) -> bool) -> Option<f64> {
        let is_chosen = |reading: &&Reading| {
            reading.place.kind == kind && reading.place.socket.is_none_or(&is_wanted)
        };
        self.domains
            .iter()
            .filter(is_chosen)
            .map(|reading| reading.joules)
            .reduce(|a, b| Some(a? + b?))?
    }
}

enum Tap {
    Event(Event, u32),
    Files(Vec<Sum>),
}

pub struct Meter<'a> {
    root: &'a Root,
    link: Box<dyn Link + 'a>,
    taps: BTreeMap<Place, (Source, Tap)>,
    counters: SharedCounters,
    counted: SharedCounts,
    started: Instant,
    lacking: Gaps,
}

impl<'a> Meter<'a> {
    /// `hardware` is for the perf power PMU. The first lap starts at what `clock` gives once
    /// every counter is open.
    pub fn open(
        root: &'a Root,
        hardware: Option<&Hardware>,
        link: Box<dyn Link + 'a>,
        sources: &[Source],
        clock: impl Fn() -> Instant,
    ) -> Self {
        let (taps, counters, counted, lacking) = Default::default();
        let mut meter = Self { root, link, taps, counters, counted, started: clock(), lacking };
        let mut refusals = BTreeMap::new();
        if let Some(hardware) = hardware.filter(|_| sources.contains(&Source::Perf)) {
            meter.tap_events(hardware, &mut refusals);
        }
        if sources.contains(&Source::Powercap) {
            let mut zones = powercap::zones(root);
            if processor(root).vendor != "GenuineIntel"
                && zones.extract_if(.., |zone| zone.place.kind == Domain::Cores).count() > 0
            {
                let why = Problem::new(
                    "powercap counts only one core of each of AMD's packages",
                    "use Linux 6.14 or later, whose perf counts all",
                );
                refusals.entry(Domain::Cores).or_insert(why);
            }
            meter.tap_files(
                Source::Powercap,
                zones.into_iter().map(|zone| (zone.place, zone.sensor)).collect(),
                &mut refusals,
            );
        }
        if sources.contains(&Source::Hwmon) {
            meter.tap_files(Source::Hwmon, hwmon::sensors(root), &mut refusals);
        }

        let names: Vec<&str> = sources.iter().map(|source| source.name()).collect();
        let unknown = match meter.taps.is_empty() && refusals.is_empty() {
            true if sources.len() < Source::ALL.len() => Problem::new(
                format!("{} shows no energy counters", names.join(" and ")),
                "leave out --source",
            ),
            true => absent(
                root,
                "energy counters",
                "sudo modprobe -a rapl intel_rapl_msr acpi_power_meter",
            ),
            false => Problem::new(
                format!("this machine has no counter for it in {}", names.join(", ")),
                "none, short of a meter outside it",
            ),
        };
        for kind in EXPECTED.into_iter().filter(|&kind| !meter.has(kind)).collect::<Vec<_>>() {
            meter.lacking.add(kind.name(), refusals.remove(&kind).unwrap_or(unknown.clone()));
        }
        meter.lap(clock());
        meter
    }

    /// Of this machine. It may have no counter at all.
    pub fn live(root: &'a Root, sources: &[Source]) -> Self {
        let (hardware, link) = (Hardware::live().ok(), Box::new(Privileged::default()));
        Self::open(root, hardware.as_ref(), link, sources, Instant::now)
    }

    pub fn has(&self, kind: Domain) -> bool {
        self.taps.keys().any(|place| place.kind == kind)
    }

    /// Why a domain has no counter.
    pub fn lack(&self, kind: Domain) -> Option<&Problem> {
        self.lacking.why(kind.name())
    }

    pub fn is_empty(&self) -> bool {
        self.taps.is_empty()
    }

    fn tap_events(&mut self, hardware: &Hardware, refusals: &mut BTreeMap<Domain, Problem>) {
        let find =
            |&(kind, text)| Some((kind, hardware.event(text).ok()?.events().next()?.clone()));
        let events: Vec<(Domain, Event)> = EVENTS.iter().filter_map(find).collect();
        self.counters = SharedCounters::start(
            events.iter().map(|(_, event)| event),
            hardware.machine().as_ref(),
            None,
        );
        let counts = self.counters.read();
        for (kind, event) in events {
            if let Err(why) = self.counters.count(&event, None, &counts) {
                let remedy = format!(
                    "{}, or have root install eaves-helper; see docs/helper.md",
                    why.remedy
                );
                refusals.insert(kind, Problem::new(why.cause, remedy));
                continue;
            }
            // Each socket shows the same platform, and the first one's view is kept.
            for socket in self.counters.sockets() {
                self.taps
                    .entry(Place::of(kind, Some(socket)))
                    .or_insert((Source::Perf, Tap::Event(event.clone(), socket)));
            }
        }
    }

    fn tap_files(
        &mut self,
        source: Source,
        mut sensors: Vec<(Place, Sensor)>,
        refusals: &mut BTreeMap<Domain, Problem>,
    ) {
        sensors.retain(|(place, _)| !self.has(place.kind));
        let readings = read(self.root, &mut *self.link, sensors.iter().map(|(_, sensor)| sensor));
        let is_readable = |place: &Place| {
            // One that fails among its kind is shown as such, lest a sum pass for the whole.
            let is_kin = |other: &Place| {
                other == place || other.kind == place.kind && place.kind != Domain::Device
            };
            sensors
                .iter()
                .zip(&readings)
                .any(|((other, _), reading)| is_kin(other) && reading.is_ok())
        };
        for ((place, sensor), reading) in sensors.iter().zip(&readings) {
            match reading {
                Err(why) if !is_readable(place) => {
                    refusals.entry(place.kind).or_insert(why.clone());
                }
                _ => {
                    if let (_, Tap::Files(sums)) =
                        self.taps.entry(place.clone()).or_insert((source, Tap::Files(Vec::new())))
                    {
                        sums.push(Sum::new(sensor.clone()));
                    }
                }
            }
        }
    }

    /// Must be called again within the time that it gives, or a counter may wrap round unseen.
    pub fn poll(&mut self, now: Instant) -> Option<Duration> {
        let files = self
            .taps
            .values_mut()
            .filter_map(|(_, tap)| if let Tap::Files(sums) = tap { Some(sums) } else { None });
        let mut sums: Vec<&mut Sum> = files.flatten().collect();
        let readings = read(self.root, &mut *self.link, sums.iter().map(|sum| &sum.sensor));
        sums.iter_mut().zip(readings).for_each(|(sum, reading)| sum.add(now, reading));
        sums.iter().map(|sum| sum.pause()).min()
    }

    /// Ends a lap, and gives each place's joules in it. A short one may well have none.
    pub fn lap_joules(&mut self, now: Instant) -> Vec<(Place, Result<f64, Problem>)> {
        let counts = self.counters.read();
        self.poll(now);
        let counted = counts.since(&std::mem::replace(&mut self.counted, counts.clone()));
        self.started = now;
        let joules = |tap: &mut Tap| match tap {
            Tap::Event(event, socket) => (self.counters.count(event, Some(*socket), &counted))
                .map(|count| count.value)
                .map_err(|why| Problem::new(why.cause, why.remedy)),
            Tap::Files(sums) => {
                sums.iter_mut().map(Sum::take).collect::<Vec<_>>().into_iter().sum()
            }
        };
        self.taps.iter_mut().map(|(place, (_, tap))| (place.clone(), joules(tap))).collect()
    }

    /// What was used since the last lap.
    pub fn lap(&mut self, now: Instant) -> Energy {
        let seconds = (now - self.started).as_secs_f64();
        let (mut domains, mut unavailable) = (Vec::new(), self.lacking.clone());
        for (place, joules) in self.lap_joules(now) {
            let (source, tap) = &self.taps[&place];
            let is_sampled = matches!(tap, Tap::Files(sums) if sums.iter().any(|sum| matches!(sum.sensor, Sensor::Power(_))));
            let origin = if is_sampled { "sampled" } else { "measured" };
            let still = || {
                Problem::new(
                    "its counter did not move, so it is not wired up or the run was too short",
                    "measure for a second or more",
                )
            };
            let joules = joules.and_then(|joules| match () {
                () if seconds < SHORTEST_SECONDS => Err(Problem::new(
                    "the run took under 10 ms, and its counter advances only once a millisecond",
                    "measure for a second or more",
                )),
                () if joules > 0.0 => Ok(joules),
                () => Err(still()),
            });
            let joules = unavailable.note(&place.label(), joules);
            let origin = if joules.is_some() { origin } else { "unavailable" };
            domains.push(Reading {
                place,
                source: Some(*source),
                origin,
                joules,
                watts: joules.map(|joules| joules / seconds),
            });
        }
        let missing = EXPECTED.into_iter().filter(|&kind| !self.has(kind));
        domains.extend(missing.map(|kind| Reading {
            place: Place::of(kind, None),
            source: None,
            origin: "unavailable",
            joules: None,
            watts: None,
        }));
        domains.sort_by(|a, b| a.place.cmp(&b.place));
        Energy { seconds, domains, unavailable }
    }
}

/// Directly where the kernel allows it, and else in one request over the link.
fn read<'a>(
    root: &Root,
    link: &mut dyn Link,
    sensors: impl Iterator<Item = &'a Sensor>,
) -> Vec<Result<u64, Problem>> {
    let (mut readings, mut withheld) = (Vec::new(), Vec::new());
    for sensor in sensors {
        let path = match sensor {
            Sensor::Counter { gauge, .. } => gauge.path(),
            Sensor::Power(path) => path.clone(),
        };
        let reading =
            root.text(&path).and_then(|text| text.parse::<u64>().map_err(io::Error::other));
        if let (Err(error), Sensor::Counter { gauge, .. }) = (&reading, sensor)
            && error.kind() == io::ErrorKind::PermissionDenied
        {
            withheld.push((readings.len(), *gauge));
        }
        readings.push(reading.map_err(|error| {
            Problem::new(format!("cannot read /{path}: {error}"), "`sudo dmesg` may show why")
        }));
    }
    if !withheld.is_empty() {
        let (places, gauges): (Vec<usize>, Vec<_>) = withheld.into_iter().unzip();
        for (place, reading) in places.into_iter().zip(link.read(&gauges)) {
            readings[place] = reading.map_err(|why| {
                Problem::new(
                    format!("the kernel shows energy to root alone: {}", why.cause),
                    why.remedy,
                )
            });
        }
    }
    readings
}
