//! Prepares a request, and then runs the program or watches what is running.

use std::time::Duration;

use anyhow::ensure;
use eaves_count::{Column, Interim, Measurement, Plan, Region, Timeline, Until};
use eaves_launch::Program;

use super::delivery::{Delivery, IntervalSink};
use super::plan::plans;
use super::request::Request;
use super::result::StatResult;
use crate::placement::Placement;
use crate::recorded::{Purpose, Recorded};
use crate::{Warn, rank};

/// A rank saves early by default, because a scheduler's time limit kills eaves along with the rank.
const RANK_SAVE_AFTER: Duration = Duration::from_secs(30);

/// Adjusts the program once its plans are known. The front ends use it to serve LIKWID's library.
pub type ProgramHook<'a> = &'a dyn Fn(&mut Program, &[Plan]) -> anyhow::Result<()>;

/// The callbacks that receive results during a run. Each returns false to receive no more.
#[derive(Default)]
pub struct Sinks<'a> {
    /// Receives each interval on another thread, if the request has an `interval`.
    pub interval: Option<IntervalSink<'a>>,
    /// Receives the result so far, at the times that the request's `save_after` sets.
    pub interim: Option<&'a mut dyn FnMut(StatResult) -> bool>,
}

/// A request that has been checked and planned.
pub struct Prepared {
    request: Request,
    plans: Vec<Plan>,
    program: Option<Program>,
    placement: Placement,
}

/// Finds every mistake that can be found before the program starts.
pub fn prepare(request: Request, hook: ProgramHook, warn: Warn) -> anyhow::Result<Prepared> {
    ensure!(
        !request.command.is_empty() || request.watched.is_some(),
        "there is no program to run, and nothing to watch"
    );
    if request.replay || request.separate {
        rank::refuse_second_run(if request.replay { "--replay" } else { "--separate" })?;
    }
    let placement = Placement::new(request.placement.plan(warn)?);
    let plans = plans(&request, placement.plan.as_ref().map(|plan| plan.cpus()), warn)?;
    let mut program =
        (!request.command.is_empty()).then(|| Program::find(&request.command)).transpose()?;
    if let Some(program) = &mut program {
        for (name, value) in &request.environment {
            match value {
                Some(value) => program.set_env(name, value),
                None => program.remove_env(name),
            }
        }
        hook(program, &plans)?;
    }
    ensure!(
        program.is_some() || !request.placement.audit,
        "--audit reports on a program that eaves starts, and there is none"
    );
    Ok(Prepared { request, plans, program, placement })
}

impl Prepared {
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// The plan of each run. There are several only if the groups run separately.
    pub fn plans(&self) -> &[Plan] {
        &self.plans
    }

    /// The figures that each interval of a timeline will have.
    pub fn columns(&self) -> Vec<Column> {
        self.plans[0].columns()
    }

    /// Counts. The program keeps the standard streams, and signals are forwarded to it. Those
    /// signals stay blocked in the calling thread afterwards.
    pub fn run(self, sinks: Sinks<'_>) -> anyhow::Result<StatResult> {
        let Self { request, plans, program, placement } = self;
        let (plan, later_plans) = (&plans[0], &plans[1..]);
        let cpus = placement.plan.as_ref().map(|plan| plan.cpus().to_vec());
        let mut companion = Recorded::new(placement, Purpose::Counts);
        let groups = || plans.iter().flat_map(|plan| &plan.request.groups);
        let result = |measurement: Measurement| StatResult {
            command: request.command.iter().map(|word| word.to_string_lossy().into()).collect(),
            watched: request.watched.clone(),
            groups: groups().map(|group| group.name.clone()).collect(),
            cpus: cpus.clone(),
            measurement,
            audit: None,
            has_default_groups: request.groups.is_empty(),
            is_separate: !later_plans.is_empty(),
        };

        let mut on_interim = sinks.interim.map(|sink| |so_far| sink(result(so_far)));
        let save_after = (request.save_after.or(rank::current().map(|_| RANK_SAVE_AFTER)))
            .filter(|_| request.allows_interim_results());

        let mut count = |timeline: Option<Timeline<'_>>| {
            anyhow::Ok(match program.as_ref().filter(|_| request.watched.is_none()) {
                Some(program) if later_plans.is_empty() => {
                    let interim = save_after.zip(on_interim.as_mut());
                    let interim = interim.map(|(after, sink)| Interim { after, sink });
                    // Rebuilding the timeline shortens its lifetime to that of `interim`.
                    let timeline =
                        timeline.map(|Timeline { period, sink }| Timeline { period, sink });
                    let sinks = eaves_count::Sinks { timeline, interim };
                    eaves_count::measure_with_sinks(plan, program, &mut companion, sinks)?
                }
                Some(program) => {
                    eaves_count::measure_separately(plan, later_plans, program, &mut companion)?
                }
                None => {
                    let until =
                        program.as_ref().map(Until::Ended).or(request.duration.map(Until::Elapsed));
                    let until = until.unwrap_or(Until::Interrupted);
                    eaves_count::observe(plan, until, &mut companion.placement, timeline)?
                }
            })
        };
        let measurement = match request.interval.zip(sinks.interval) {
            None => count(None)?,
            Some((period, sink)) => std::thread::scope(|scope| {
                let delivery = Delivery::start(scope, plan.columns(), sink)?;
                let sink = &mut |time, region: &Region| delivery.send(time, region);
                let measurement = count(Some(Timeline { period, sink }))?;
                delivery.finish(measurement.interruption);
                anyhow::Ok(measurement)
            })?,
        };
        let audit = companion.placement.findings.and_then(|findings| findings.audit);
        Ok(StatResult { audit, ..result(measurement) })
    }
}
