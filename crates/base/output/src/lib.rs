//! Writes files and streams, so that a full disk, a closed pipe or a signal destroys no file that was
//! there and loses no measurement. `docs/formats.md` has what users see of it.

mod destination;
mod draft;
mod growing;
mod rescue;
mod signals;
mod stream;

pub use destination::{Destination, Error, is_replaced, print};
pub use draft::{USUAL_MODE, put};
pub use growing::Growing;
pub use rescue::save_copy;
pub use signals::{SignalsHeld, hold_signals, survive_file_size_limit};
pub use stream::{Stream, print_error};

/// Writes the whole of a result. After a failure it is called again, for another place.
pub type Fill<'a> = &'a dyn Fn(&mut dyn std::io::Write) -> std::io::Result<()>;
