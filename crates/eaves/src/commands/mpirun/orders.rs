//! The `eaves stat` or `eaves pin` that each rank runs, with the files and variables that it needs.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use clap::Parser;
use eaves_count::Library;
use eaves_mpi::layout::Seat;
use eaves_mpi::net::{Orders, Word};

use super::args::{Args, openmp_threads, split};
use crate::arguments::group_names;
use crate::output::print_warnings;
use eaves_run::rank::list;

/// Open MPI passes hardly any variable to other hosts, where these would then mean something else.
const PASSED_ON: [&str; 4] = ["OMP_", "GOMP_", "KMP_", "SLURM_CPUS_PER_TASK"];
/// Those of `stat` that make no sense for one rank of `eaves mpirun`.
const NOT_FOR_A_RANK: [&str; 7] =
    ["--replay", "--separate", "--interval", "-t", "--output", "-o", "--pid"];

/// What all ranks' orders have in common.
pub struct Template(Orders);

fn plain(word: impl Into<String>) -> Word {
    Word::Plain(word.into())
}

impl Template {
    /// Mistakes show here, and not once on every rank.
    pub fn new(args: &Args) -> anyhow::Result<Self> {
        let mut options = vec![plain(if args.counts() { "stat" } else { "pin" })];
        let library = Library::new(&Library::directories());
        for name in group_names(&args.groups) {
            let group = library.load(name)?;
            options
                .extend([plain("-g"), group.path.as_deref().map_or(Ok(plain(group.name)), file)?]);
        }
        if let Some(path) = &args.machine {
            eaves_machine::MachineFile::load(path)?;
            let word = if path.exists() { file(path)? } else { plain(path.to_string_lossy()) };
            options.extend([plain("--machine"), word]);
        }
        options.extend(args.events.iter().flat_map(|event| [plain("-e"), plain(event)]));
        for (option, value) in [("--source", &args.source), ("--memory", &args.memory)] {
            options.extend(value.iter().flat_map(|value| [plain(option), plain(value)]));
        }
        options.extend(
            [("-m", args.markers), ("--audit", args.audit)]
                .iter()
                .filter(|flag| flag.1)
                .map(|flag| plain(flag.0)),
        );
        for word in split("--stat-options", &args.stat_options)? {
            if NOT_FOR_A_RANK.iter().any(|option| word.starts_with(option)) {
                bail!(
                    "a rank of `eaves mpirun` cannot take {word}\n  fix: leave it out, or have the launcher start `eaves stat`"
                );
            }
            options.push(plain(word));
        }
        if args.counts() {
            options.extend([plain("--json"), Word::Report]);
        }
        let template = Self(Orders {
            options,
            command: args.command.clone(),
            variables: variables(args)?,
            reads_sockets: Vec::new(),
            host_cpus: Vec::new(),
        });
        crate::Cli::try_parse_from(template.words(&Seat { cpus: vec![0], ..Seat::default() }))
            .map_err(|error| {
                let message = error.to_string();
                anyhow::anyhow!(
                    "{}",
                    message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default()
                )
            })?;
        Ok(template)
    }

    pub fn orders(&self, seat: &Seat) -> Orders {
        let mut orders = Orders { reads_sockets: seat.reads_sockets.clone(), ..self.0.clone() };
        let mut placement = vec![plain("-C"), plain(list(&seat.cpus))];
        if !seat.helpers.is_empty() {
            placement.extend([plain("--helpers"), plain(list(&seat.helpers))]);
        }
        orders.options.splice(1..1, placement);
        orders
    }

    /// The rank's command as a user would type it.
    pub fn words(&self, seat: &Seat) -> Vec<OsString> {
        let Orders { options, command, .. } = self.orders(seat);
        let options = options.into_iter().filter_map(|word| match word {
            Word::Plain(name) | Word::File { name, .. } => Some(name.into()),
            Word::Report => None,
        });
        ["eaves".into()].into_iter().chain(options).chain(["--".into()]).chain(command).collect()
    }
}

fn file(path: &Path) -> anyhow::Result<Word> {
    let text = eaves_text::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Word::File {
        name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        text,
    })
}

fn variables(args: &Args) -> anyhow::Result<Vec<(OsString, Option<OsString>)>> {
    let is_passed_on = |name: &OsString| {
        PASSED_ON.iter().any(|start| name.as_bytes().starts_with(start.as_bytes()))
    };
    let mut variables: Vec<_> = std::env::vars_os()
        .filter(|(name, _)| is_passed_on(name))
        .map(|(name, value)| (name, Some(value)))
        .collect();
    if let Some(threads) = args.threads.filter(|&threads| openmp_threads() != Some(threads)) {
        variables.push(("OMP_NUM_THREADS".into(), None));
        let conflict = |value| {
            format!("OMP_NUM_THREADS={value} conflicts with --threads {threads} and is ignored")
        };
        print_warnings(eaves_mpi::variable("OMP_NUM_THREADS").map(conflict).as_slice());
    }
    for word in &args.variables {
        let mut parts = word
            .as_bytes()
            .splitn(2, |&byte| byte == b'=')
            .map(|part| OsStr::from_bytes(part).to_owned());
        let name = parts.next().unwrap_or_default();
        ensure!(!name.is_empty(), "-x {} names no variable", word.display());
        let value = parts.next().or_else(|| std::env::var_os(&name));
        ensure!(
            value.is_some(),
            "-x {0}: that variable is not set here\n  fix: write -x {0}=VALUE",
            name.display()
        );
        let conflicts =
            |threads: &u32| name == "OMP_NUM_THREADS" && value != Some(threads.to_string().into());
        let conflict = |threads| {
            format!("-x {} overrides --threads {threads}, but not its CPUs", word.display())
        };
        print_warnings(args.threads.filter(conflicts).map(conflict).as_slice());
        variables.push((name, value));
    }
    Ok(variables)
}
