//! `likwid-mpirun`.

use anyhow::{Context, bail, ensure};
use eaves_topo::{DomainKind, Machine};

use super::{Command, pin};
use crate::counting::columns::{Seat, Span};
use crate::counting::result::{Counted, Rank};
use crate::counting::tables::{self, Style};
use crate::counting::{self, Host, Sets, notes};
use crate::destination::{self, Destination, Form};
use crate::layout::joined;
use crate::options::{Flag, Options};
use crate::own::Eaves;

const LAUNCHERS: [(&str, &str); 4] =
    [("openmpi", "openmpi"), ("intelmpi", "intel"), ("mvapich2", "mpich"), ("slurm", "srun")];
const DOMAINS: [(&str, &str, DomainKind); 4] = [
    ("N", "--per-node", DomainKind::Machine),
    ("S", "--per-socket", DomainKind::Socket),
    ("M", "--per-numa", DomainKind::Memory),
    ("C", "--per-cache", DomainKind::Cache),
];
/// Host files that LIKWID looks for, and eaves does not.
const HOST_FILES: [&str; 2] = ["LOADL_HOSTFILE", "SLURM_HOSTFILE"];
/// With one of these, eaves finds other hosts by itself.
const ALLOCATIONS: [&str; 3] = ["SLURM_JOB_ID", "PBS_NODEFILE", "LSB_DJOB_HOSTFILE"];

pub const COMMAND: Command = Command {
    name: "mpirun",
    about: "Runs an MPI job with every thread on its CPU, and counts it, by `eaves mpirun`.",
    flags: &[
        Flag::value(&["np", "n"], "<count>", "How many ranks"),
        Flag::value(
            &["nperdomain"],
            "<domain>",
            "Ranks in each N, S, M or C, and their threads: S:2, M:1:4",
        ),
        Flag::value(&["pin"], "<list>", "The CPUs of each rank of a host, joined by _"),
        Flag::value(&["t", "tpp"], "<count>", "Threads of each rank"),
        pin::SKIP,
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

fn run(options: &Options) -> anyhow::Result<u8> {
    ensure!(!options.program.is_empty(), "name a program to run; -h lists the options");
    let host = Host::read()?;
    let mpirun = launching(layout(&host.machine, options)?, options)?;
    if !options.has("g") {
        options.refuse(&["m", "O", "o", "s"], "without -g")?;
    }
    if options.has("d") {
        let dry_run = mpirun.clone().arg("--dry-run").program(&options.program)?;
        ensure!(dry_run.wait(|| None)? == 0, crate::own::AlreadySaid);
    }
    if !options.has("g") {
        return mpirun.program(&options.program)?.exec();
    }

    let groups = options.values("g");
    let sets = Sets::new(&host, host.find(&groups)?)?;
    let destination = Destination::of(options)?;
    let mut for_stat = counting::stat_options()?;
    for_stat.extend(pin::skip_mask(options)?.map(|mask| format!("--skip={mask}")));
    let for_stat = shlex::try_join(for_stat.iter().map(String::as_str))?;
    let mpirun = (mpirun.args(sets.arguments()?))
        .option("--stat-options", Some(for_stat).filter(|words| !words.is_empty()))
        .option("--env", options.has("m").then(|| format!("LIKWID_EVENTS={}", groups.join("|"))))
        .args(options.has("m").then_some("-m"));
    let (status, counted): (u8, Counted) = mpirun.report(&options.program)?;

    let seats: Vec<Seat> = counted.ranks.iter().flat_map(|it| seats(&host.machine, it)).collect();
    let span = if options.has("m") { Span::Marked } else { Span::Whole { is_pinned: true } };
    let regions = tables::regions(&counted, &seats, span);
    let blocks = tables::blocks(&sets, &counted, &regions, span, Style::Mpirun);
    let origin = notes::origin_line(regions.iter().map(|columns| columns.region));
    let info = Vec::from_iter(origin.map(|line| ("Origin", line)));
    let text = match destination.form {
        Form::Text => {
            let origin = joined(info.iter().map(|(label, line)| format!("{label}: {line}\n")), "");
            origin + &tables::text(&blocks, Style::Mpirun)
        }
        Form::Csv => tables::csv(&blocks, &info),
        Form::Json => tables::json(&blocks, &info, &seats),
    };
    let written = destination.write(&text);
    notes::explain(&sets, &counted, &regions, span);
    written.map(|()| status)
}

/// A rank on several sockets is taken to be on a host like this one.
fn seats(machine: &Machine, rank: &Rank) -> Vec<Seat> {
    let seat = |seat: Seat| Seat {
        label: format!("{}:{}:{}", rank.host, rank.rank, seat.cpu),
        socket: if let [only] = rank.sockets[..] { Some(only) } else { seat.socket },
        rank: Some(rank.rank),
        host: Some(rank.host.clone()),
        ..seat
    };
    counting::columns::seats(machine, &rank.cpus).into_iter().map(seat).collect()
}

fn count(text: &str) -> Result<usize, &'static str> {
    let count = text.trim().parse::<u32>().ok().filter(|&count| count > 0);
    count.map(|count| count as usize).ok_or("expected a number above 0")
}

fn per_domain(
    text: &str,
) -> Result<(&'static str, DomainKind, usize, Option<usize>), &'static str> {
    const EXPECTED: &str =
        "expected N, S, M or C, the ranks in each, and perhaps their threads: S:2:4";
    let (letter, ranks, threads) = match text.split(':').collect::<Vec<_>>()[..] {
        [letter, ranks] => (letter, ranks, None),
        [letter, ranks, threads] => (letter, ranks, Some(count(threads)?)),
        _ => return Err(EXPECTED),
    };
    let domain = DOMAINS.iter().find(|(own, ..)| own.eq_ignore_ascii_case(letter.trim()));
    let &(_, flag, kind) = domain.ok_or(EXPECTED)?;
    Ok((flag, kind, count(ranks)?, threads))
}

fn layout(machine: &Machine, options: &Options) -> anyhow::Result<Eaves> {
    let ranks = options.parsed("np", count)?;
    let mpirun = Eaves::new(["mpirun"]).option("--ranks", ranks);
    if let Some(expressions) = options.value("pin") {
        options.refuse(&["nperdomain", "t"], "with -pin")?;
        return Ok(mpirun.args(expressions.split('_').flat_map(|it| ["-C", it])));
    }
    let per = options.parsed("nperdomain", per_domain)?;
    ensure!(ranks.is_some() || per.is_some(), "give the ranks with -np, -nperdomain or -pin");
    let threads = match (options.parsed("t", count)?, per.and_then(|(.., threads)| threads)) {
        (Some(one), Some(other)) if one != other => {
            bail!("-t and -nperdomain give different threads")
        }
        (one, other) => {
            one.or(other).or(std::env::var_os("OMP_NUM_THREADS").is_none().then_some(1))
        }
    };
    // LIKWID goes on to the cores' second threads when the first are used up.
    let is_local = !options.has("hostfile")
        && ALLOCATIONS.iter().chain(&HOST_FILES).all(|name| std::env::var_os(name).is_none());
    let crowd = per.map(|(_, kind, ranks, _)| (kind, ranks));
    let crowd = crowd.or(ranks.filter(|_| is_local).map(|ranks| (DomainKind::Machine, ranks)));
    let needs_smt = crowd.is_some_and(|(kind, ranks)| {
        let domains = machine.domains().into_iter().filter(|domain| domain.kind == kind);
        let cores = domains.map(|domain| machine.cores_in(&domain.cpus).len()).max();
        cores.is_some_and(|cores| cores < ranks * threads.unwrap_or(1))
    });
    Ok((mpirun.option("--threads", threads))
        .args(per.map(|(flag, _, ranks, _)| format!("{flag}={ranks}")))
        .args(needs_smt.then_some("--smt")))
}

fn launching(mpirun: Eaves, options: &Options) -> anyhow::Result<Eaves> {
    let launcher = options.parsed("mpi", |name| {
        let launcher = LAUNCHERS.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
        launcher.map(|(_, name)| *name).context("expected openmpi, intelmpi, mvapich2 or slurm")
    })?;
    options.parsed("omp", |name| {
        matches!(name, "gnu" | "intel").then_some(()).context("expected gnu or intel")
    })?;
    let of_scheduler = || HOST_FILES.iter().find_map(|name| std::env::var(name).ok());
    let each = |flag, name| options.values(name).into_iter().map(move |it| format!("{flag}={it}"));
    Ok((mpirun.option("--launcher", launcher))
        .option("--hostfile", options.value("hostfile").map(String::from).or_else(of_scheduler))
        .args(each("--env", "e"))
        .args(each("--launcher-options", "mpiopts")))
}
