//! The input from which a basic block is traced and added to the profile.

use eaves_shared_profile::SharedProfile;

use crate::x86::analysis::AnalysedInstruction;
use crate::x86::modules::Module;

/// A basic block to trace, with what tracing needs to know about the run.
pub struct BlockRequest<'a> {
    pub shared_profile: SharedProfile<'a>,
    pub line_bytes: u32,
    pub module: Option<&'a Module>,
    pub block: &'a [AnalysedInstruction<'a>],
    /// Whether the engine only needs the length of the code again.
    pub is_retranslation: bool,
    /// Whether the engine lets a loop iterate without leaving the block.
    pub may_loop: &'a dyn Fn() -> bool,
    /// Is told the first word of each kind of long-form record that the block writes.
    pub on_descriptor: &'a dyn Fn(u64),
}
