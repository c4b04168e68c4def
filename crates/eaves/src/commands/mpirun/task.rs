//! Turns the counting options of `eaves mpirun` into the task that each rank gets.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{anyhow, bail, ensure};
use clap::{Args as _, FromArgMatches};
use eaves_options::group_names;
use eaves_run::mpirun::{ReportTask, Task, split_words};
use eaves_run::report::{Excerpt, Method};

use super::args::Args;
use crate::commands::stat;
use crate::output::Stream;

/// The options of `eaves stat` that make no sense for one rank of a job.
const NOT_FOR_A_RANK: [&str; 7] =
    ["--replay", "--separate", "--interval", "-t", "--output", "-o", "--pid"];

pub struct RankTask {
    pub task: Task,
    /// The options of the equivalent `eaves stat` or `eaves pin`, as a dry run shows them.
    pub options: Vec<String>,
}

impl RankTask {
    /// Parses the options once, so that a mistake is reported once and not by every rank.
    pub fn new(args: &Args) -> anyhow::Result<Self> {
        let plain = plain_options(args)?;
        let groups = args.groups.iter().map(|group| OsString::from(format!("--group={group}")));
        let machine = args.machine.iter().map(|path| {
            let mut word = OsString::from("--machine=");
            word.push(path);
            word
        });
        // The placeholder for the layout's CPUs makes a second -C a conflict.
        let words = (["-C", "0"].into_iter().map(OsString::from).chain(groups).chain(machine))
            .chain(plain.iter().map(OsString::from))
            .chain(["--".into()])
            .chain(args.command.iter().cloned());
        let parsed = parse_stat(words)?;
        ensure!(
            parsed.command == args.command,
            Task::refusal(&parsed.command[0].to_string_lossy())
        );
        ensure!(parsed.output.path(Stream::Stdout)?.is_none(), Task::refusal("-o"));
        let request = parsed.counting.request(parsed.command)?;

        let mut options = Vec::new();
        for group in request.groups.iter().take(group_names(&args.groups).count()) {
            let name = group.path.as_deref().map_or_else(|| group.name.clone(), file_name);
            options.extend(["-g".into(), name]);
        }
        if let Some(path) = &args.machine {
            eaves_machine::MachineFile::load(path)?;
            let name = if path.exists() { file_name(path) } else { path.display().to_string() };
            options.extend(["--machine".into(), name]);
        }
        options.extend(plain);
        let task = match args.counts() {
            true if args.report => {
                let excerpt = Excerpt {
                    delay: args.delay.unwrap_or_default(),
                    duration: args.duration,
                    region: None,
                };
                let method = Method::OneRun { excerpt, times_only: args.times_only };
                let (command, placement, machine) =
                    (request.command, request.placement, request.machine);
                Task::Report(Box::new(ReportTask { command, placement, method, machine }))
            }
            true => Task::Stat(Box::new(request)),
            false => Task::Pin { command: request.command, placement: request.placement },
        };
        Ok(Self { task, options })
    }
}

/// The options that name no file of `eaves mpirun`'s, followed by those of `--stat-options`.
fn plain_options(args: &Args) -> anyhow::Result<Vec<String>> {
    let mut words: Vec<String> = Vec::new();
    words.extend(args.events.iter().flat_map(|event| ["-e".into(), event.clone()]));
    for (option, value) in [("--source", &args.source), ("--memory", &args.memory)] {
        words.extend(value.iter().flat_map(|value| [option.into(), value.clone()]));
    }
    words.extend(args.markers.then(|| "-m".into()));
    words.extend(args.audit.then(|| "--audit".into()));
    for word in split_words("--stat-options", &args.stat_options)? {
        if NOT_FOR_A_RANK.iter().any(|option| word.starts_with(option)) {
            bail!(Task::refusal(&word));
        }
        words.push(word);
    }
    words.extend(args.counts().then(|| "--json".into()));
    Ok(words)
}

/// An error is only the first paragraph of clap's, whose usage line would show the wrong command.
fn parse_stat(words: impl Iterator<Item = OsString>) -> anyhow::Result<stat::Args> {
    let command = stat::Args::augment_args(clap::Command::new("eaves stat").no_binary_name(true));
    let parsed = command.try_get_matches_from(words);
    parsed.and_then(|matches| stat::Args::from_arg_matches(&matches)).map_err(|error| {
        let message = error.to_string();
        let paragraph = message.trim_start_matches("error: ").split("\n\n").next();
        anyhow!("{}", paragraph.unwrap_or_default())
    })
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
