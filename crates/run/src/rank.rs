//! Adapts a command to running as one rank of an MPI job. The ranks of a host divide its CPUs,
//! uncore counters and simulated caches, and each writes a file of its own.

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use anyhow::Context;
use eaves_exact::Caches;
use eaves_mpi::net::Assignment;
use eaves_mpi::rank::neighbours::Neighbours;
use eaves_mpi::rank::process_group::{self, Role};
use eaves_mpi::rank::{FileName, Rank};
use eaves_result::Problem;
pub use eaves_result::stat::RankIdentity;
use eaves_text::counted;
use eaves_topo::{IdSet, Machine, Root};

use crate::Warn;

static RANK: LazyLock<Option<Rank>> = LazyLock::new(Rank::of_this_process);
static MACHINE: LazyLock<Option<Machine>> = LazyLock::new(|| Machine::read(&Root::live()).ok());
/// The CPUs of `-C`, once they are settled.
static CPUS: OnceLock<Vec<u32>> = OnceLock::new();
/// The CPUs of all the ranks on this host, once they are settled.
static HOST_CPUS: OnceLock<Vec<u32>> = OnceLock::new();
/// The sockets whose uncore counters this rank reads, once they are settled.
static READS_SOCKETS: OnceLock<IdSet> = OnceLock::new();

/// This process's rank, or `None` if no launcher started it.
pub fn current() -> Option<&'static Rank> {
    RANK.as_ref()
}

/// The same as [`current`], but `None` in a job of one rank, such as the shell of `srun --pty`.
pub fn among_several() -> Option<&'static Rank> {
    current().filter(|rank| rank.size > 1)
}

/// Runs a command so that it can still report after the launcher has killed the job. Call it before
/// printing anything, because under a launcher the process starts again from the beginning.
pub fn outlive_job(command: impl FnOnce() -> anyhow::Result<u8>) -> anyhow::Result<u8> {
    if among_several().is_some()
        && let Role::Waiter { status } = process_group::escape()?
    {
        return Ok(status);
    }
    command()
}

/// Takes the host's layout from `eaves mpirun`, so that the ranks need not negotiate it.
pub(crate) fn assign(assignment: &Assignment) {
    HOST_CPUS.get_or_init(|| assignment.host_cpus.clone());
    READS_SOCKETS.get_or_init(|| assignment.placement.reads_sockets.iter().copied().collect());
}

/// Returns this rank's part of a CPU expression. It is the whole expression unless other ranks on
/// the host select exactly the same CPUs.
pub fn own_part(expression: String, warn: Warn) -> anyhow::Result<String> {
    let (Some(rank), Some(machine)) = (current(), current().and_then(|_| MACHINE.as_ref())) else {
        return Ok(expression);
    };
    let selected = machine.select(&expression)?.cpus;
    if READS_SOCKETS.get().is_some() {
        CPUS.get_or_init(|| selected);
        return Ok(expression);
    }
    let neighbours = find_neighbours(rank, &selected, warn).divided(machine);
    if !neighbours.contested().is_empty() {
        warn(&format!(
            "another rank has CPU {} too; start fewer ranks here, or give each its own CPUs",
            neighbours.contested()
        ));
    }
    let threads = eaves_mpi::variable("OMP_NUM_THREADS").and_then(|text| text.parse().ok());
    let cpus = neighbours.own().len();
    if let Some(threads) = threads.filter(|&threads: &usize| threads > cpus && rank.rank == 0) {
        warn(&format!(
            "OMP_NUM_THREADS is {threads}, and this rank has {}; ask the launcher for more, as with \
             `mpirun --map-by slot:PE={threads}` or `srun -c {threads}`",
            counted(cpus, "CPU")
        ));
    }
    READS_SOCKETS.get_or_init(|| sockets_of(neighbours.first_on_socket(machine).iter()));
    HOST_CPUS.get_or_init(|| neighbours.all());
    let own = CPUS.get_or_init(|| neighbours.own().to_vec());
    Ok(if *own == selected { expression } else { list(own) })
}

/// Exchanges CPU lists with the other ranks on this host.
fn find_neighbours(rank: &Rank, cpus: &[u32], warn: Warn) -> Neighbours {
    let neighbours = Neighbours::exchange(rank, cpus);
    if neighbours.absent > 0 {
        let absent = counted(neighbours.absent, "other rank");
        warn(&format!(
            "eaves did not hear from {absent} on this host, which may use the same CPUs"
        ));
    }
    neighbours
}

/// Formats CPUs as `-C` takes them, keeping their order.
pub fn list(cpus: &[u32]) -> String {
    match cpus.is_sorted_by(|a, b| a < b) {
        true => IdSet::from_iter(cpus.iter().copied()).to_string(),
        false => cpus.iter().map(u32::to_string).collect::<Vec<_>>().join(","),
    }
}

fn own_cpus() -> Vec<u32> {
    let allowed = || MACHINE.iter().flat_map(|machine| machine.limits.allowed.iter()).collect();
    CPUS.get().cloned().unwrap_or_else(allowed)
}

fn sockets_of(cpus: impl Iterator<Item = u32>) -> IdSet {
    cpus.map(|cpu| MACHINE.as_ref().and_then(|machine| machine.cpu(cpu)?.socket).unwrap_or(0))
        .collect()
}

/// The CPUs on whose sockets this rank reads the uncore counters, because it is the first rank
/// there. Returns `None` outside a launcher. Call it after the placement has been planned.
pub fn shared_cpus(warn: Warn) -> Option<IdSet> {
    let (rank, machine, cpus) = (among_several()?, MACHINE.as_ref()?, own_cpus());
    let sockets = READS_SOCKETS.get_or_init(|| {
        sockets_of(find_neighbours(rank, &cpus, warn).first_on_socket(machine).iter())
    });
    Some(cpus.into_iter().filter(|&cpu| sockets_of([cpu].into_iter()).is_subset(sockets)).collect())
}

/// Shrinks the simulated caches to this rank's part of those that it shares with others. Call it
/// after the placement has been planned.
pub fn share_caches(caches: &mut Caches, warn: Warn) -> anyhow::Result<()> {
    let (Some(rank), Some(machine)) = (among_several(), MACHINE.as_ref()) else {
        return Ok(());
    };
    let (own, all) = match HOST_CPUS.get() {
        Some(all) => (own_cpus(), all.clone()),
        None => {
            let neighbours = find_neighbours(rank, &own_cpus(), warn).divided(machine);
            (neighbours.own().to_vec(), neighbours.all())
        }
    };
    caches
        .shrink_to_rank_share(&own, &all)
        .map_err(|why| anyhow::anyhow!("cannot simulate a rank's caches: {why}"))
}

/// Fails in a job of several ranks. `what` names the option or command that would run the program
/// twice.
pub fn refuse_second_run(what: &str) -> anyhow::Result<()> {
    anyhow::ensure!(
        among_several().is_none(),
        Problem::new(
            format!(
                "{what} runs the program more than once, and a rank can join its job only once"
            ),
            "on one host, swap them, as in `eaves report --replay -- mpirun …`; else leave it out"
        )
    );
    Ok(())
}

/// Expands the pattern of `-o` for this process, so that no two ranks get the same file.
pub fn file_name(pattern: &Path) -> anyhow::Result<PathBuf> {
    let name = FileName::expand(pattern, current());
    if let Some(directory) = name.path.parent().filter(|_| name.had_placeholder) {
        std::fs::create_dir_all(directory)
            .with_context(|| format!("cannot make {}", directory.display()))?;
    }
    Ok(match among_several() {
        Some(rank) if !name.has_rank && eaves_output::is_replaced(&name.path) => {
            name.with_rank(rank.rank)
        }
        _ => name.path,
    })
}

/// Describes this process for the `rank` field of a document. Call it after the placement has been
/// planned.
pub fn identity(rank: &Rank) -> RankIdentity {
    let Rank { rank, size, local_rank, local_size, host, job, step } = rank.clone();
    let sockets = sockets_of(own_cpus().into_iter());
    RankIdentity { rank, size, local_rank, local_size, host, job, step, sockets }
}
