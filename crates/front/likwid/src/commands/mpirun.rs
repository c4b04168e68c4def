//! `likwid-mpirun`: runs an MPI job with its threads pinned, and prints its counts in LIKWID's
//! tables.

use anyhow::{Context, bail, ensure};
use eaves_launch::Program;
use eaves_mpi::MAX_RANKS;
use eaves_run::JobResult;
use eaves_run::mpirun::{
    self, Collection, Domain, Hosts, Launching, Layout, MAX_THREADS, Outcome, PerDomain, Request,
    Task,
};
use eaves_run::placement::PlacementRequest;
use eaves_text::ValueError;
use eaves_topo::{DomainKind, Machine};

use crate::command::{Command, Renderers};
use crate::counting::columns::Coverage;
use crate::counting::stat_options::StatOptions;
use crate::counting::tables::{self, TableLayout};
use crate::counting::{self, Host, TranslatedSets, job, notes};
use crate::destination::{self, Destination, Format};
use crate::layout::joined;
use crate::messages::{note, warn_of_run};
use crate::options::{Flag, Options};
use crate::{executable, placement};

/// LIKWID's name for each launcher, and eaves's.
const LAUNCHERS: [(&str, &str); 4] =
    [("openmpi", "openmpi"), ("intelmpi", "intel"), ("mvapich2", "mpich"), ("slurm", "srun")];
/// The variables that name a host file for LIKWID, and that `eaves mpirun` does not read.
const HOST_FILES: [&str; 2] = ["LOADL_HOSTFILE", "SLURM_HOSTFILE"];
/// The variables from which `eaves mpirun` learns of other hosts.
const ALLOCATIONS: [&str; 3] = ["SLURM_JOB_ID", "PBS_NODEFILE", "LSB_DJOB_HOSTFILE"];

pub const COMMAND: Command = Command {
    name: "mpirun",
    about: "Runs an MPI job with every thread pinned, and counts it, as `eaves mpirun` does.",
    flags: &[
        Flag::value(&["np", "n"], "<count>", "The number of ranks"),
        Flag::value(
            &["nperdomain"],
            "<domain>",
            "Ranks in each N, S, M or C, and their threads: S:2, M:1:4",
        ),
        Flag::value(&["pin"], "<list>", "The CPUs of each rank of a host, joined by _"),
        Flag::value(&["t", "tpp"], "<count>", "The number of threads of each rank"),
        placement::SKIP,
        Flag::value(
            &["mpi"],
            "<id>",
            "openmpi, intelmpi, mvapich2 or slurm; by default the program's",
        ),
        Flag::value(&["omp"], "<id>", "gnu or intel; both are pinned in the same way"),
        Flag::value(&["hostfile"], "<file>", "The hosts"),
        Flag::value(&["g", "group"], "<perf>", "A group or an event string; may be repeated"),
        Flag::switch(&["m", "marker"], "Report the regions that the program marks"),
        destination::CSV,
        destination::OUTPUT,
        counting::FORCE,
        Flag::value(&["e", "env"], "<key>=<value>", "Give every rank this variable"),
        Flag::value(&["mpiopts"], "<str>", "The launcher's own options"),
        Flag::switch(&["d", "debug"], "First print each rank's CPUs and the launcher's command"),
        Flag::refused(
            &["dist"],
            "eaves spreads ranks over caches and NUMA nodes; -pin gives any other layout",
        ),
    ],
    takes_program: true,
    run,
};

fn run(options: &Options, renderers: &Renderers) -> anyhow::Result<u8> {
    ensure!(!options.program.is_empty(), "name a program to run; -h lists the options");
    let host = Host::read()?;
    let request = Request {
        task: Task::Pin {
            command: options.program.clone(),
            placement: PlacementRequest::default(),
        },
        layout: layout(&host.machine, options)?,
        launching: launching(options)?,
    };
    if !options.has("g") {
        options.refuse(&["m", "O", "o", "s"], "without -g")?;
    }
    Program::find(&options.program)?;
    // The launcher starts this executable for each rank.
    executable::path()?;
    if options.has("d") || options.is_verbose() {
        let dry_run = mpirun::dry_run(request.clone(), &[], &[], &warn_of_run)?;
        match options.has("d") {
            true => (renderers.dry_run)(&dry_run)?,
            false => note(format!("running {}", mpirun::shell_line(&dry_run.launcher_command))),
        }
    }
    match options.has("g") {
        true => count(&host, options, request),
        false => launch(request)?.teardown.finish(),
    }
}

/// Runs the job, and prints its errors and warnings.
fn launch(request: Request) -> anyhow::Result<Outcome> {
    // Interim results go to the temporary directory, so that a killed job leaves nothing in the
    // user's.
    let save_beside = Some(std::env::temp_dir().join("likwid-mpirun"));
    let collection = Collection { keeps_threads: true, save_beside, waits_for_output: true };
    let mut outcome = mpirun::plan(request, &warn_of_run)?.run(collection, &warn_of_run)?;
    outcome.errors.iter().for_each(note);
    let of_job = outcome.job.iter_mut().flat_map(|job| &*job.warnings());
    outcome.warnings.iter().chain(of_job).for_each(|warning| warn_of_run(warning));
    Ok(outcome)
}

/// Runs a request that only pins with the groups of `-g` added, and writes the tables.
fn count(host: &Host, options: &Options, mut request: Request) -> anyhow::Result<u8> {
    let groups = options.values("g");
    let sets = TranslatedSets::new(host, host.find(&groups)?)?;
    let destination = Destination::of(options)?;
    let mut stat_options = StatOptions::from_environment()?;
    // This stands for the CPUs of the layout, so that a -C in the variable is a conflict.
    stat_options.add(["-C", "0"]);
    stat_options.add(placement::skip_option(options)?);
    if options.has("m") {
        stat_options.add(["-m"]);
        request.launching.variables.push(format!("LIKWID_EVENTS={}", groups.join("|")).into());
    }
    let mut stat = stat_options.parse()?.request(options.program.clone())?;
    stat.estimate = eaves_count::Estimating::Always;
    stat.groups.splice(..0, sets.groups()?);
    request.task = Task::Stat(Box::new(stat));

    let Outcome { job, teardown, .. } = launch(request)?;
    let Some(JobResult::Counts(job)) = job else {
        bail!("the job ended with status {} and no result", teardown.finish()?);
    };
    let (cpus, results) = (job::column_cpus(&host.machine, &job), job::results(*job));
    let coverage = match options.has("m") {
        true => Coverage::MarkedRegions,
        false => Coverage::WholeRun { is_pinned: true },
    };
    let regions = tables::regions(&results, &cpus, coverage);
    let blocks = tables::blocks(&sets, &results, &regions, coverage, TableLayout::Mpirun);
    let origin = notes::origin_line(regions.iter().map(|columns| columns.region));
    let info = Vec::from_iter(origin.map(|line| ("Origin", line)));
    let text = match destination.format {
        Format::Text => {
            let origin = joined(info.iter().map(|(label, line)| format!("{label}: {line}\n")), "");
            origin + &tables::text(&blocks, TableLayout::Mpirun)
        }
        Format::Csv => tables::csv(&blocks, &info),
        Format::Json => tables::json(&blocks, &info, &cpus),
    };
    let written = destination.write(&text);
    notes::explain(&sets, &results, &regions, coverage);
    let status = teardown.finish();
    written.and(status)
}

fn parse_count(text: &str, max: u32) -> Result<u32, ValueError> {
    let count = text.trim().parse().ok().filter(|count| (1..=max).contains(count));
    count.ok_or_else(|| ValueError::new(format!("expected a number from 1 to {max}")))
}

/// The argument of `-nperdomain`.
#[derive(Clone, Copy)]
struct DomainLayout {
    per: PerDomain,
    kind: DomainKind,
    threads: Option<u32>,
}

fn parse_domain_layout(text: &str) -> Result<DomainLayout, ValueError> {
    let expected = || {
        ValueError::new(
            "expected N, S, M or C, the ranks in each, and optionally their threads: S:2:4",
        )
    };
    let (letter, ranks, threads) = match text.split(':').collect::<Vec<_>>()[..] {
        [letter, ranks] => (letter, ranks, None),
        [letter, ranks, threads] => (letter, ranks, Some(parse_count(threads, MAX_THREADS)?)),
        _ => return Err(expected()),
    };
    let (domain, kind) = match letter.trim().to_ascii_uppercase().as_str() {
        "N" => (Domain::Node, DomainKind::Machine),
        "S" => (Domain::Socket, DomainKind::Socket),
        "M" => (Domain::Numa, DomainKind::Memory),
        "C" => (Domain::Cache, DomainKind::Cache),
        _ => return Err(expected()),
    };
    let per = PerDomain { domain, ranks: parse_count(ranks, MAX_THREADS)? };
    Ok(DomainLayout { per, kind, threads })
}

fn layout(machine: &Machine, options: &Options) -> anyhow::Result<Layout> {
    let ranks = options.parsed("np", |text| parse_count(text, MAX_RANKS))?;
    if let Some(expressions) = options.value("pin") {
        options.refuse(&["nperdomain", "t"], "with -pin")?;
        let cpus = expressions.split('_').map(String::from).collect();
        return Ok(Layout { ranks, cpus, ..Layout::default() });
    }
    let domains = options.parsed("nperdomain", parse_domain_layout)?;
    ensure!(ranks.is_some() || domains.is_some(), "give the ranks with -np, -nperdomain or -pin");
    let threads = options.parsed("t", |text| parse_count(text, MAX_THREADS))?;
    let threads = match (threads, domains.and_then(|domains| domains.threads)) {
        (Some(one), Some(other)) if one != other => {
            bail!("-t and -nperdomain give different numbers of threads")
        }
        (one, other) => {
            one.or(other).or(std::env::var_os("OMP_NUM_THREADS").is_none().then_some(1))
        }
    };
    // LIKWID uses SMT siblings once every core has a thread.
    let needs_smt = |kind: DomainKind, ranks: u32| {
        let domains = machine.domains().into_iter().filter(|domain| domain.kind == kind);
        let cores = domains.map(|domain| machine.cores_in(&domain.cpus).len()).max();
        cores.is_some_and(|cores| cores < ranks as usize * threads.unwrap_or(1) as usize)
    };
    let is_local = !options.has("hostfile")
        && ALLOCATIONS.iter().chain(&HOST_FILES).all(|name| std::env::var_os(name).is_none());
    let smt = match domains {
        Some(domains) => needs_smt(domains.kind, domains.per.ranks),
        None => is_local && ranks.is_some_and(|ranks| needs_smt(DomainKind::Machine, ranks)),
    };
    let per = domains.map(|domains| domains.per);
    Ok(Layout { ranks, threads, per, smt, ..Layout::default() })
}

fn launching(options: &Options) -> anyhow::Result<Launching> {
    let launcher = options.parsed("mpi", |name| {
        let launcher = LAUNCHERS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        launcher
            .map(|&(_, name)| name.into())
            .context("expected openmpi, intelmpi, mvapich2 or slurm")
    })?;
    options.parsed("omp", |name| {
        matches!(name, "gnu" | "intel").then_some(()).context("expected gnu or intel")
    })?;
    let of_scheduler = || HOST_FILES.iter().find_map(|name| std::env::var(name).ok());
    let host_file = options.value("hostfile").map(String::from).or_else(of_scheduler);
    Ok(Launching {
        hosts: host_file.map(|path| Hosts::File(path.into())).unwrap_or_default(),
        launcher,
        launcher_options: mpirun::split_words("--mpiopts", &options.values("mpiopts"))?,
        variables: options.values("e").into_iter().map(Into::into).collect(),
        ..Launching::default()
    })
}
