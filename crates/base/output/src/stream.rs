//! Writes to a descriptor that is already open: a terminal, a pipe, a device, or a file that the shell opened.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use crate::signals::terminating_signals;

/// How long a reader may stall while a signal is pending.
const STALL_TIMEOUT_MS: u16 = 2000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub(crate) fn open(self) -> io::Result<OpenStream> {
        let descriptor = match self {
            Self::Stdout => io::stdout().as_fd().try_clone_to_owned()?,
            Self::Stderr => io::stderr().as_fd().try_clone_to_owned()?,
        };
        Ok(OpenStream::new(descriptor.into()))
    }
}

/// Prints to standard error in one write, as the program and other ranks write there too. Errors
/// are ignored.
pub fn print_error(text: &str) {
    let text = eaves_text::printable_lines(text);
    let _ = Stream::Stderr.open().and_then(|mut stderr| stderr.write_all(text.as_bytes()));
}

/// A writer that waits for a slow reader, also where the user's program has left the stream non-blocking.
pub(crate) struct OpenStream {
    pub file: File,
}

impl OpenStream {
    /// A pipe is reopened, so that making it non-blocking affects no other process.
    pub fn new(file: File) -> Self {
        let is_pipe = file.metadata().is_ok_and(|found| found.file_type().is_fifo());
        let reopen = || {
            let path = format!("/proc/self/fd/{}", file.as_raw_fd());
            File::options().write(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path).ok()
        };
        Self { file: is_pipe.then(reopen).flatten().unwrap_or(file) }
    }

    /// Signals are blocked during a write, so without a timeout a stalled reader would make eaves
    /// impossible to interrupt.
    fn wait_for_room(&self) -> io::Result<()> {
        let signals = SignalFd::with_flags(&terminating_signals(), SfdFlags::SFD_CLOEXEC)?;
        let room = || PollFd::new(self.file.as_fd(), PollFlags::POLLOUT);
        let signal = PollFd::new(signals.as_fd(), PollFlags::POLLIN);
        let ready = poll(&mut [room(), signal], PollTimeout::NONE);
        match ready.and_then(|_| poll(&mut [room()], STALL_TIMEOUT_MS)) {
            Ok(0) => Err(io::Error::other("a signal arrived while the pipe's reader was stalled")),
            Ok(_) | Err(Errno::EINTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

impl Write for OpenStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.file.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.wait_for_room()?,
                written => return written,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
