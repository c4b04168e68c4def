//! Reading what users type: files as editors save them, TOML, units and near misses.

mod file;
mod place;
mod suggest;
pub mod toml;
pub mod units;

pub use file::{MAX_FILE_BYTES, config_directories, decode, files_in, has_extension, read, stem};
pub use place::Mistake;
pub use suggest::nearest;
