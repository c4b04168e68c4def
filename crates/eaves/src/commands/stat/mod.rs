//! `eaves stat`: counts what a program does, or what runs on CPUs.

mod args;
mod csv;
mod interim;
mod json;
mod tables;
mod text;
mod timeline;

use anyhow::bail;
use eaves_count::{
    Column, Group, Interim, Library, Meanwhile, Measurement, Plan, Request, Source, Until, Watched,
    pmu,
};
use eaves_launch::Program;

use crate::arguments::group_names;
use crate::output::{Report, Stream, print_warnings};
use crate::render::audit_text;
use crate::render::{Cell, Look, lossy};
use crate::same_file::{refuse_file_of, refuse_same_file};
pub use args::Args;
use eaves_run::placement::Placement;
use timeline::Timeline;

struct Counted {
    command: Vec<String>,
    watched: Option<Watched>,
    groups: Vec<String>,
    cpus: Option<Vec<u32>>,
    measurement: Measurement,
    audit: Option<eaves_result::audit::Audit>,
    per_thread: bool,
    chose_groups: bool,
    is_separate: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    if args.replay || args.separate {
        eaves_run::rank::refuse_second_run(if args.replay { "--replay" } else { "--separate" })?;
    }
    let mut placement = Placement::new(args.placement.plan(&crate::output::print_warning)?);
    let cpus = placement.plan.as_ref().map(|plan| plan.cpus().to_vec());
    let mut plans = plans(&args, cpus.as_deref())?;
    if (0..plans[0].choices.len()).any(|column| plans[0].is_shared(column)) {
        plans[0].request.shared_cpus = eaves_run::rank::shared_cpus(&crate::output::print_warning);
    }
    let simulates = plans[0].simulates();
    if let Some(caches) = plans[0].request.engine.caches.as_mut().filter(|_| simulates) {
        eaves_run::rank::share_caches(caches, &crate::output::print_warning)?;
    }
    let mut program =
        (!args.command.is_empty()).then(|| Program::find(&args.command)).transpose()?;
    if let Some(program) = &mut program {
        eaves_likwid::library::adopt(program, &plans)?;
    }
    let files = plans.iter().flat_map(|plan| &plan.request.groups).map(|group| group.path.clone());
    for input in files.chain([args.simulation.machine_path()]) {
        refuse_same_file([
            input,
            args.output.path(Stream::Stderr)?,
            args.timeline.prometheus.clone(),
        ])?;
    }
    refuse_file_of(&args.command, args.timeline.prometheus.clone())?;
    let output = args.output.open_for(&args.command)?;
    if args.placement.is_audited() && output.is_csv() {
        bail!("the counts and the audit do not fit one CSV table\n  fix: use --json");
    }
    if args.placement.is_audited() && program.is_none() {
        bail!("--audit reports on a program that eaves starts, and there is none");
    }
    let (is_seen, first_save) = (output.is_seen(), interim::first(&args, &output)?);
    let mut sink = match args.timeline.period {
        Some(_) => Ok(Timeline::new(&args, &plans[0], output)?),
        None => Err(output),
    };
    let mut add =
        |time, interval: &_| sink.as_mut().is_ok_and(|timeline| timeline.add(time, interval));
    let timeline =
        args.timeline.period.map(|period| eaves_count::Timeline { period, sink: &mut add });

    let (plan, others) = (&plans[0], &plans[1..]);
    let counted = |measurement| Counted {
        measurement,
        command: lossy(&args.command),
        watched: args.watched(),
        groups: plans
            .iter()
            .flat_map(|plan| &plan.request.groups)
            .map(|group| group.name.clone())
            .collect(),
        cpus: cpus.clone(),
        audit: None,
        per_thread: args.per_thread,
        chose_groups: !args.groups.is_empty() || !args.events.is_empty(),
        is_separate: !others.is_empty(),
    };
    let mut save = |so_far| interim::save(&args, &counted(so_far));
    let interim = first_save.map(|after| Interim { after, sink: &mut save });
    let measurement = match program.as_ref().filter(|_| plan.request.watched.is_none()) {
        Some(program) if others.is_empty() => {
            let meanwhile = Meanwhile { timeline, interim };
            eaves_count::measure_and_tell(plan, program, &mut placement, meanwhile)?
        }
        Some(program) => eaves_count::measure_separately(plan, others, program, &mut placement)?,
        None => {
            let until = program.as_ref().map(Until::Ended).or(args.duration.map(Until::Elapsed));
            eaves_count::observe(
                plan,
                until.unwrap_or(Until::Interrupted),
                &mut placement,
                timeline,
            )?
        }
    };
    let audit = placement.findings.and_then(|findings| findings.audit);
    let report = Counted { audit, ..counted(measurement) };
    if !is_seen {
        print_warnings(&report.measurement.warnings);
    }
    match sink {
        Ok(timeline) => timeline.finish(&report)?,
        Err(output) => output.write(&report)?,
    }
    Ok(report.measurement.status())
}

/// One, or with `--separate` one for each group.
fn plans(args: &Args, cpus: Option<&[u32]>) -> anyhow::Result<Vec<Plan>> {
    if args.watched().is_some() && args.source() == Some(Source::Exact) {
        bail!(
            "instrumentation works only in a program that eaves starts and follows\n  fix: use `eaves stat -- CMD`, or leave --source out"
        );
    }
    // A program stays within eaves's own CPUs.
    let own =
        || eaves_topo::Limits::read(&eaves_topo::Root::live()).ok().map(|limits| limits.allowed);
    let chosen = cpus.map(|cpus| cpus.iter().copied().collect());
    let request = Request {
        groups: Vec::new(),
        source: args.source(),
        markers: args.markers,
        replay: args.replay,
        totals_only: args.totals,
        engine: args.simulation.settings()?,
        with_kernel: args.kernel,
        cpus: chosen.or_else(|| args.watched().is_none().then(own).flatten()),
        shared_cpus: None,
        watched: args.watched(),
    };
    let groups = groups(args, &request)?;
    let plan = |groups: &[Group]| {
        Plan::new(Request { groups: groups.to_vec(), ..request.clone() }, pmu::probe)
    };
    if args.separate {
        eaves_count::check_names(&groups)?;
    }
    Ok(groups
        .chunks(if args.separate { 1 } else { groups.len() })
        .map(plan)
        .collect::<Result<_, _>>()?)
}

fn groups(args: &Args, request: &Request) -> anyhow::Result<Vec<Group>> {
    let mut names: Vec<&str> = group_names(&args.groups).collect();
    if names.is_empty() && args.events.is_empty() {
        names = default_groups(request)?;
    }
    let library = Library::new(&Library::directories());
    let events = (!args.events.is_empty()).then(|| Group::of_events(&args.events));
    Ok(names.into_iter().map(|name| library.load(name)).chain(events).collect::<Result<_, _>>()?)
}

/// Unless asked to, the default does not slow the program down: it does not instrument, and its
/// markers make no system calls.
fn default_groups(request: &Request) -> anyhow::Result<Vec<&'static str>> {
    let base = if request.markers { "TIME" } else { "OS" };
    let has_counters = || -> anyhow::Result<bool> {
        let only_pmu = Request { source: Some(Source::Pmu), ..request.clone() };
        let plan = Plan::here(Library::new(&[]).load("CPI")?, only_pmu)?;
        Ok(plan.choices.iter().all(|choice| choice.source.is_ok()))
    };
    Ok(match request.source {
        Some(Source::Exact) => vec!["FLOPS_DP", "FLOPS_SP", "DATA"],
        Some(Source::Pmu) => vec![base, "CPI"],
        None if has_counters()? => vec![base, "CPI"],
        None | Some(Source::Os) => vec![base],
    })
}

/// Whether it is written with every digit.
fn is_count(column: &Column) -> bool {
    column.formula.is_none() && !matches!(column.unit.as_str(), "s" | "J")
}

impl Report for Counted {
    fn text(&self, look: &Look) -> String {
        let audit = self.audit.as_ref().map(|audit| format!("\n{}", audit_text(audit, look)));
        text::report(self, look) + &audit.unwrap_or_default()
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let Measurement { columns, regions, warnings, .. } = &self.measurement;
        let caveats = text::caveats(columns).into_iter().map(|caveat| ("(caveat)", caveat));
        let notes: Vec<_> =
            caveats.chain(warnings.iter().map(|it| ("(warning)", it.clone()))).collect();
        csv::rows(columns, regions, &notes)
    }
}
