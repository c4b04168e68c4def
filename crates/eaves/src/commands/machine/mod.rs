//! `eaves machine`, and this host's machine file for other commands.

mod cache;
mod report;

use std::io::Write;
use std::path::PathBuf;

use eaves_bench::{Host, characterise};
use eaves_machine::MachineFile;

use crate::UsageError;
use crate::output::{OutputArgs, Report, Stream, print_warnings};
use crate::render::{Look, progress_bar};
use report::Description;

#[derive(clap::Args)]
#[command(after_help = "-o FILE writes the machine file, unless JSON or CSV is asked for.

Examples:
  eaves machine
  eaves machine -o node.toml
  eaves machine --show node.toml")]
pub struct Args {
    /// Measure nothing: show this host's cached machine file, or FILE
    #[arg(long, value_name = "FILE")]
    show: Option<Option<PathBuf>>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let output = args.output.open(Stream::Stdout)?;
    let (machine, path) = match args.show {
        Some(Some(path)) => {
            (MachineFile::load(&path).map_err(|error| UsageError(error.to_string()))?, Some(path))
        }
        Some(None) => match cache::read(&Host::here()?)? {
            Some((machine, path)) => (machine, Some(path)),
            None => anyhow::bail!("these CPUs have not been measured yet\n  fix: eaves machine"),
        },
        None => measure(&Host::here()?)?,
    };
    if output.is_csv() {
        print_warnings(&machine.notes);
    }
    let is_seen = output.is_seen();
    let description = Description { machine, path, as_file: args.output.is_given() };
    output.write(&description)?;
    if !is_seen {
        let summary = Description { as_file: false, ..description }.text(&Look::default());
        let _ = std::io::stdout().write_all(summary.as_bytes());
    }
    Ok(0)
}

/// Also gives where it is cached.
fn measure(host: &Host) -> anyhow::Result<(MachineFile, Option<PathBuf>)> {
    const STEPS: usize = 1000;
    let bar = progress_bar("", STEPS);
    let machine = characterise::measure(host, &|stage, done| {
        bar.set_message(stage.to_owned());
        bar.set_position((done * STEPS as f64) as u64);
    })?;
    drop(bar);
    // Rounded as in the file, so that this run and later ones work with the same figures.
    let machine = MachineFile::parse("the measured machine", &machine.to_toml())?;
    let kept = cache::write(host, &machine).inspect_err(|error| {
        print_warnings(&[format!("the machine file is not cached: {error:#}")])
    });
    Ok((machine, kept.ok()))
}

/// The cached machine file of the allowed CPUs. If there is none, says so and measures it.
pub fn for_this_host() -> anyhow::Result<MachineFile> {
    let host = Host::here()?;
    if let Some((machine, _)) = cache::read(&host)? {
        return Ok(machine);
    }
    let _ = writeln!(
        std::io::stderr(),
        "eaves: measuring this machine, which is done once and takes up to a minute"
    );
    Ok(measure(&host)?.0)
}
