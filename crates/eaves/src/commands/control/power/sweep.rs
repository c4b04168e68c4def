//! `eaves power --sweep`: its arguments, and the files that it writes.

use std::ffi::OsString;
use std::path::PathBuf;

use eaves_control::freq::Speed;
use eaves_energy::Source;
use eaves_machine::MachineFile;
use eaves_result::Problem;
use eaves_run::control::sweep::{Outcome, Request, Sweep};
use eaves_topo::{IdSet, Machine, Root};

use super::super::selection::chosen_cpus;
use super::super::text;
use super::sweep_report::charts;
use crate::output::{Destination, Output, hold_signals, print_warning, print_warnings};
use crate::render::chart;
use crate::same_file::refuse_same_file;

#[derive(clap::Args)]
#[command(next_help_heading = "Sweep")]
pub struct SweepArgs {
    /// Run the program at several clocks and core counts. It gets its thread count from OMP_NUM_THREADS,
    /// EAVES_THREADS, or {threads} in its arguments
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
    /// Write this host's machine file to FILE, with the fitted power model; an existing FILE is updated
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
}

pub fn run(
    args: SweepArgs,
    command: Vec<OsString>,
    source: Option<Source>,
    output: Output,
) -> anyhow::Result<u8> {
    let root = Root::live();
    let cpus = chosen_cpus(&Machine::read(&root)?, args.cpus.as_deref())?;
    let request = Request {
        command,
        source,
        clocks: args.clocks,
        core_counts: args.cores,
        cpus,
        repeat: args.repeat.into(),
    };
    let sweep = Sweep::prepare(&request, &root, &text::announce_run)?;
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

    let Outcome { report, clock_failure, status } = sweep.run(&print_warning)?;
    if report.points.is_empty() {
        print_warnings(
            &[report.warnings, text::unavailable_warnings(&report.unavailable)].concat(),
        );
        return match clock_failure {
            _ if status != 0 => Ok(status),
            Some(problem) => Err(problem.into()),
            None => Err(anyhow::anyhow!("no point could be measured")),
        };
    }
    if output.is_csv() || !output.is_seen() {
        print_warnings(&report.warnings);
    }
    let _held = hold_signals();
    let reported = text::write(output, &report, &report.unavailable);
    let drawn = svg.map(|file| file.write(chart::svg(&charts(&report)).as_bytes())).transpose();
    // If the clocks did not stay set, the fit must not reach a machine file.
    clock_failure.map_or(Ok(()), Err)?;
    if let Some((destination, file)) = machine_file {
        let fit = report.fit.ok_or(Problem::new(
            "the machine file was not written, as there is no fit",
            "sweep more clocks and core counts",
        ))?;
        destination.write(MachineFile { power: Some(fit.power), ..file }.to_toml().as_bytes())?;
    }
    drawn?;
    reported.map(|()| status)
}
