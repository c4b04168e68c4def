//! Turns a request into counting plans: the default groups, and a rank's share of its host.

use anyhow::ensure;
use eaves_count::{Estimating, Group, Library, Plan, Source, pmu};
use eaves_exact::Settings;
use eaves_result::Problem;

use super::request::{Machine, Request};
use crate::{Warn, rank};

/// Returns one plan, or with `separate` one for each group. `cpus` are those of the placement.
pub fn plans(request: &Request, cpus: Option<&[u32]>, warn: Warn) -> anyhow::Result<Vec<Plan>> {
    let common = counting_request(request, cpus)?;
    let groups = match &request.groups[..] {
        [] => default_groups(&common)?,
        chosen => chosen.to_vec(),
    };
    if request.separate {
        eaves_count::check_names(&groups)?;
    }
    let plan = |groups: &[Group]| {
        Plan::new(eaves_count::Request { groups: groups.to_vec(), ..common.clone() }, pmu::probe)
    };
    let groups_per_run = if request.separate { 1 } else { groups.len() };
    let mut plans: Vec<_> = groups.chunks(groups_per_run).map(plan).collect::<Result<_, _>>()?;
    // A rank runs its program only once, so it has no further plans.
    share_with_other_ranks(&mut plans[0], warn)?;
    Ok(plans)
}

/// The part of the request that all plans share.
fn counting_request(
    request: &Request,
    cpus: Option<&[u32]>,
) -> anyhow::Result<eaves_count::Request> {
    ensure!(
        request.watched.is_none()
            || !matches!(request.source, Some(Source::Exact | Source::Windows)),
        Problem::new(
            "instrumentation works only in a program that eaves starts and follows",
            "use `eaves stat -- CMD`, or leave --source out"
        )
    );
    ensure!(
        eaves_exact::SIMULATES || !request.skip_waiting,
        Problem::new(
            "eaves recognises spin loops on x86-64 only",
            "leave out --skip-waiting, and set OMP_WAIT_POLICY=passive so that threads wait without spinning"
        )
    );
    if request.source == Some(Source::Windows) {
        ensure!(eaves_exact::SIMULATES, eaves_window::refusal::OTHER_ARCHITECTURE.clone());
        ensure!(
            request.interval.is_none() && !request.replay,
            Problem::new(
                "windows give one estimate at the end of one run",
                "leave out -t and --replay, or use --source exact"
            )
        );
    }
    let caches = request.machine.as_ref().map(Machine::caches).transpose()?;
    // A program inherits the affinity of eaves.
    let inherited =
        || eaves_topo::Limits::read(&eaves_topo::Root::live()).ok().map(|limits| limits.allowed);
    let chosen = cpus.map(|cpus| cpus.iter().copied().collect());
    Ok(eaves_count::Request {
        groups: Vec::new(),
        source: request.source,
        markers: request.markers,
        replay: request.replay,
        // Estimates are made at the end of a run, and a timeline needs its counts all along.
        estimate: if request.interval.is_some() { Estimating::Never } else { request.estimate },
        totals_only: request.totals_only,
        engine: Settings { caches, skip_waiting: request.skip_waiting, ..Settings::default() },
        with_kernel: request.with_kernel,
        cpus: chosen.or_else(|| request.watched.is_none().then(inherited).flatten()),
        shared_cpus: None,
        watched: request.watched.clone(),
    })
}

/// Unless instrumentation was asked for, the default groups do not slow the program down: they need
/// no instrumentation, and their markers make no system calls.
fn default_groups(request: &eaves_count::Request) -> anyhow::Result<Vec<Group>> {
    let base = if request.markers { "TIME" } else { "OS" };
    let has_counters = || -> anyhow::Result<bool> {
        let only_pmu = eaves_count::Request { source: Some(Source::Pmu), ..request.clone() };
        let plan = Plan::here(Library::new(&[]).load("CPI")?, only_pmu)?;
        Ok(plan.choices.iter().all(|choice| choice.source.is_ok()))
    };
    let names = match request.source {
        Some(Source::Exact | Source::Windows) => vec!["FLOPS_DP", "FLOPS_SP", "DATA"],
        Some(Source::Pmu) => vec![base, "CPI"],
        None if has_counters()? => vec![base, "CPI"],
        None | Some(Source::Os) => vec![base],
    };
    let library = Library::new(&Library::directories());
    Ok(names.into_iter().map(|name| library.load(name)).collect::<Result<_, _>>()?)
}

/// Limits the plan to the sockets that this rank reads, and to its part of the shared caches.
fn share_with_other_ranks(plan: &mut Plan, warn: Warn) -> anyhow::Result<()> {
    if (0..plan.choices.len()).any(|column| plan.is_shared(column)) {
        plan.request.shared_cpus = rank::shared_cpus(warn);
    }
    let simulates = plan.simulates();
    match plan.request.engine.caches.as_mut() {
        Some(caches) if simulates => rank::share_caches(caches, warn),
        _ => Ok(()),
    }
}
