//! `eaves mpirun`: places and counts every rank of a job that the user's launcher starts.

pub mod agent;
mod args;
mod dry_run;
mod orders;
mod partial;
mod results;

use anyhow::{Context, bail, ensure};
use eaves_launch::Program;
use eaves_mpi::hosts::{self, Host};
use eaves_mpi::launcher::{Invocation, Kind, Launcher, mpi_behind};
use eaves_mpi::layout::{self, HostMap};
use eaves_mpi::net::{Hub, Orders};
use eaves_mpi::rank::host_name;
use eaves_mpi::supervise::Job;
use eaves_mpi::{survey, variable};
use eaves_text::counted;
use eaves_topo::{Machine, Root};

use crate::output::{Stream, print_warnings};
use crate::same_file::{refuse_file_of, refuse_same_file};
pub use args::Args;
use dry_run::DryRun;
use orders::Template;
use results::Results;

const MOST_WRAPPER_WORDS: usize = 64;

/// Everything that is settled before a launcher is called.
struct Setup<'a> {
    args: &'a Args,
    hosts: Vec<Host>,
    launcher: Launcher,
    /// The program's MPI.
    library: Option<Kind>,
    hub: Hub,
    agent: [String; 2],
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    ensure!(
        eaves_run::rank::among_several().is_none(),
        "a launcher has started eaves as one of several ranks, and each would start a job\n  \
         fix: run `eaves mpirun` by itself, or have the launcher start `eaves stat` or `eaves pin`"
    );
    ensure!(
        !args.replay,
        "a rank can join its job only once, so there is no --replay\n  fix: for true times, run the job again with -m alone"
    );
    let (request, template) = (args.request()?, Template::new(&args)?);
    let output = args.output.open(if args.dry_run { Stream::Stdout } else { Stream::Stderr })?;
    let groups = args.groups.iter().map(|name| Some(name.into()));
    refuse_file_of(&args.command, output.path().map(Into::into))?;
    for input in groups.chain([args.machine.clone(), args.hostfile.clone()]) {
        refuse_same_file([input.filter(|it| it.exists()), output.path().map(Into::into)])?;
    }
    ensure!(
        !args.audit || !args.counts() || args.dry_run || output.is_json(),
        "only JSON holds both a job's counts and its audits\n  fix: add -o job.json, or leave the counting out"
    );
    let setup = Setup::new(&args)?;
    layout::check_allocation(&request, &setup.hosts)?;
    let laid_out = layout::lay_out(&request, &setup.hosts, &setup.maps()?)?;
    let invocation =
        setup.invocation(laid_out.iter().map(|host| (host.name.as_str(), host.seats.len())));
    if args.dry_run {
        return output
            .plain()?
            .write_or_drop(&DryRun::new(setup.launcher.kind, &invocation, &laid_out, &template))
            .map(|()| 0);
    }

    let mut results = Results::new(&output);
    let job = Job {
        hub: &setup.hub,
        invocation: &invocation,
        hosts: &laid_out,
        orders: &|host, seat| Orders {
            host_cpus: host.seats.iter().flat_map(|seat| seat.cpus.clone()).collect(),
            ..template.orders(seat)
        },
        needs_pmi: setup.launcher.may_lack_pmi(setup.library),
        grace: args.grace,
    };
    let mut closing = job.run(|rank, status, report| results.take(rank, status, report))?;
    // On a stream the result follows the programs' own output, which the launcher relays.
    if output.path().is_none() && !closing.is_urgent() {
        closing.wait_for_launcher()?;
    }
    let is_whole = results.write(closing.ended(), output)?;
    let status = closing.wait_for_launcher()?;
    Ok(if status == 0 && args.counts() && !is_whole { 125 } else { status })
}

impl<'a> Setup<'a> {
    fn new(args: &'a Args) -> anyhow::Result<Self> {
        let listed = args.hosts.as_deref().map(|list| hosts::parse("--hosts", list)).transpose()?;
        let named = listed.or(args.hostfile.as_deref().map(hosts::read).transpose()?);
        let hosts = hosts::choose(named, &variable)?;
        let is_local = hosts.iter().all(Host::is_local);
        // Other hosts may have a program that this one lacks.
        let library = match Program::find(&args.command) {
            Err(error) if is_local && !args.dry_run => return Err(error.into()),
            program => program.ok().as_ref().and_then(Kind::of_program),
        };
        // As in `env A=1 ./app`, or `numactl -l ./app`.
        let library = library.or_else(|| {
            let mut later = args.command.chunks(1).skip(1).take(MOST_WRAPPER_WORDS);
            later.find_map(|word| Kind::of_program(&Program::find(word).ok()?))
        });
        // What a script names may not be what it runs, so that never overrules the user's launcher.
        let may_look_deeper = args.launcher.is_none();
        let library = library.or_else(|| may_look_deeper.then(|| mpi_behind(&args.command))?);
        let in_slurm = variable("SLURM_JOB_NODELIST").is_some();
        let launcher = match &args.launcher {
            Some(word) => Launcher::chosen(word, library, !args.dry_run)?,
            None => Launcher::detect(library, in_slurm)?,
        };
        let is_a_guess = args.launcher.is_none() && library.is_none() && !args.dry_run;
        if let Some(rival) = is_a_guess.then(|| launcher.rival()).flatten() {
            print_warnings(&[format!(
                "eaves cannot see which MPI the program uses, and takes {}; if it is {}, each rank runs alone, so add --launcher",
                launcher.kind.name(),
                rival.name()
            )]);
        }
        let launcher =
            launcher.with_options(args::split("--launcher-options", &args.launcher_options)?)?;
        if launcher.kind == Kind::Slurm
            && !in_slurm
            && args.hosts.is_none()
            && args.hostfile.is_none()
        {
            bail!(
                "srun needs an allocation, and this shell is in none\n  fix: run eaves under salloc or sbatch"
            );
        }
        let own = || {
            std::env::current_exe()
                .context("cannot find eaves's own file")
                .map(|path| path.display().to_string())
        };
        let agent = [args.remote_eaves.clone().map_or_else(own, Ok)?, agent::NAME.into()];
        Ok(Self {
            args,
            hosts,
            launcher,
            library,
            hub: Hub { is_local, address: args.address.clone(), patience: args.start_timeout },
            agent,
        })
    }

    fn invocation<'h>(&self, hosts: impl Iterator<Item = (&'h str, usize)>) -> Invocation {
        self.launcher.invocation(
            &Vec::from_iter(hosts),
            &self.agent,
            self.args.oversubscribe,
            &variable,
        )
    }

    fn maps(&self) -> anyhow::Result<Vec<HostMap>> {
        let (roots, expressions) = (&self.args.root, self.args.expressions());
        let map = |root: &Root| {
            anyhow::Ok(HostMap::new(host_name(), &Machine::read(root)?, &expressions)?)
        };
        if !roots.is_empty() {
            ensure!(
                roots.len() == 1 || roots.len() == self.hosts.len(),
                "there are {} topologies for {}\n  fix: give one --root for all, or one for each",
                roots.len(),
                counted(self.hosts.len(), "host")
            );
            let saved = roots.iter().map(|path| {
                map(&Root::open(path)?).with_context(|| format!("on {}", path.display()))
            });
            return Ok(saved
                .collect::<anyhow::Result<Vec<_>>>()?
                .into_iter()
                .cycle()
                .take(self.hosts.len())
                .collect());
        }
        // A launcher's processes here inherit eaves's CPUs, unless Slurm starts them.
        if matches!(&self.hosts[..], [host] if host.is_local() && host.allocated_cpus.is_none())
            && self.launcher.kind != Kind::Slurm
        {
            return Ok(vec![map(&Root::live())?]);
        }
        let one_each = self.invocation(self.hosts.iter().map(|host| (host.name.as_str(), 1)));
        Ok(survey::survey(&self.hub, &one_each, &self.hosts, &expressions)?)
    }
}
