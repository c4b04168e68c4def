//! `eaves power --sweep`: a command over clocks and core counts.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use eaves_control::energy::sweep::{Point, fit};
use eaves_control::energy::{Domain, Energy, Meter};
use eaves_control::freq::{Clocks, Speed, Wish};
use eaves_control::{Gaps, Link, Privileged, Request};
use eaves_machine::MachineFile;
use eaves_result::Problem;
use eaves_text::counted;
use eaves_topo::{IdSet, Machine, Root};

use super::super::change::undo;
use super::super::place::{chosen_cpus, sockets_of};
use super::super::runs::{Observer, Runs};
use super::super::words::{self, gigahertz};
use super::sweep_report::Sweep;
use crate::UsageError;
use crate::output::{Destination, Output, hold_signals, print_warnings};
use crate::render::{chart, lossy};
use crate::same_file::refuse_same_file;

const USUAL_CLOCKS: usize = 5;
/// The counters move about every millisecond, and the clock takes longer than that to follow.
const SHORTEST_SECONDS: f64 = 0.2;

#[derive(clap::Args)]
#[command(next_help_heading = "Sweep")]
pub struct SweepArgs {
    /// Run the program at several clocks and core counts. It is told its threads as in `eaves smt compare`
    #[arg(long, requires = "command")]
    sweep: bool,
    /// The clocks, such as 1.2GHz,2GHz,base [default: five from the lowest to base]
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "sweep")]
    clocks: Vec<Speed>,
    /// The core counts, such as 1,2,4-8 [default: powers of two, and all]
    #[arg(long, value_name = "LIST", requires = "sweep")]
    cores: Option<IdSet>,
    /// Take the cores from these CPUs, of one socket [default: the first socket]
    #[arg(short = 'C', long, value_name = "EXPR", requires = "sweep")]
    cpus: Option<String>,
    /// Run each point this often, and keep the run with the median energy
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000), requires = "sweep")]
    repeat: u16,
    /// Draw energy against performance into FILE
    #[arg(long, value_name = "FILE", requires = "sweep")]
    svg: Option<PathBuf>,
    /// Write this host's machine file to FILE, with the fitted parameters; an existing FILE is updated
    #[arg(long, value_name = "FILE", requires = "sweep")]
    machine: Option<PathBuf>,
}

impl SweepArgs {
    pub fn is_wanted(&self) -> bool {
        self.sweep
    }

    /// Refuses outputs that would overwrite each other.
    pub fn check_files(&self, report: Option<PathBuf>) -> anyhow::Result<()> {
        Ok(refuse_same_file([self.svg.clone(), self.machine.clone(), report])?)
    }

    /// The socket, one CPU of each of its cores, and the counts.
    fn cores(&self, machine: &Machine) -> anyhow::Result<(u32, Vec<u32>, IdSet)> {
        let allowed = &machine.limits.allowed;
        let first_socket =
            || machine.group_by(|cpu| cpu.socket.filter(|_| cpu.allowed)).into_values().next();
        let cpus = chosen_cpus(machine, self.cpus.as_deref())?
            .or_else(first_socket)
            .unwrap_or(allowed.clone());
        let sockets = sockets_of(machine, &cpus);
        if sockets.len() > 1 {
            return Err(UsageError(
                "a sweep measures one socket, and -C spans several\n  fix: -C S0".into(),
            )
            .into());
        }
        let cores: Vec<u32> = machine.cores_in(&cpus).iter().map(|core| core[0]).collect();
        let all = cores.len() as u32;
        let counts = self
            .cores
            .clone()
            .unwrap_or((0..=all.ilog2()).map(|power| 1 << power).chain([all]).collect());
        if counts.is_empty() || counts.iter().any(|count| !(1..=all).contains(&count)) {
            return Err(UsageError(format!("--cores takes counts from 1 to {all} here")).into());
        }
        Ok((sockets.first().unwrap_or(0), cores, counts))
    }
}

struct Metered<'a> {
    meter: Meter<'a>,
    energy: Option<Energy>,
}

impl Observer for Metered<'_> {
    fn begin(&mut self, _: &[u32]) {
        self.meter.lap(Instant::now());
    }

    fn poll(&mut self) -> Option<Duration> {
        self.meter.poll(Instant::now())
    }

    fn end(&mut self) {
        self.energy = Some(self.meter.lap(Instant::now()));
    }
}

/// Both limits of all the socket's CPUs, as some processors run all cores at the fastest one's clock.
fn fixed_at(speed: Speed, machine: &Machine, socket: u32) -> Wish {
    let cpus =
        machine.group_by(|cpu| cpu.socket).remove(&socket).unwrap_or(machine.limits.online.clone());
    Wish {
        cpus: Some((cpus, [socket].into_iter().collect())),
        core: [Some(speed); 2],
        ..Wish::default()
    }
}

pub fn run(
    args: &SweepArgs,
    command: &[OsString],
    root: &Root,
    meter: Meter<'_>,
    output: Output,
) -> anyhow::Result<u8> {
    let (machine, clocks, mut runs) =
        (Machine::read(root)?, Clocks::read(root), Runs::new(command)?);
    let (socket, cores, counts) = args.cores(&machine)?;
    let svg = args.svg.as_deref().map(Destination::file).transpose()?;
    let machine_file = args.machine.as_deref().map(|path| {
        let destination = Destination::file(path)?;
        let file = if path.exists() {
            MachineFile::load(path)?
        } else {
            crate::commands::machine::for_this_host(1, std::time::Duration::ZERO)?
        };
        anyhow::Ok((destination, file))
    });
    let machine_file = machine_file.transpose()?;

    let (mut link, mut unavailable) = (Privileged::default(), Gaps::default());
    let policy_of =
        |clocks: Clocks| clocks.policies.into_iter().find(|policy| policy.cpus.contains(cores[0]));
    let mut speeds = args.clocks.clone();
    if speeds.is_empty() {
        // Without a driver or the rights, the cores alone are still worth a sweep.
        let ladder = fixed_at(Speed::Min, &machine, socket)
            .settings(&clocks)
            .and_then(|_| link.order(&Request::Undo));
        let policy = unavailable
            .note("the sweep over clocks", ladder)
            .and_then(|_| policy_of(clocks.clone()));
        speeds = policy
            .iter()
            .flat_map(|policy| policy.ladder(clocks.turbo, USUAL_CLOCKS))
            .map(Speed::Hertz)
            .collect();
    }
    let wishes: Vec<Wish> = speeds.iter().map(|&speed| fixed_at(speed, &machine, socket)).collect();
    wishes.iter().try_for_each(|wish| wish.settings(&clocks).map(drop))?;
    let wishes: Vec<Option<&Wish>> =
        if wishes.is_empty() { vec![None] } else { wishes.iter().map(Some).collect() };

    let mut metered = Metered { meter, energy: None };
    let mut measured: Vec<Vec<Point>> = vec![Vec::new(); wishes.len() * counts.len()];
    let total = measured.len() * usize::from(args.repeat);
    let mut failure = None;
    'sweep: for round in 0..usize::from(args.repeat) {
        for (step, wish) in wishes.iter().enumerate() {
            match wish.map(|wish| wish.fulfil(root, &mut link)).transpose() {
                Ok(warnings) => runs.warnings.extend(warnings.into_iter().flatten()),
                Err(refusal) => {
                    failure = Some(refusal);
                    break 'sweep;
                }
            }
            let hertz =
                wish.and_then(|_| policy_of(Clocks::read(root))).map(|policy| policy.max_hertz);
            // The first run fills the page cache for the others.
            if round + step == 0
                && runs
                    .run(
                        "a run to warm up",
                        &[&cores[..counts.iter().max().unwrap_or(1) as usize]],
                        &mut metered,
                    )?
                    .is_none()
            {
                break 'sweep;
            }
            for (place, count) in
                (step * counts.len()..).zip(counts.iter().map(|count| count as usize))
            {
                let number = round * measured.len() + place + 1;
                let label = format!(
                    "run {number} of {total} ({}, {})",
                    counted(count, "core"),
                    hertz.map_or("any clock".into(), |_| gigahertz(hertz))
                );
                let (Some(_), Some(energy)) =
                    (runs.run(&label, &[&cores[..count]], &mut metered)?, metered.energy.take())
                else {
                    break 'sweep;
                };
                match point(&energy, socket, hertz, count) {
                    Ok(point) => measured[place].push(point),
                    Err(why) => unavailable.add(&label, why),
                }
            }
        }
    }
    let undone = if wishes[0].is_some() { undo(link) } else { Ok(()) };
    let failure = failure.or(undone.err());

    let points = medians(measured);
    if points.is_empty() {
        print_warnings(&[runs.warnings, words::gaps_as_warnings(&unavailable)].concat());
        return runs.stop.filter(|&status| status != 0).ok_or_else(|| {
            failure.map_or(anyhow::anyhow!("no point could be measured"), Into::into)
        });
    }
    if points.iter().any(|point| point.seconds < SHORTEST_SECONDS) {
        runs.warnings.push(format!(
            "runs of under {SHORTEST_SECONDS} s give rough energies; give the program more work"
        ));
    }
    let base = policy_of(clocks.clone()).and_then(|policy| policy.base_hertz);
    let pinned_uncore = clocks.uncores.iter().find(|uncore| {
        uncore.package.is_some_and(|(id, _)| id == socket) && uncore.min_hertz == uncore.max_hertz
    });
    // Above base the processor may run slower than it is set to.
    let steady: Vec<Point> =
        points.iter().filter(|point| base.is_none() || point.hertz <= base).cloned().collect();
    let fitted = unavailable
        .note("the power model", fit(&steady, pinned_uncore.map(|uncore| uncore.max_hertz)));
    let sweep = Sweep::new(lossy(command), socket, points, fitted, unavailable, runs.warnings);

    if output.is_csv() || !output.is_seen() {
        print_warnings(&sweep.warnings);
    }
    let _held = hold_signals();
    let reported = words::write(output, &sweep, &sweep.unavailable);
    let drawn = svg.map(|file| file.write(chart::svg(&sweep.charts()).as_bytes())).transpose();
    // Points from after a change ended early are not at their clocks.
    failure.map_or(Ok(()), Err)?;
    if let Some((destination, file)) = machine_file {
        let fit = sweep.fit.ok_or(Problem::new(
            "the machine file was not written, as there is no fit",
            "sweep more clocks and core counts",
        ))?;
        destination.write(MachineFile { power: Some(fit.power), ..file }.to_toml().as_bytes())?;
    }
    drawn?;
    reported.map(|()| runs.stop.unwrap_or(0))
}

fn point(energy: &Energy, socket: u32, hertz: Option<u64>, cores: usize) -> Result<Point, Problem> {
    let [package, dram_joules] =
        [Domain::Package, Domain::Dram].map(|kind| energy.joules(kind, |id| id == socket));
    let unread =
        Problem::new(format!("socket {socket} has no energy counter"), "choose another with -C");
    let package_joules = package
        .ok_or(energy.unavailable.why(&format!("package {socket}")).cloned().unwrap_or(unread))?;
    Ok(Point { hertz, cores, seconds: energy.seconds, package_joules, dram_joules })
}

/// Memory's energy counts in all points or in none.
fn medians(measured: Vec<Vec<Point>>) -> Vec<Point> {
    let has_dram = measured.iter().flatten().all(|point| point.dram_joules.is_some());
    let median = |mut runs: Vec<Point>| {
        runs.iter_mut().for_each(|run| run.dram_joules = run.dram_joules.filter(|_| has_dram));
        runs.sort_by(|a, b| a.joules().total_cmp(&b.joules()));
        runs.get(runs.len().saturating_sub(1) / 2).cloned()
    };
    measured.into_iter().filter_map(median).collect()
}
