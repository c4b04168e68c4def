//! `eaves machine`.

mod cache;
mod current;
mod report;

use std::path::PathBuf;

use eaves_bench::Host;
use eaves_bench::characterise::{self, busy_note};
use eaves_machine::MachineFile;

use crate::output::{OutputArgs, Report, Stream, hold_signals, print_warnings};
use crate::render::{Look, progress_bar};
use crate::same_file::refuse_same_file;
pub use current::{after_rises, for_this_host};
use report::Description;

#[derive(clap::Args)]
#[command(after_help = "-o FILE writes the machine file, unless JSON or CSV is asked for.

Examples:
  eaves machine
  eaves machine -o node.toml
  eaves machine --show node.toml")]
pub struct Args {
    /// Measure nothing: show this host's cached machine file, another, or a bundled machine
    #[arg(long, value_name = "FILE|NAME")]
    show: Option<Option<PathBuf>>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    refuse_same_file([args.show.clone().flatten(), args.output.path(Stream::Stdout)?])?;
    let output = args.output.open(Stream::Stdout)?;
    let mut _held = None;
    let (machine, path) = match args.show {
        Some(Some(path)) => (MachineFile::load(&path)?, Some(path)),
        Some(None) => match cache::read(&Host::here()?)? {
            Some((machine, path)) => (machine, Some(path)),
            None => anyhow::bail!("these CPUs have not been measured yet\n  fix: eaves machine"),
        },
        None => {
            let host = Host::here()?;
            let machine = measure(&host)?;
            _held = Some(hold_signals());
            let path = keep(&host, &machine);
            (machine, path)
        }
    };
    if output.is_csv() {
        print_warnings(&machine.notes);
    }
    let is_seen = output.is_seen();
    let description = Description { machine, path, as_file: args.output.is_given() };
    output.write(&description)?;
    if !is_seen {
        let summary = Description { as_file: false, ..description }.text(&Look::default());
        eaves_output::print(&summary)?;
    }
    Ok(0)
}

fn with_progress<T>(work: impl FnOnce(&dyn Fn(&str, f64)) -> T) -> T {
    const STEPS: usize = 1000;
    let bar = progress_bar("", STEPS);
    work(&|stage, done| {
        bar.set_message(stage.to_owned());
        bar.set_position((done * STEPS as f64) as u64);
    })
}

/// As in the file, so that this run and later ones work with the same figures.
fn rounded(machine: &MachineFile) -> anyhow::Result<MachineFile> {
    Ok(MachineFile::parse("the measured machine", &machine.to_toml())?)
}

fn measure(host: &Host) -> anyhow::Result<MachineFile> {
    rounded(&with_progress(|progress| characterise::measure(host, progress))?)
}

/// Gives where it is cached.
fn keep(host: &Host, machine: &MachineFile) -> Option<PathBuf> {
    let is_better =
        |(old, _): (MachineFile, _)| busy_note(&old).is_none() && busy_note(machine).is_some();
    let kept = match cache::read(host).ok().flatten().is_some_and(is_better) {
        true => Err(anyhow::anyhow!(
            "the machine was busy, and the cached file is from a time when it was not"
        )),
        false => cache::write(host, machine),
    };
    let kept = kept.inspect_err(|error| {
        print_warnings(&[format!("the machine file is not cached: {error:#}")])
    });
    kept.ok()
}
