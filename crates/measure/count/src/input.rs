//! Rewinds standard input, so that a second run of the program reads the same as the first.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileTypeExt;

/// The state of standard input before a run.
pub enum StandardInput {
    File {
        file: File,
        position: u64,
    },
    Pipe {
        pipe: File,
        state: PipeState,
    },
    /// Standard input is a terminal, or is closed.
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
    // SAFETY: `poll` gets one valid `pollfd`, and FIONREAD writes one `c_int`. Both are local
    // variables.
    unsafe {
        libc::poll(&mut watched, 1, 0);
        libc::ioctl(pipe.as_raw_fd(), libc::FIONREAD, &mut waiting_bytes);
    }
    PipeState { waiting_bytes, writer_has_gone: watched.revents & libc::POLLHUP != 0 }
}

impl StandardInput {
    pub fn record() -> Self {
        let Ok(mut file) = std::io::stdin().as_fd().try_clone_to_owned().map(File::from) else {
            return Self::Other;
        };
        match file.stream_position() {
            Ok(position) => Self::File { file, position },
            Err(_) if file.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo()) => {
                let state = state_of(&file);
                Self::Pipe { pipe: file, state }
            }
            Err(_) => Self::Other,
        }
    }

    /// Returns false if the first run may have read from a pipe, because the pipe's state has
    /// changed or its writer could have refilled it.
    pub fn rewind(self) -> bool {
        match self {
            Self::File { mut file, position } => file.seek(SeekFrom::Start(position)).is_ok(),
            Self::Pipe { pipe, state: before } => {
                state_of(&pipe) == before && (before.waiting_bytes == 0 || before.writer_has_gone)
            }
            Self::Other => true,
        }
    }
}
