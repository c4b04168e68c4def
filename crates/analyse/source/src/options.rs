//! The compiler settings and problem sizes with which a source file is read.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// Values for macros, variables, parameters and structure members, by name.
pub type Sizes = BTreeMap<String, i64>;

pub struct Options<'a> {
    /// Macro names and values, as for a compiler's `-D`.
    pub defines: &'a [(String, String)],
    pub include_directories: &'a [PathBuf],
    /// The compiler flags. Some of them change the meaning of types.
    pub flags: &'a [String],
    /// Returns the compiler's predefined macros as `#define` lines. It is called only if an `#if`
    /// needs one.
    pub predefined: &'a dyn Fn() -> String,
}
