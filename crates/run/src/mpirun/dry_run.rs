//! Describes a planned job: the launcher's command, and the CPUs and equivalent command of each rank.

use std::path::PathBuf;

use eaves_mpi::launcher::Kind;
use eaves_mpi::layout::RankPlacement;
use schemars::JsonSchema;
use serde::Serialize;

use super::plan::{Plan, Purpose, plan_for};
use super::request::{Request, Task};
use crate::Warn;
use crate::rank::list;

/// How a job would be started, and where its ranks would run.
#[derive(Debug, Serialize, JsonSchema)]
pub struct DryRun {
    pub launcher: Kind,
    /// The launcher's command, after `env` if eaves changes the launcher's environment.
    pub launcher_command: Vec<String>,
    /// The text of the host file that the launcher would get in place of the word `HOSTFILE`.
    pub host_file: Option<String>,
    /// The ranks in order. Those of one host are consecutive.
    pub ranks: Vec<PlannedRank>,
}

/// One rank of a planned job.
#[derive(Debug, Serialize, JsonSchema)]
pub struct PlannedRank {
    pub rank: usize,
    pub host: String,
    #[serde(flatten)]
    pub placement: RankPlacement,
    /// The `eaves stat` or `eaves pin` command that is equivalent to what the rank does.
    pub command: Vec<String>,
}

/// Plans a job whose program and launcher need not exist, and describes it as [`Plan::describe`]
/// does. `topologies` are saved topologies that stand for the hosts: none, one for all, or one each.
pub fn dry_run(
    request: Request,
    topologies: &[PathBuf],
    options: &[String],
    warn: Warn,
) -> anyhow::Result<DryRun> {
    Ok(plan_for(request, Purpose::DryRun { topologies }, warn)?.describe(options))
}

impl Plan {
    /// `options` are the words that stand for the task in each rank's equivalent command.
    pub fn describe(&self, options: &[String]) -> DryRun {
        let invocation = &self.invocation;
        let mut words: Vec<String> =
            invocation.unset.iter().flat_map(|&name| ["-u".into(), name.into()]).collect();
        words.extend(invocation.set.iter().map(|(name, value)| format!("{name}={value}")));
        if !words.is_empty() {
            words.insert(0, "env".into());
        }
        words.extend(invocation.words.iter().cloned());
        let ranks = (self.hosts.iter())
            .flat_map(|host| host.ranks.iter().map(move |placement| (host, placement)))
            .enumerate()
            .map(|(rank, (host, placement))| PlannedRank {
                rank,
                host: host.name.clone(),
                placement: placement.clone(),
                command: equivalent_command(&self.work.task, placement, options),
            });
        DryRun {
            launcher: self.launcher,
            launcher_command: words,
            host_file: invocation.host_file.clone(),
            ranks: ranks.collect(),
        }
    }
}

fn equivalent_command(task: &Task, placement: &RankPlacement, options: &[String]) -> Vec<String> {
    let name = match task {
        Task::Stat(_) => "stat",
        Task::Report(_) => "report",
        Task::Pin { .. } => "pin",
    };
    let mut words = vec!["eaves".into(), name.into(), "-C".into(), list(&placement.cpus)];
    if !placement.helpers.is_empty() {
        words.extend(["--helpers".into(), list(&placement.helpers)]);
    }
    words.extend_from_slice(options);
    words.push("--".into());
    words.extend(task.command().iter().map(|word| word.to_string_lossy().into_owned()));
    words
}

/// Joins a command's words so that it can be pasted into a shell.
pub fn shell_line(words: &[String]) -> String {
    let is_plain = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "_-./,:=+@%".contains(letter))
    };
    let quoted = |word: &String| {
        if is_plain(word) { word.clone() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}
