//! The code that ran: modules, functions and loops, with their places in the source.

use serde::{Deserialize, Serialize};

use crate::counts::Counts;

/// An executable or a shared library.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Module {
    pub path: String,
}

impl Module {
    /// The path that stands for all code that is in no file. Its addresses are those in memory.
    pub const GENERATED: &str = "[generated]";

    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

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
    /// Whether the instrumented run executed it. If not, its loops are unknown.
    pub was_instrumented: bool,
}

/// The unit that counts and samples are attributed to. It excludes its inner loops and the functions
/// that it calls.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Code {
    pub kind: CodeKind,
    /// An index in `Profile::functions`. Waiting belongs to no function, and all generated code to one.
    pub function: Option<usize>,
    /// The address of a loop's header, or else of the function's start.
    pub address: u64,
    pub counts: Counts,
    /// Its place in the source. Reading debugging information is slow, so it is done only for the
    /// code that a report lists.
    pub source: Option<SourceRange>,
}

impl Code {
    /// Creates code that has no function and no counts.
    pub fn new(kind: CodeKind) -> Self {
        Self { kind, function: None, address: 0, counts: Counts::default(), source: None }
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
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceLocation {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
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
    /// The text of its lines, with some context. It is empty if the file was not read.
    pub excerpt: Vec<SourceLine>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourceLine {
    pub line: u32,
    pub text: String,
    /// The time of the code's samples on this line, if it has any.
    pub cpu_seconds: Option<f64>,
}
