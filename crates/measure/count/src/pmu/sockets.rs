//! Counts the quantities that belong to a socket, from uncore events and the energy meter.

use std::time::Instant;

use eaves_energy::{Channel, Monitor, Totals};
use eaves_pmu::{Method, UncoreCounters, UncoreReadings};
use eaves_result::{Figure, Origin, Problem};
use eaves_topo::IdSet;

use super::figures::{extrapolated, sum_of_parts};
use crate::cause;
use crate::measurement::{Domain, Region};
use crate::plan::Plan;

#[derive(Default)]
pub struct SocketCounters {
    counters: UncoreCounters,
    energy: Monitor,
}

/// The sockets' counts at one time.
#[derive(Clone)]
pub struct SocketReading {
    time: Instant,
    counts: UncoreReadings,
    energy: Totals,
}

/// What the sockets counted over some time.
#[derive(Default, Clone)]
pub struct SocketCounts {
    pub seconds: f64,
    counts: UncoreReadings,
    energy: Totals,
}

impl SocketReading {
    pub fn since(&self, earlier: &Self) -> SocketCounts {
        SocketCounts {
            seconds: (self.time - earlier.time).as_secs_f64(),
            counts: self.counts.since(&earlier.counts),
            energy: self.energy.since(&earlier.energy),
        }
    }
}

impl SocketCounts {
    pub fn plus(&self, earlier: &Self) -> Self {
        Self {
            seconds: self.seconds + earlier.seconds,
            counts: self.counts.plus(&earlier.counts),
            energy: self.energy.plus(&earlier.energy),
        }
    }
}

impl SocketCounters {
    /// Starts counting on the sockets of these CPUs, or else on those of the request.
    pub fn start(plan: &Plan, cpus: Option<&IdSet>) -> Self {
        let events = plan.events.methods.iter().flatten().flat_map(Method::events);
        let (machine, cpus) =
            (plan.events.machine.as_ref(), cpus.or(plan.request.shared_cpus.as_ref()));
        Self {
            counters: UncoreCounters::start(events, machine, cpus),
            energy: plan.events.energy.start(machine, cpus),
        }
    }

    pub fn now(&self) -> SocketReading {
        SocketReading {
            time: Instant::now(),
            counts: self.counters.read(),
            energy: self.energy.totals(),
        }
    }

    /// Gives a region its domains, and its totals of the shared quantities.
    pub fn fill(
        &self,
        plan: &Plan,
        region: &mut Region,
        window: Result<&SocketCounts, &'static Problem>,
    ) {
        let is_left_to_others = plan.request.shared_cpus.as_ref().is_some_and(IdSet::is_empty);
        let window = if is_left_to_others { Err(&cause::READ_ELSEWHERE) } else { window };
        let shared =
            |column: usize| plan.events.methods[column].as_ref().filter(|it| it.is_uncore());
        let figure = |column: usize, socket| {
            if let Some(channel) = plan.events.energy.channel(column) {
                return Some(window.map_or_else(Figure::Unavailable, |it| {
                    self.energy_figure(channel, socket, it)
                }));
            }
            let method = shared(column)?;
            Some(window.map_or_else(Figure::Unavailable, |it| {
                self.event_figure(plan, column, method, socket, it)
            }))
        };
        for column in 0..plan.choices.len() {
            region.total[column] = figure(column, None).unwrap_or(region.total[column]);
        }
        let seconds =
            window.map_or_else(Figure::Unavailable, |it| Figure::new(it.seconds, Origin::Measured));
        let domain = |socket| {
            let of_column = |column| match column {
                Plan::SECONDS => seconds,
                _ => {
                    figure(column, Some(socket)).unwrap_or(Figure::Unavailable(&cause::OF_THREADS))
                }
            };
            Domain { socket, figures: (0..plan.choices.len()).map(of_column).collect() }
        };
        let sockets = &self.counters.sockets() | &self.energy.sockets();
        region.domains = sockets.into_iter().map(domain).collect();
    }

    fn energy_figure(
        &self,
        channel: &Channel,
        socket: Option<u32>,
        window: &SocketCounts,
    ) -> Figure {
        match self.energy.joules(channel.domain, socket, &window.energy) {
            Err(problem) => Figure::Unavailable(problem.intern()),
            // A running processor always uses energy, so zero means that the counter did not move.
            Ok(joules) if joules.value == 0.0 => Figure::Unavailable(&cause::NO_ENERGY),
            Ok(joules) => extrapolated(joules.value, joules.share),
        }
    }

    fn event_figure(
        &self,
        plan: &Plan,
        column: usize,
        method: &Method,
        socket: Option<u32>,
        window: &SocketCounts,
    ) -> Figure {
        let quantity = plan.choices[column].quantity;
        sum_of_parts(method, |event| match self.counters.count(event, socket, &window.counts) {
            Err(refusal) => Figure::Unavailable(refusal.clone().intern()),
            // An energy event that the user names can stand still too.
            Ok(count) if count.value == 0.0 && event.unit == "J" => {
                Figure::Unavailable(&cause::NO_ENERGY)
            }
            Ok(count) if quantity.is_averaged => {
                extrapolated(count.value / count.counters as f64, count.share)
            }
            Ok(count) => extrapolated(count.value, count.share),
        })
    }
}
