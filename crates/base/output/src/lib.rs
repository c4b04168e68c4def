//! Writes files and streams, so that a full disk, a closed pipe or a signal destroys no file that was
//! there and loses no measurement. `docs/formats.md` describes the behaviour that users see.

mod destination;
mod draft;
mod error;
mod growing;
mod rescue;
mod signals;
mod stream;

pub use destination::{Destination, is_replaced, print};
pub use draft::{USUAL_MODE, put};
pub use error::Error;
pub use growing::Growing;
pub use rescue::save_copy;
pub use signals::{SignalsHeld, hold_signals, survive_file_size_limit};
pub use stream::{Stream, print_error};

/// Writes the whole of a result. After a failure it is called again, for another destination.
pub type Fill<'a> = &'a dyn Fn(&mut dyn std::io::Write) -> std::io::Result<()>;
