//! The result of a program that is still running: its completed calls, and its counts until now.

use std::time::Duration;

use eaves_launch::{Exit, Outcome, Usage};

use super::live::Live;
use super::{Remains, figures, regions, threads};
use crate::measurement::{Measurement, with_metrics};
use crate::pmu::Broker;
use crate::warning::Warning;

/// `live` has yet to give an interval. `None` if the shared counts changed too much while it was read.
pub fn read(
    mut live: Live<'_>,
    elapsed: Duration,
    now: u64,
    seconds_per_tick: f64,
) -> Option<Measurement> {
    let (exit, usage, plan) = (Exit::Code(0), Usage::default(), live.pass.plan);
    let remains = Remains {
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
    let mut threads = threads::read(&remains)?;
    threads.running_processes += 1;
    let (maker, mut warnings) = (
        figures::Maker::new(live.pass, live.shared_counts, seconds_per_tick),
        remains.incidents()?,
    );
    let marked = regions::read(&remains, &maker, &threads, &mut warnings)?;
    let marked = marked.into_iter().map(|region| with_metrics(plan, region));
    // Calls are open because the program is in them.
    warnings.retain(|it| !matches!(it, Warning::NeverStopped(_) | Warning::NoRegions));
    warnings.insert(0, Warning::SoFar(elapsed));
    Some(Measurement {
        running_for: Some(elapsed),
        exit,
        usage,
        runs: 1,
        same_work: true,
        interruption: None,
        is_cut_short: false,
        columns: plan.columns(),
        regions: std::iter::once(live.interval()).chain(marked).collect(),
        warnings: warnings.iter().map(Warning::to_string).chain(plan.warnings()).collect(),
        omissions: crate::omission::omissions_of(&warnings),
        engine: None,
    })
}
