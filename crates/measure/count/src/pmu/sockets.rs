//! Counts the quantities that belong to a socket, from a plan's uncore and energy events.

use std::time::Instant;

use eaves_pmu::{Method, SharedCounters, SharedCounts};
use eaves_result::{Figure, Origin, Problem};
use eaves_topo::IdSet;

use super::figures::{extrapolated, sum_of_parts};
use crate::cause;
use crate::measurement::{Domain, Region};
use crate::plan::Plan;

#[derive(Default)]
pub struct SocketCounters {
    counters: SharedCounters,
}

/// The sockets' counts at one time.
#[derive(Clone)]
pub struct SocketReading {
    time: Instant,
    counts: SharedCounts,
}

/// What the sockets counted over some time.
#[derive(Default, Clone)]
pub struct SocketCounts {
    pub seconds: f64,
    counts: SharedCounts,
}

impl SocketReading {
    pub fn since(&self, earlier: &Self) -> SocketCounts {
        SocketCounts {
            seconds: (self.time - earlier.time).as_secs_f64(),
            counts: self.counts.since(&earlier.counts),
        }
    }
}

impl SocketCounts {
    pub fn plus(&self, earlier: &Self) -> Self {
        Self { seconds: self.seconds + earlier.seconds, counts: self.counts.plus(&earlier.counts) }
    }
}

impl SocketCounters {
    /// Starts counting on the sockets of these CPUs, or else on those of the request.
    pub fn start(plan: &Plan, cpus: Option<&IdSet>) -> Self {
        let events = plan.events.methods.iter().flatten().flat_map(Method::events);
        Self {
            counters: SharedCounters::start(
                events,
                plan.events.machine.as_ref(),
                cpus.or(plan.request.shared_cpus.as_ref()),
            ),
        }
    }

    pub fn now(&self) -> SocketReading {
        SocketReading { time: Instant::now(), counts: self.counters.read() }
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
            |column: usize| plan.events.methods[column].as_ref().filter(|it| it.is_shared());
        let figure = |column: usize, socket| {
            let method = shared(column)?;
            Some(window.map_or_else(Figure::Unavailable, |it| {
                self.figure(plan, column, method, socket, it)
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
        region.domains = self.counters.sockets().into_iter().map(domain).collect();
    }

    fn figure(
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
            // A running processor always uses energy, so zero means that the counter did not move.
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
