//! The top-level value, with the facts that concern the whole run.

use std::collections::BTreeMap;

use eaves_result::{Ending, Omissions, Problem, Simulation};
use serde::{Deserialize, Serialize};

use crate::code::{Code, Function};
use crate::data::Data;
use crate::module::Module;
use crate::region::Region;
use crate::sampling::Sampling;
use crate::snippets::Snippets;

/// Why figures are missing from a profile whose runs were interrupted.
pub static INTERRUPTED: Problem =
    Problem::fixed("one of the two runs was interrupted", "let both finish");

/// What one run with windows showed, or a native run and an instrumented one.
///
/// Its tables refer to each other by index: a sample to its code, code to its
/// function, and a function to its module. Every index must be in range.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Profile {
    pub command: Vec<String>,
    /// How often the program ran.
    pub runs: usize,
    /// For a rank of a job, how many like it share its host's ceilings. It is 1 otherwise.
    pub ranks_on_host: f64,
    /// The windows, if the counts are estimated from them.
    pub windows: Option<Windows>,
    /// How the native run ended.
    pub exit: Ending,
    /// The resources that the native run used.
    pub usage: Usage,
    pub warnings: Vec<String>,
    pub omissions: Omissions,
    /// Whether a signal to eaves prevented the instrumented run or ended it early.
    pub was_interrupted: bool,
    /// False if the instrumented run was interrupted, or was seen to differ while it was measured.
    pub same_work: bool,
    /// Whether spin loops and thread runtimes were left uncounted.
    pub skips_waiting: bool,
    /// The caches that the instrumented run simulated.
    pub simulation: Option<Simulation>,
    /// Why the code has no counts, if it has none.
    pub missing_counts: Option<Problem>,
    /// The samples of the native run, or why there are none.
    pub sampling: Result<Sampling, Problem>,
    pub modules: Vec<Module>,
    pub functions: Vec<Function>,
    /// All code that ran, divided into loops and the rest of each function.
    pub code: Vec<Code>,
    /// Only windows give these.
    pub snippets: Snippets,
    pub data: Data,
    /// The lines of the source files that a report may quote, by their paths.
    pub sources: BTreeMap<String, Vec<String>>,
    /// The whole run, followed by the marked regions.
    pub regions: Vec<Region>,
    /// The online CPUs. The list is empty if the topology could not be read.
    pub cpus: Vec<Cpu>,
}

/// The short periods in which every instruction was traced.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Windows {
    pub count: usize,
    /// The time that they took, which is in no other time.
    pub seconds: f64,
}

/// CPU time and page faults, as `getrusage` reports them.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub user_seconds: f64,
    pub kernel_seconds: f64,
    pub minor_faults: u64,
    pub major_faults: u64,
}

/// A CPU and its place in the topology.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Cpu {
    pub id: u32,
    pub socket: Option<u32>,
    pub numa: Option<u32>,
    /// The number of its last-level cache.
    pub llc: Option<u32>,
    pub core: Option<u32>,
    /// Whether the program was allowed to run on it.
    pub allowed: bool,
}

#[cfg(test)]
mod tests {
    use eaves_result::{Figure, OmissionKind, Origin, Precision, SimulatedCache};

    use super::*;
    use crate::*;

    static MISSING: Problem = Problem::fixed("it was not counted", "count it");

    fn example() -> Profile {
        let mut counts = Counts { instructions: 900.0, loads: 200.0, ..Counts::default() };
        counts.mix[(Precision::Single, eaves_result::Width::Bits256)].flops = 1600.0;
        counts.caches[0].loaded_lines = 0.1 + 0.2;
        counts.strided_misses.insert(4096, 25.0);
        counts.instructions_by_slot.insert(3, 900.0);
        let call = SourceLocation { function: Some("main".into()), file: None, line: Some(30) };
        let source = SourceRange {
            function: Some("triad".into()),
            file: "/src/a.c".into(),
            line: 7,
            inlined_from: vec![call.clone()],
            span: 7..=9,
            lines: [(7, LineWork { cpu_seconds: 0.5, ..LineWork::default() })].into(),
        };
        let kind = CodeKind::Loop { depth: 1, iterations: 100.0 };
        let time = SampledTime { samples: 1000, cpu_seconds: 0.5, wall_seconds: 0.25 };
        let thread = SampledThread { pid: 9, seconds_by_cpu: [(2, 0.5)].into(), is_brief: false };
        let sampling = Sampling {
            samples: vec![Sample { code: 0, thread: 10, time }],
            threads: [(10, thread)].into(),
            ..Sampling::default()
        };
        let scaled = Figure::Known { value: 0.25, origin: Origin::Scaled, share: 0.5, error: 0.0 };
        let figures = [("seconds".into(), scaled), ("a".into(), Figure::Unavailable(&MISSING))];
        let (write_allocate, victim) = (true, false);
        let cache =
            SimulatedCache { level: 1, bytes: 32768, ways: 8, cores: 1, write_allocate, victim };
        Profile {
            command: vec!["./a".into()],
            runs: 2,
            windows: None,
            ranks_on_host: 1.0,
            exit: Ending { code: Some(0), signal: None },
            usage: Usage { user_seconds: 0.5, ..Usage::default() },
            warnings: vec!["a warning".into()],
            omissions: [OmissionKind::OpenCall.into()].into(),
            was_interrupted: false,
            same_work: true,
            skips_waiting: true,
            simulation: Some(Simulation {
                machine: "small".into(),
                line_bytes: 64,
                caches: vec![cache],
                sampled: false,
            }),
            missing_counts: None,
            sampling: Ok(sampling),
            modules: vec![Module { path: "/bin/a".into() }],
            functions: vec![Function { address: 0x1000, source: call, ..Function::default() }],
            code: vec![Code {
                function: Some(0),
                address: 0x1040,
                counts,
                source: Some(source),
                ..Code::new(kind)
            }],
            snippets: Snippets::default(),
            data: Data::default(),
            sources: [("/src/a.c".into(), vec!["for (;;)".into()])].into(),
            regions: vec![Region {
                name: "(program)".into(),
                scope: eaves_result::stat::Scope::Program,
                figures: figures.into(),
                threads: vec![RegionThread { seconds: Some(0.25), load_bytes: None }],
            }],
            cpus: vec![Cpu {
                id: 2,
                socket: Some(0),
                numa: None,
                llc: None,
                core: Some(1),
                allowed: true,
            }],
        }
    }

    #[test]
    fn a_profile_survives_serialisation() {
        let without_samples = Profile { sampling: Err(MISSING.clone()), ..example() };
        for profile in [example(), without_samples] {
            let text = serde_json::to_string(&profile).unwrap();
            let read: Profile = serde_json::from_str(&text).unwrap();
            assert_eq!(format!("{read:#?}"), format!("{profile:#?}"));
        }
    }
}
