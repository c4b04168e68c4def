//! LIKWID's event sets: reads them from group files and event strings, and translates them into
//! groups that eaves can count.

mod built_in;
mod event_set;
mod event_string;
mod file;
mod library;
mod names;
mod translate;

pub use event_set::{CUSTOM, Constants, Counter, EventSet, Input, Metric};
pub use library::Library;
pub use names::known_names;
pub use translate::{Source, Translation};

#[cfg(test)]
mod installed;
#[cfg(test)]
mod tests;
