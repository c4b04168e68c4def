//! The code that ran: functions and loops, with their places in the source.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::counts::Counts;

/// A compiled function.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Function {
    /// An index in `Profile::modules`.
    pub module: usize,
    /// The address of its start, as `objdump` shows it.
    pub address: u64,
    /// Its demangled symbol.
    pub symbol: Option<String>,
    /// Where it starts in the source. This is empty until the debugging information is read.
    pub source: SourceLocation,
    /// Its compiler, perhaps followed by the flags. Only the program's own hot functions have this.
    pub producer: Option<String>,
    /// Whether the instrumented run executed it. If not, its loops are unknown.
    pub was_instrumented: bool,
    /// Its own instructions in a mean call, if any call was traced.
    pub instructions_per_call: Option<f64>,
}

/// The unit that counts and samples are attributed to. It excludes its inner loops and the functions
/// that it calls.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Code {
    pub kind: CodeKind,
    /// An index in `Profile::functions`. Waiting belongs to no function, and generated code without a name to one.
    pub function: Option<usize>,
    /// The address of a loop's header, or else of the function's start.
    pub address: u64,
    pub counts: Counts,
    /// The index of the loop around a loop.
    pub parent: Option<usize>,
    /// How a loop was entered, if any entry was traced.
    pub entry: Option<Entry>,
    /// Its place in the source. Reading debugging information is slow, so it is done only for the
    /// code that a report lists.
    pub source: Option<SourceRange>,
    /// Its instructions in the order of their addresses. Only hot code has them.
    pub assembly: Vec<AssemblyLine>,
    /// Only a hot loop without wide vectors whose source and compiler are at hand has this.
    pub trial: Option<CompilerTrial>,
}

/// What GCC did when it compiled a loop again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CompilerTrial {
    /// Its reason for leaving the loop scalar. There is none if it made narrow vectors.
    pub remark: Option<String>,
    /// The mildest flags with which it made vectors, or wider ones.
    pub cure: Option<String>,
    /// Whether even the boldest flags failed.
    pub has_tried_all: bool,
}

/// The means over the entries into a loop.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Entry {
    /// The number of entries that were traced.
    pub seen: f64,
    /// The executions of a loop's header.
    pub trips: f64,
    /// The instructions, with those of inner loops and without those of called functions.
    pub instructions: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AssemblyLine {
    pub address: u64,
    pub text: String,
    pub cpu_seconds: f64,
}

impl Code {
    /// Creates code that has no function and no counts.
    pub fn new(kind: CodeKind) -> Self {
        Self {
            kind,
            function: None,
            address: 0,
            counts: Counts::default(),
            parent: None,
            entry: None,
            source: None,
            assembly: Vec::new(),
            trial: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CodeKind {
    /// A loop in the machine code.
    Loop {
        /// The number of loops around it in its function.
        depth: usize,
        /// How often its header was executed.
        iterations: f64,
    },
    /// The part of a function that is in none of its loops.
    OutsideLoops,
    /// All spin loops, thread runtimes and `sched_yield`.
    Waiting,
    /// Code that is in no file, such as a JIT compiler's output, and in no known loop.
    Generated,
}

impl CodeKind {
    pub fn is_loop(self) -> bool {
        matches!(self, Self::Loop { .. })
    }
}

/// A line in a source function, as far as the debugging information gives it.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceLocation {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl SourceLocation {
    /// Whether the line is in a language's standard library, in an installed package, or in code that has no file.
    pub fn is_in_library(&self) -> bool {
        const PARTS: &[&str] = &[
            "/usr/include/",
            "/usr/lib/",
            "/include/c++/",
            "/rustc/",
            "/rustlib/src/",
            "/.cargo/registry/",
            "/src/runtime/",
            "/usr/share/go",
            "/usr/local/go/",
            "/site-packages/",
            "/dist-packages/",
            "/lib/python3",
        ];
        self.file.as_ref().is_some_and(|file| {
            file.starts_with('<') || PARTS.iter().any(|part| file.contains(part))
        })
    }
}

/// The source that some code was compiled from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourceRange {
    /// The source function, which may have been inlined into the compiled one.
    pub function: Option<String>,
    pub file: String,
    /// The line that identifies the code, such as a loop's `for`.
    pub line: u32,
    /// The calls through which the code was inlined, the outermost first.
    pub inlined_from: Vec<SourceLocation>,
    /// The lines that it spans: a loop's statement, if the file could be read.
    pub span: RangeInclusive<u32>,
    /// What it did on each line. The line of an inlined call includes the function's work.
    pub lines: BTreeMap<u32, LineWork>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct LineWork {
    pub cpu_seconds: f64,
    pub flops: f64,
    pub l1_misses: f64,
}

impl std::ops::AddAssign for LineWork {
    fn add_assign(&mut self, other: Self) {
        self.cpu_seconds += other.cpu_seconds;
        self.flops += other.flops;
        self.l1_misses += other.l1_misses;
    }
}
