//! Starts a user's program the way a shell would, and hands it files and shared memory.

mod cache;
mod child;
mod error;
mod executable;
mod exit;
mod input;
mod process_tree;
mod program;
mod scratch;
mod shared;
mod signals;
mod usage;

pub use cache::{Bundle, CacheError, Embedded, find_in_cache, write_to_cache};
pub use child::{Held, Outcome, Running, Zombie};
pub use error::LaunchError;
pub use executable::Linkage;
pub use exit::Exit;
pub use input::{InputError, RepeatedInput};
pub use process_tree::{children_of, threads_below, threads_of, usage_below};
pub use program::Program;
pub use scratch::{Scratch, scratch};
pub use shared::SharedMemory;
pub use signals::{Interruptions, is_ignored};
pub use usage::Usage;
