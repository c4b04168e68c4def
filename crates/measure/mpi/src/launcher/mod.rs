//! Finds the launcher that suits a program's MPI library, and checks the user's options for it.

mod command;
mod indirect_mpi;

use std::path::{Path, PathBuf};
use std::process::Stdio;

use eaves_launch::Program;
use eaves_result::Problem;
use object::{Object, ObjectSection};

pub use command::{HostProcesses, Invocation};
pub use indirect_mpi::indirect_mpi;

/// Debian installs several MPIs side by side, under the longer names.
const MPI_LAUNCHERS: [&str; 5] =
    ["mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.hydra", "mpirun.mpich"];

/// A family of launchers, which also names the MPI library that belongs to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    OpenMpi,
    Mpich,
    Intel,
    Slurm,
}

#[derive(Debug, Clone)]
pub struct Launcher {
    pub kind: Kind,
    pub program: PathBuf,
    /// The user's own options, which follow those of eaves.
    pub options: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum LauncherError {
    #[error("{}", Problem::new(format!("found no {wanted} in PATH"), "load your MPI's module, or name its launcher with --launcher"))]
    NotFound { wanted: String },
    #[error("{}", Problem::new(format!("{program} is not a launcher that eaves knows, or does not answer --version"), "name one of Open MPI, MPICH, Intel MPI or Slurm, or have yours start `eaves stat`"))]
    Unknown { program: String },
    #[error("{}", Problem::new(format!("the program uses {}, whose ranks would not find each other under {}'s launcher", library.name(), launcher.name()), "leave --launcher out, or name that MPI's own"))]
    Mismatch { library: Kind, launcher: Kind },
    #[error("{}", Problem::new(format!("eaves sets the launcher's {option} itself"), "use -n, --per-node, --hosts, --threads or -C; or have your own launcher command start `eaves stat`"))]
    Reserved { option: String },
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenMpi => "Open MPI",
            Self::Mpich => "MPICH",
            Self::Intel => "Intel MPI",
            Self::Slurm => "Slurm",
        }
    }

    fn named(word: &str) -> Option<Self> {
        match word.to_lowercase().replace(['-', ' '], "").as_str() {
            "openmpi" | "ompi" => Some(Self::OpenMpi),
            "mpich" | "hydra" => Some(Self::Mpich),
            "intel" | "intelmpi" => Some(Self::Intel),
            "slurm" | "srun" => Some(Self::Slurm),
            _ => None,
        }
    }

    fn of_launcher(program: &Path) -> Option<Self> {
        let answer = std::process::Command::new(program)
            .arg("--version")
            .stdin(Stdio::null())
            .output()
            .ok()?;
        let answer = String::from_utf8_lossy(&answer.stdout);
        let signs = [
            ("Intel(R) MPI", Self::Intel),
            ("HYDRA", Self::Mpich),
            ("Open MPI", Self::OpenMpi),
            ("OpenRTE", Self::OpenMpi),
            ("slurm", Self::Slurm),
        ];
        signs.into_iter().find(|(sign, _)| answer.contains(sign)).map(|(_, kind)| kind)
    }

    /// The MPI that a program is linked to. Intel MPI shares MPICH's interface and its file names.
    pub fn of_program(program: &Program) -> Option<Self> {
        let file = object::ReadCache::new(std::fs::File::open(program.image()).ok()?);
        let file = object::File::parse(&file).ok()?;
        let names = file.section_by_name(".dynstr")?.data().ok()?;
        names.split(|&byte| byte == 0).find_map(|name| Self::of_library(str::from_utf8(name).ok()?))
    }

    fn of_library(name: &str) -> Option<Self> {
        match name.split_once(".so.")? {
            ("libmpi" | "libmpi_mpifh", "20" | "40") => Some(Self::OpenMpi),
            ("libmpi" | "libmpich" | "libmpifort" | "libmpichfort", "12") => Some(Self::Mpich),
            _ => None,
        }
    }

    /// Whether this launcher can start programs that use the library.
    fn starts(self, library: Self) -> bool {
        self == library || self == Self::Slurm || (self, library) == (Self::Intel, Self::Mpich)
    }

    fn candidates(self) -> &'static [&'static str] {
        if self == Self::Slurm { &["srun"] } else { &MPI_LAUNCHERS }
    }
}

/// The first of these programs that is installed, and whose kind suits.
fn first(candidates: &[&str], suits: impl Fn(Kind) -> bool) -> Option<Launcher> {
    candidates.iter().find_map(|name| {
        let kind = Kind::of_launcher(name.as_ref()).filter(|&kind| suits(kind))?;
        Some(Launcher { kind, program: name.into(), options: Vec::new() })
    })
}

impl Launcher {
    /// An MPI's own launcher comes first, also within an allocation: it always joins the ranks into
    /// one world, whereas `srun` does so only with the right `--mpi`.
    pub fn detect(library: Option<Kind>, in_slurm: bool) -> Result<Self, LauncherError> {
        first(&MPI_LAUNCHERS, |kind| library.is_none_or(|library| kind.starts(library)))
            .or_else(|| first(Kind::Slurm.candidates(), |_| in_slurm))
            .ok_or_else(|| LauncherError::NotFound {
                wanted: library.map_or("mpirun or mpiexec".into(), |library| {
                    format!("launcher for the program's {}", library.name())
                }),
            })
    }

    /// Another installed MPI, whose programs this launcher would start as unconnected single ranks.
    pub fn incompatible_mpi(&self) -> Option<Kind> {
        let is_foreign = |kind: Kind| !self.kind.starts(kind) && !kind.starts(self.kind);
        first(&MPI_LAUNCHERS, is_foreign).map(|other| other.kind)
    }

    /// `word` is a kind such as `openmpi`, or a launcher's file. Without `must_exist`, as in a dry
    /// run, a kind need not be installed.
    pub fn chosen(
        word: &str,
        library: Option<Kind>,
        must_exist: bool,
    ) -> Result<Self, LauncherError> {
        let launcher = match Kind::named(word) {
            Some(kind) => {
                let assumed =
                    Self { kind, program: kind.candidates()[0].into(), options: Vec::new() };
                (first(kind.candidates(), |found| found == kind)
                    .or((!must_exist).then_some(assumed)))
                .ok_or_else(|| LauncherError::NotFound {
                    wanted: format!("launcher of {}", kind.name()),
                })?
            }
            None => first(&[word], |_| true)
                .ok_or_else(|| LauncherError::Unknown { program: word.into() })?,
        };
        match library.filter(|&library| !launcher.kind.starts(library)) {
            Some(library) => Err(LauncherError::Mismatch { library, launcher: launcher.kind }),
            None => Ok(launcher),
        }
    }

    /// Whether each rank could silently become a job of its own, for lack of PMI. A user who gives
    /// `--mpi` has made that choice.
    pub fn may_lack_pmi(&self, library: Option<Kind>) -> bool {
        self.kind == Kind::Slurm
            && library.is_some()
            && !self.options.iter().any(|option| option.starts_with("--mpi"))
    }

    /// Adds the user's options, and refuses those for counts, hosts and binding.
    pub fn with_options(self, options: Vec<String>) -> Result<Self, LauncherError> {
        let reserved: &[&str] = match self.kind {
            Kind::OpenMpi => &[
                "n",
                "np",
                "c",
                "N",
                "npernode",
                "npersocket",
                "H",
                "host",
                "hostfile",
                "machinefile",
                "bind-to",
                "rankfile",
                "cpu-set",
            ],
            Kind::Mpich | Kind::Intel => &[
                "n",
                "np",
                "ppn",
                "perhost",
                "f",
                "host",
                "hosts",
                "hostfile",
                "machinefile",
                "bind-to",
            ],
            Kind::Slurm => &[
                "n",
                "ntasks",
                "N",
                "nodes",
                "w",
                "nodelist",
                "ntasks-per-node",
                "c",
                "cpus-per-task",
                "cpu-bind",
                "exact",
            ],
        };
        let is_reserved = |option: &&String| {
            let name = option
                .strip_prefix('-')
                .and_then(|name| name.trim_start_matches('-').split('=').next());
            name.is_some_and(|name| {
                reserved.contains(&name.trim_end_matches(|last: char| last.is_ascii_digit()))
            })
        };
        match options.iter().find(is_reserved) {
            Some(option) => Err(LauncherError::Reserved { option: option.clone() }),
            None => Ok(Self { options, ..self }),
        }
    }
}
