//! Starts a user's program the way a shell would, and hands it files and shared memory.

mod cache;
mod child;
mod executable;
mod program;
mod shared;
mod signals;

pub use cache::{Bundle, CacheError, Embedded, find_in_cache, write_to_cache};
pub use child::{Exit, Held, Outcome, Running, Usage, Zombie};
pub use executable::Linkage;
pub use program::{LaunchError, Program};
pub use shared::SharedMemory;
