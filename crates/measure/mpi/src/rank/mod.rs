//! Finds a process's rank and job from the variables that its launcher has set.

mod file_name;
mod hydra;
pub mod neighbours;
pub mod process_group;

use serde::{Deserialize, Serialize};

use crate::Variables;
use crate::hosts::host_name;

pub use file_name::FileName;

/// Slurm numbers its batch, extern and interactive steps from here on. They are not ranks.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

/// A process's place in its job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rank {
    pub rank: u32,
    /// The number of ranks in the job.
    pub size: u32,
    /// The rank's number among the ranks on this host.
    pub local_rank: Option<u32>,
    /// The number of ranks on this host.
    pub local_size: Option<u32>,
    pub host: String,
    /// The scheduler's id for the job, or else the launcher's.
    pub job: Option<String>,
    /// The name that tells two launches within one job apart, if the launcher gives one.
    pub step: Option<String>,
}

/// Each launcher's variables for the rank, size, local rank and local size. They take precedence over
/// Slurm's, which then describe the launcher's daemon.
const LAUNCHERS: [[&str; 4]; 4] = [
    [
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_RANK",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
    ],
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    ["PMI_RANK", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"],
    ["PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE"],
];

impl Rank {
    /// Returns `None` outside a launcher.
    pub fn of_this_process() -> Option<Self> {
        let mut rank = Self::from_variables(&crate::variable, host_name)?;
        rank.step = rank.step.or_else(hydra::launch_id);
        rank.job = rank.job.or_else(|| rank.step.clone());
        Some(rank)
    }

    fn from_variables(variable: Variables, host_name: impl FnOnce() -> String) -> Option<Self> {
        let number = |name: &str| variable(name)?.parse::<u32>().ok();
        let of_launcher = LAUNCHERS.iter().find_map(|[rank, size, local, local_size]| {
            let step = variable("PMIX_NAMESPACE").filter(|_| rank.starts_with("OMPI"));
            Some((number(rank)?, number(size)?, Some(number(local)?), number(local_size), step))
        });
        let of_slurm = || {
            let step = number("SLURM_STEP_ID").filter(|&step| step < FIRST_SPECIAL_STEP)?;
            let local_size = variable("SLURM_STEP_TASKS_PER_NODE").and_then(|counts| {
                crate::hosts::repeated_counts(&counts)?
                    .get(number("SLURM_NODEID")? as usize)
                    .copied()
            });
            let (rank, size) = (number("SLURM_PROCID")?, number("SLURM_STEP_NUM_TASKS")?);
            Some((rank, size, number("SLURM_LOCALID"), local_size, Some(step.to_string())))
        };
        let of_pmi = || Some((number("PMI_RANK")?, number("PMI_SIZE")?, None, None, None));
        let (rank, size, local_rank, local_size, step) =
            of_launcher.or_else(of_slurm).or_else(of_pmi)?;
        let job = scheduler_job(variable);
        (rank < size).then(|| Self {
            rank,
            size,
            local_rank,
            local_size,
            host: host_name(),
            job,
            step,
        })
    }
}

/// The id that Slurm, PBS or LSF has given the job.
pub fn scheduler_job(variable: Variables) -> Option<String> {
    ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"].into_iter().find_map(variable)
}

/// Whether the launcher offers an MPI library a way to find the other ranks.
pub fn has_pmi() -> bool {
    let signs =
        ["PMI_FD", "PMI_PORT", "PMI_RANK", "PMIX_RANK", "PMI_CONTROL_PORT", "I_MPI_PMI_LIBRARY"];
    signs.into_iter().any(|name| crate::variable(name).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(pairs: &str) -> Option<(u32, u32, Option<u32>, Option<u32>)> {
        let found = Rank::from_variables(&crate::from_pairs(pairs), String::new)?;
        Some((found.rank, found.size, found.local_rank, found.local_size))
    }

    const STEP: &str = "SLURM_STEP_ID=0 SLURM_PROCID=6 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=0 \
                        SLURM_NODEID=2 SLURM_STEP_TASKS_PER_NODE=3(x2),2";

    #[test]
    fn a_launcher_within_a_slurm_step_wins() {
        assert_eq!(place(STEP), Some((6, 8, Some(0), Some(2))));
        assert_eq!(place(&format!("{STEP} PMI_RANK=6 PMI_SIZE=8")), Some((6, 8, Some(0), Some(2))));
        let hydra = format!("{STEP} PMI_RANK=9 PMI_SIZE=32 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=4");
        assert_eq!(place(&hydra), Some((9, 32, Some(1), Some(4))));
    }

    #[test]
    fn a_batch_script_or_an_interactive_shell_is_no_rank() {
        assert_eq!(place("SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_LOCALID=0"), None);
        assert_eq!(place(&format!("SLURM_STEP_ID=4294967290 {STEP}")), None);
        assert_eq!(place("PMI_RANK=4 PMI_SIZE=4"), None);
    }
}
