//! What a caller asks to have counted, and the source that each quantity gets.

use eaves_exact::Settings;
use eaves_result::Problem;
use eaves_result::stat::{Source, Watched};
use eaves_topo::IdSet;

use crate::group::Group;
use crate::quantity::Quantity;

/// What to count, and under which conditions.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub groups: Vec<Group>,
    /// The only source to use, or `None` to pick one for each quantity. The kernel's counts come
    /// with any source.
    pub source: Option<Source>,
    pub markers: bool,
    /// Whether instrumentation gets a second run, so that the first gives native times.
    pub replay: bool,
    pub estimate: Estimating,
    /// Whether to load nothing into the program, and so give no figures per thread.
    pub totals_only: bool,
    /// The settings of the instrumented run. If they name another machine's caches, traffic is
    /// simulated even where the PMU could count it.
    pub engine: Settings,
    /// Whether events count in the kernel too.
    pub with_kernel: bool,
    /// The CPUs that the program runs on, or that are watched. `None` means all.
    pub cpus: Option<IdSet>,
    /// Uncore units are read only on the sockets of these CPUs. `None` means all.
    pub shared_cpus: Option<IdSet>,
    /// What [`crate::observe`] counts.
    pub watched: Option<Watched>,
}

/// When windows take the place of instrumenting the whole run, if no source was chosen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Estimating {
    #[default]
    Never,
    /// When traffic must be simulated, which would slow a whole run several times.
    Traffic,
    Always,
}

impl Request {
    pub(super) fn wants_windows(&self, choices: &[Choice]) -> bool {
        let simulates = || {
            choices.iter().any(|it| it.source == Ok(Source::Exact) && it.quantity.is_simulated())
        };
        match (self.source, self.estimate) {
            (Some(source), _) => source == Source::Windows,
            (None, _) if self.replay => false,
            (None, Estimating::Never) => false,
            (None, Estimating::Traffic) => simulates(),
            (None, Estimating::Always) => true,
        }
    }
}

/// A quantity with the source that was chosen for it, or the reason why it has none.
#[derive(Debug, Clone, Copy)]
pub struct Choice {
    pub quantity: &'static Quantity,
    pub source: Result<Source, &'static Problem>,
    /// Whether text reports give it a row.
    pub shown: bool,
}
