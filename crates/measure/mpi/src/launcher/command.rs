//! Builds a launcher's command, which starts a given number of unbound processes on each host.

use std::io::{self, Write};
use std::process::Command;

use tempfile::NamedTempFile;

use super::{Kind, Launcher};
use crate::Variables;
use crate::net::CONTACT_VARIABLE;

/// Linux allows one argument 128 KiB.
const MAX_LIST_BYTES: usize = 100_000;

/// Each of these would make `srun` give a step only part of the allocation, or change its layout. They
/// matter for the MPIs' own launchers too, which start their daemons with `srun`.
const SLURM_LAYOUT_VARIABLES: [&str; 8] = [
    "SLURM_CPUS_PER_TASK",
    "SRUN_CPUS_PER_TASK",
    "SLURM_TRES_PER_TASK",
    "SLURM_NTASKS_PER_NODE",
    "SLURM_NTASKS_PER_SOCKET",
    "SLURM_DISTRIBUTION",
    "SLURM_HINT",
    "SLURM_CPU_BIND",
];

/// The number of processes to start on one host.
#[derive(Debug, Clone, Copy)]
pub struct HostProcesses<'a> {
    pub host: &'a str,
    pub count: usize,
}

/// A launcher's command, with the changes to its environment.
#[derive(Debug)]
pub struct Invocation {
    pub words: Vec<String>,
    /// The names and values of the variables to set.
    pub set: Vec<(&'static str, &'static str)>,
    /// The variables to remove.
    pub unset: Vec<&'static str>,
    /// The text of the file whose path replaces [`Self::HOST_FILE`] among the words.
    pub host_file: Option<String>,
}

impl Launcher {
    /// `agent` is the command that the launcher is to start.
    pub fn invocation(
        &self,
        hosts: &[HostProcesses],
        agent: &[String],
        oversubscribe: bool,
        variable: Variables,
    ) -> Invocation {
        let total = hosts.iter().map(|it| it.count).sum::<usize>().to_string();
        let each =
            hosts.iter().all(|it| it.count == hosts[0].count).then(|| hosts[0].count.to_string());
        let joined = |item: &dyn Fn(&str, usize) -> String, between| {
            hosts.iter().map(|it| item(it.host, it.count)).collect::<Vec<_>>().join(between)
        };
        let names = joined(&|name, _| name.into(), ",");
        let with_counts = |between| joined(&|name, count| format!("{name}:{count}"), between);
        let in_slurm = variable("SLURM_JOB_NODELIST").is_some();

        let mut words = vec![self.program.display().to_string()];
        let mut add = |more: &[&str]| words.extend(more.iter().map(|&word| word.to_owned()));
        let (mut set, mut host_file) = (Vec::new(), None);
        match self.kind {
            Kind::OpenMpi => {
                add(&[
                    "-n",
                    &total,
                    "--host",
                    &with_counts(","),
                    "--bind-to",
                    "none",
                    "-x",
                    CONTACT_VARIABLE,
                ]);
                // Slurm's slots count tasks, whereas eaves has laid the ranks out by CPUs.
                if in_slurm {
                    add(&["--oversubscribe"]);
                }
            }
            Kind::Mpich | Kind::Intel => {
                add(&["-n", &total]);
                match &each {
                    _ if names == "localhost" && !in_slurm => {}
                    Some(each) => add(&["-hosts", &names, "-ppn", each]),
                    None => {
                        add(&["-machinefile", Invocation::HOST_FILE]);
                        host_file = Some(with_counts("\n") + "\n");
                    }
                }
                if self.kind == Kind::Intel {
                    set =
                        vec![("I_MPI_PIN", "off"), ("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "off")];
                } else {
                    add(&["-bind-to", "none"]);
                }
            }
            Kind::Slurm => {
                add(&["--ntasks", &total, "--nodes", &hosts.len().to_string()]);
                let host_per_task =
                    |between| joined(&|name, count| vec![name; count].join(between), between);
                match &each {
                    Some(each) => add(&["--nodelist", &names, "--ntasks-per-node", each]),
                    None if host_per_task(",").len() < MAX_LIST_BYTES => {
                        add(&["--nodelist", &host_per_task(",")])
                    }
                    None => {
                        add(&["--nodelist", Invocation::HOST_FILE]);
                        host_file = Some(host_per_task("\n") + "\n");
                    }
                }
                add(&[
                    "--distribution",
                    if each.is_some() { "block" } else { "arbitrary" },
                    "--cpu-bind",
                    "none",
                ]);
                if oversubscribe {
                    add(&["--overcommit"]);
                }
                match variable("SLURM_EXPORT_ENV") {
                    Some(none) if none.eq_ignore_ascii_case("none") => {
                        add(&["--export", CONTACT_VARIABLE])
                    }
                    Some(list) if !list.to_uppercase().starts_with("ALL") => {
                        add(&["--export", &format!("{list},{CONTACT_VARIABLE}")])
                    }
                    _ => {}
                }
            }
        }
        words.extend(self.options.iter().chain(agent).cloned());
        let unset =
            SLURM_LAYOUT_VARIABLES.into_iter().filter(|name| variable(name).is_some()).collect();
        Invocation { words, set, unset, host_file }
    }
}

impl Invocation {
    pub const HOST_FILE: &str = "HOSTFILE";

    /// Returns the command and its host file, which must outlive the launcher.
    pub(crate) fn command(&self) -> io::Result<(Command, Option<NamedTempFile>)> {
        let mut words = self.words.clone();
        let mut file = None;
        if let Some(text) = &self.host_file {
            let file = file.insert(NamedTempFile::with_prefix("eaves-hosts-")?);
            file.write_all(text.as_bytes())?;
            if let Some(word) = words.iter_mut().find(|word| *word == Self::HOST_FILE) {
                *word = file.path().display().to_string();
            }
        }
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(self.set.iter().copied());
        for name in &self.unset {
            command.env_remove(name);
        }
        Ok((command, file))
    }
}
