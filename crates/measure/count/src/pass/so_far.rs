//! The result of a program that is still running: its completed calls, and its counts until now.

use std::time::Duration;

use eaves_launch::{Exit, Outcome, Usage};

use super::live::LiveReader;
use super::run_data::RunData;
use super::{figures, regions, threads};
use crate::measurement::Measurement;
use crate::metrics::with_metrics;
use crate::pmu::Broker;
use crate::warning::Warning;

/// `live` must not have read an interval yet. Returns `None` if the shared counts changed too much
/// while they were read.
pub fn read(
    mut live: LiveReader<'_>,
    elapsed: Duration,
    now: u64,
    seconds_per_tick: f64,
) -> Option<Measurement> {
    let (exit, usage, plan) = (Exit::Code(0), Usage::default(), live.pass.plan);
    let run = RunData {
        pass: live.pass,
        shared_counts: live.shared_counts,
        outcome: Outcome { pid: live.root, exit, elapsed, usage, interruption: None },
        totals_only: live.totals_only,
        seconds_per_tick,
        end_ticks: now,
        started: live.started,
        is_alive: threads::is_alive,
        main_usage: None,
        main_migrations: None,
        main_cpu: eaves_sys::os::Task { pid: live.root, tid: live.root }.last_cpu(),
        events: live.broker.map(Broker::so_far).unwrap_or_default(),
    };
    let mut threads = threads::read(&run)?;
    threads.running_processes += 1;
    let (builder, mut warnings) = (
        figures::FigureBuilder::new(live.pass, live.shared_counts, seconds_per_tick),
        run.incidents()?,
    );
    let marked = regions::read(&run, &builder, &threads, &mut warnings)?;
    let marked = marked.into_iter().map(|region| with_metrics(plan, region));
    // Open calls are normal while the program runs.
    warnings.retain(|it| !matches!(it, Warning::NeverStopped(_) | Warning::NoRegions));
    warnings.insert(0, Warning::SoFar(elapsed));
    let regions = std::iter::once(live.interval()).chain(marked).collect();
    Some(Measurement {
        running_for: Some(elapsed),
        warnings: warnings.iter().map(Warning::to_string).chain(plan.warnings()).collect(),
        omissions: crate::omission::omissions_of(&warnings),
        ..Measurement::of_one_run(plan.columns(), regions, exit, usage)
    })
}
