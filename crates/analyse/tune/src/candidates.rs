//! Picks the settings for which one profiled run gives a reason.

use eaves_text::counted;
use eaves_topo::Machine;

use crate::placements;
use crate::setting::{Kind, Setting, Variable};

/// A cost is worth attacking from this share of the time on.
const MIN_SHARE: f64 = 0.03;
/// The second-level TLB covers a smaller program even with small pages.
const MIN_BYTES_FOR_HUGE_PAGES: u64 = 24 << 20;

/// What a run has shown of the program.
#[derive(Debug, Clone, Default)]
pub struct Evidence {
    /// The threads that did a real part of the work.
    pub threads: usize,
    /// The shares of the time in getting new memory, in the allocator's own code, and in OpenMP's waiting.
    pub new_memory_share: f64,
    pub allocator_share: f64,
    pub waiting_share: f64,
    pub peak_bytes: u64,
    pub has_openmp: bool,
    /// Whether a loop has `schedule(runtime)`.
    pub has_open_schedule: bool,
    /// The variable that sets the threads of its BLAS library.
    pub blas_variable: Option<&'static str>,
    /// Whether its arguments take the number of threads.
    pub takes_threads: bool,
    /// Whether the command is a launcher, which places the ranks itself.
    pub is_launcher: bool,
    /// The ranks that eaves is to start.
    pub ranks: Option<usize>,
}

pub struct Host<'a> {
    pub machine: &'a Machine,
    /// Whether `malloc` gets huge pages if it asks, and only then.
    pub offers_huge_pages: bool,
    /// The installed allocators, each with its library's path.
    pub allocators: Vec<(&'static str, String)>,
}

/// With `asked`, only those kinds are tried, and also where the run gave no reason for them.
pub fn candidates(
    evidence: &Evidence,
    host: &Host<'_>,
    variables: &[Variable],
    asked: &[Kind],
) -> Vec<Setting> {
    let of = |(kind, _)| {
        let is_asked = asked.contains(&kind);
        match kind {
            Kind::Variables => variables.iter().flat_map(values).collect(),
            _ if !is_asked && !asked.is_empty() => Vec::new(),
            _ => Chooser { evidence, host, is_asked }.of(kind),
        }
    };
    Kind::NAMES.into_iter().flat_map(of).collect()
}

fn values(Variable { name, values }: &Variable) -> impl Iterator<Item = Setting> {
    values.iter().map(|value| Setting::variable(Kind::Variables, name, value))
}

struct Chooser<'a> {
    evidence: &'a Evidence,
    host: &'a Host<'a>,
    is_asked: bool,
}

impl Chooser<'_> {
    fn of(&self, kind: Kind) -> Vec<Setting> {
        let Evidence { threads, has_openmp, ranks, is_launcher, .. } = *self.evidence;
        let machine = self.host.machine;
        let is_parallel = threads > 1 || self.is_asked;
        let is_placed = is_launcher || ranks.is_some();
        let each = |name, values: &[&str]| {
            values.iter().map(|it| Setting::variable(kind, name, it)).collect()
        };
        let has_nodes = machine.count(&machine.limits.allowed, |it| it.numa) > Some(1);
        match kind {
            Kind::Ranks => ranks.map_or_else(Vec::new, |it| self.ranks(it)),
            Kind::Allocator => self.allocators(),
            Kind::Threads if !is_placed => self.thread_counts(),
            Kind::Placement if is_placed => Vec::new(),
            Kind::Placement if is_parallel => placements::for_threads(machine, threads.max(2)),
            Kind::Placement => Vec::from_iter(placements::for_one_thread(machine)),
            Kind::HugePages
                if self.host.offers_huge_pages
                    && (self.is_asked || self.evidence.peak_bytes >= MIN_BYTES_FOR_HUGE_PAGES) =>
            {
                vec![
                    Setting::new(kind, "huge pages")
                        .with("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"),
                ]
            }
            Kind::Numa if has_nodes && is_parallel && !is_placed => {
                let cpus = placements::compact(machine).into_iter().take(threads.max(2)).collect();
                vec![Setting {
                    interleaves: true,
                    cpus,
                    ..Setting::new(kind, "interleaved memory")
                }]
            }
            Kind::Blas if is_parallel => self.blas(),
            Kind::Schedule if is_parallel && (self.evidence.has_open_schedule || self.is_asked) => {
                each("OMP_SCHEDULE", &["static", "guided", "dynamic,16"])
            }
            Kind::WaitPolicy
                if is_parallel && has_openmp && self.is_costly(self.evidence.waiting_share) =>
            {
                each("OMP_WAIT_POLICY", &["active", "passive"])
            }
            _ => Vec::new(),
        }
    }

    fn is_costly(&self, share: f64) -> bool {
        self.is_asked || share >= MIN_SHARE
    }

    fn allocators(&self) -> Vec<Setting> {
        let Evidence { new_memory_share, allocator_share, .. } = *self.evidence;
        let keeping = Setting::new(Kind::Allocator, "malloc keeps its memory")
            .with("MALLOC_TRIM_THRESHOLD_", "4000000000")
            .with("MALLOC_MMAP_MAX_", "0");
        let others = self
            .host
            .allocators
            .iter()
            .filter(|_| self.is_costly(new_memory_share + allocator_share));
        let others = others
            .map(|(name, path)| Setting::new(Kind::Allocator, *name).with("LD_PRELOAD", path));
        self.is_costly(new_memory_share).then_some(keeping).into_iter().chain(others).collect()
    }

    /// OpenMP takes a count without being pinned. Other programs follow their affinity mask.
    fn thread_counts(&self) -> Vec<Setting> {
        let Evidence { threads, has_openmp, takes_threads, .. } = *self.evidence;
        let (cores, all) =
            (placements::cores(self.host.machine).len(), placements::compact(self.host.machine));
        let mut counts = vec![cores, cores / 2, cores / 4];
        counts.retain(|&it| {
            it != 0 && it != threads && (has_openmp || takes_threads || it < threads)
        });
        let setting = |count: usize| match has_openmp || takes_threads {
            true => Setting {
                threads: Some(count),
                ..Setting::new(Kind::Threads, counted(count, "thread"))
            },
            false => placements::pinned(Kind::Threads, &all[..count], "pinned"),
        };
        // The placements have the other counts, pinned.
        counts
            .into_iter()
            .filter(|&it| has_openmp || takes_threads || it == 1 || it < cores / 2)
            .map(setting)
            .collect()
    }

    fn blas(&self) -> Vec<Setting> {
        let Some(name) = self.evidence.blas_variable else { return Vec::new() };
        let counts = [1].into_iter().chain(Some(self.evidence.threads / 2).filter(|&it| it > 1));
        counts.map(|it| Setting::variable(Kind::Blas, name, &it.to_string())).collect()
    }

    /// Trades ranks for threads on the same cores.
    fn ranks(&self, cores: usize) -> Vec<Setting> {
        let has_threads =
            self.evidence.has_openmp || self.evidence.blas_variable.is_some() || self.is_asked;
        let setting = |threads: usize| {
            let label = format!("{} of {threads} threads", counted(cores / threads, "rank"));
            Setting {
                ranks: Some(cores / threads),
                threads: Some(threads),
                ..Setting::new(Kind::Ranks, label)
            }
        };
        let counts = (2..=cores).filter(|&it| has_threads && cores.is_multiple_of(it));
        counts.take(4).map(setting).collect()
    }
}
