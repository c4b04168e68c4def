//! Text from users and for them: files as editors save them, TOML, units, near misses and lists.

mod file;
mod place;
mod printable;
mod suggest;
pub mod toml;
pub mod units;
mod value;
mod words;

pub use file::{
    MAX_FILE_BYTES, config_directories, decode, decode_typed, files_in, has_extension, read,
    read_bytes, stem,
};
pub use place::Mistake;
pub use printable::{is_unprintable, printable, printable_lines};
pub use suggest::nearest;
pub use value::{ValueError, deserialize_text};
pub use words::{counted, some_of};
