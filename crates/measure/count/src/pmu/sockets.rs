//! The quantities that belong to a socket, from a plan's shared events.

use std::time::Instant;

use eaves_pmu::{Method, SharedCounters, SharedCounts};
use eaves_topo::IdSet;

use super::figures::{extrapolated, sum_of_parts};
use crate::cause::{self};
use crate::measurement::{Domain, Region};
use crate::plan::Plan;
use eaves_result::Problem;
use eaves_result::{Figure, Origin};

#[derive(Default)]
pub struct Sockets(SharedCounters);

#[derive(Clone)]
pub struct Moment(Instant, SharedCounts);

/// What the units counted over some time.
#[derive(Default, Clone)]
pub struct Window {
    pub seconds: f64,
    counts: SharedCounts,
}

impl Moment {
    pub fn since(&self, earlier: &Self) -> Window {
        Window { seconds: (self.0 - earlier.0).as_secs_f64(), counts: self.1.since(&earlier.1) }
    }
}

impl Window {
    pub fn plus(&self, earlier: &Self) -> Self {
        Self { seconds: self.seconds + earlier.seconds, counts: self.counts.plus(&earlier.counts) }
    }
}

impl Sockets {
    /// On the sockets of these CPUs, or else on those of the request.
    pub fn start(plan: &Plan, cpus: Option<&IdSet>) -> Self {
        let events = plan.counting.methods.iter().flatten().flat_map(Method::events);
        Self(SharedCounters::start(
            events,
            plan.counting.machine.as_ref(),
            cpus.or(plan.request.shared_cpus.as_ref()),
        ))
    }

    pub fn now(&self) -> Moment {
        Moment(Instant::now(), self.0.read())
    }

    /// Gives a region its domains, and its totals of the shared quantities.
    pub fn fill(
        &self,
        plan: &Plan,
        region: &mut Region,
        window: Result<&Window, &'static Problem>,
    ) {
        let is_left_to_others = plan.request.shared_cpus.as_ref().is_some_and(IdSet::is_empty);
        let window = if is_left_to_others { Err(&cause::READ_ELSEWHERE) } else { window };
        let shared =
            |column: usize| plan.counting.methods[column].as_ref().filter(|it| it.is_shared());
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
        region.domains = self.0.sockets().into_iter().map(domain).collect();
    }

    fn figure(
        &self,
        plan: &Plan,
        column: usize,
        method: &Method,
        socket: Option<u32>,
        window: &Window,
    ) -> Figure {
        let quantity = plan.choices[column].quantity;
        sum_of_parts(method, |event| match self.0.count(event, socket, &window.counts) {
            Err(refusal) => Figure::Unavailable(refusal.clone().intern()),
            // No running processor uses no energy.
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
