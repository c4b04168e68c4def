//! `eaves machine`, and the terminal output of other commands that need this host's machine file.

mod report;

use std::path::PathBuf;
use std::time::Duration;

use eaves_bench::Host;
use eaves_machine::MachineFile;
use eaves_run::machine::{self, Callbacks, Extent, Probing};
use report::Description;

use super::bench::progress::{LazyBar, with_progress};
use crate::output::{
    OutputArgs, Report, Stream, hold_signals, print_error, print_warning, print_warnings,
};
use crate::render::TextStyle;
use crate::same_file::refuse_same_file;

#[derive(clap::Args)]
#[command(after_help = "-o FILE writes the machine file, unless JSON or CSV is asked for.

Examples:
  eaves machine
  eaves machine -o node.toml
  eaves machine --show node.toml")]
pub struct Args {
    /// Do not measure: show this host's cached machine file, another file, or a bundled machine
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
        Some(None) => {
            let cached = machine::cached(&Host::here()?)?;
            (cached.machine, Some(cached.path))
        }
        None => {
            let host = Host::here()?;
            let measured =
                with_progress(|progress| machine::measure(&host, Extent::Everything, progress))?;
            _held = Some(hold_signals());
            let path = machine::store(&host, Extent::Everything, &measured, &print_warning);
            (measured, path)
        }
    };
    if output.is_csv() {
        print_warnings(&machine.notes);
    }
    let is_seen = output.is_seen();
    let description = Description { machine, path, as_file: args.output.is_given() };
    output.write(&description)?;
    if !is_seen {
        let summary = Description { as_file: false, ..description }.text(&TextStyle::default());
        eaves_output::print(&summary)?;
    }
    Ok(0)
}

/// This host's machine file. Its ceilings for up to `cores` cores are probed, unless a probe has
/// confirmed them within `trusted_for`.
pub fn for_this_host(cores: u32, trusted_for: Duration) -> anyhow::Result<MachineFile> {
    let probing = match trusted_for {
        Duration::ZERO => Probing::Always,
        time => Probing::UnlessCheckedWithin(time),
    };
    on_terminal(|callbacks| machine::for_this_host(Extent::Everything, cores, probing, callbacks))
}

/// A machine file with this host's current roofs for up to `cores` cores. It may lack everything else.
pub fn roofs_of_this_host(cores: u32) -> anyhow::Result<MachineFile> {
    let needed = Extent::Roofs { cores };
    on_terminal(|callbacks| machine::for_this_host(needed, cores, Probing::Always, callbacks))
}

/// Calls [`machine::after_rises`] with its progress on the terminal.
pub fn after_rises(cores: u32) -> anyhow::Result<Option<MachineFile>> {
    on_terminal(|callbacks| machine::after_rises(cores, callbacks))
}

/// Runs `work` with callbacks that write to standard error.
pub fn on_terminal<T>(work: impl FnOnce(Callbacks) -> T) -> T {
    let bar = LazyBar::default();
    work(Callbacks {
        progress: &|stage, fraction_done| bar.show(stage, fraction_done),
        note: &|note| {
            bar.clear();
            print_error(&format!("eaves: {note}\n"));
        },
        warn: &|warning| {
            bar.clear();
            print_warning(warning);
        },
    })
}
