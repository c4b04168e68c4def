//! Reads what users type (files, TOML, units), and words the messages about it.

mod file;
mod mistake;
mod phrases;
mod printable;
mod shell;
mod suggest;
pub mod toml;
pub mod units;
mod value;

pub use file::{
    MAX_FILE_BYTES, config_directories, decode, decode_typed, files_in, has_extension, read,
    read_bytes, stem,
};
pub use mistake::Mistake;
pub use phrases::{counted, some_of};
pub use printable::{is_unprintable, printable, printable_lines};
pub use shell::command_line;
pub use suggest::nearest;
pub use value::{ValueError, deserialize_text};
