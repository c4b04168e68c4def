//! Standard input, which the second run of a replay should find as the first did.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileTypeExt;

pub enum Input {
    File(File, u64),
    Pipe(File, PipeState),
    /// A terminal, or nothing.
    Other,
}

#[derive(PartialEq)]
pub struct PipeState {
    waiting_bytes: libc::c_int,
    writer_has_gone: bool,
}

fn state_of(pipe: &File) -> PipeState {
    let mut watched = libc::pollfd { fd: pipe.as_raw_fd(), events: 0, revents: 0 };
    let mut waiting_bytes = 0;
    // SAFETY: each call writes to the one value that it is given.
    unsafe {
        libc::poll(&mut watched, 1, 0);
        libc::ioctl(pipe.as_raw_fd(), libc::FIONREAD, &mut waiting_bytes);
    }
    PipeState { waiting_bytes, writer_has_gone: watched.revents & libc::POLLHUP != 0 }
}

impl Input {
    pub fn note() -> Self {
        let Ok(mut file) = std::io::stdin().as_fd().try_clone_to_owned().map(File::from) else {
            return Self::Other;
        };
        match file.stream_position() {
            Ok(position) => Self::File(file, position),
            Err(_) if file.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo()) => {
                let state = state_of(&file);
                Self::Pipe(file, state)
            }
            Err(_) => Self::Other,
        }
    }

    /// False if the first run may have taken something from a pipe: it has changed, or is being refilled.
    pub fn rewind(self) -> bool {
        match self {
            Self::File(mut file, position) => file.seek(SeekFrom::Start(position)).is_ok(),
            Self::Pipe(pipe, before) => {
                state_of(&pipe) == before && (before.waiting_bytes == 0 || before.writer_has_gone)
            }
            Self::Other => true,
        }
    }
}
