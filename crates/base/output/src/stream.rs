//! Writing to what is open already: a terminal, a pipe, a device, or a file that the shell opened.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use crate::signals::endings;

/// How long a reader may take nothing while a signal waits.
const PATIENCE_MS: u16 = 2000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub(crate) fn open(self) -> io::Result<Open> {
        let descriptor = match self {
            Self::Stdout => io::stdout().as_fd().try_clone_to_owned()?,
            Self::Stderr => io::stderr().as_fd().try_clone_to_owned()?,
        };
        Ok(Open::new(descriptor.into()))
    }
}

/// A remark, in one piece since the program and other ranks write there too. It may get lost.
pub fn print_error(text: &str) {
    let text = eaves_text::printable_lines(text);
    let _ = Stream::Stderr.open().and_then(|mut stderr| stderr.write_all(text.as_bytes()));
}

/// Waits for a slow reader, also where the user's program has left the stream non-blocking.
pub(crate) struct Open(pub File);

impl Open {
    /// A pipe is opened anew, so that eaves alone stops blocking on it.
    pub fn new(file: File) -> Self {
        let is_pipe = file.metadata().is_ok_and(|found| found.file_type().is_fifo());
        let reopen = || {
            let path = format!("/proc/self/fd/{}", file.as_raw_fd());
            File::options().write(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path).ok()
        };
        Self(is_pipe.then(reopen).flatten().unwrap_or(file))
    }

    /// Signals are held meanwhile, so a reader that is stuck would make eaves immortal.
    fn wait_for_room(&self) -> io::Result<()> {
        let signals = SignalFd::with_flags(&endings(), SfdFlags::SFD_CLOEXEC)?;
        let room = || PollFd::new(self.0.as_fd(), PollFlags::POLLOUT);
        let signal = PollFd::new(signals.as_fd(), PollFlags::POLLIN);
        let ready = poll(&mut [room(), signal], PollTimeout::NONE);
        match ready.and_then(|_| poll(&mut [room()], PATIENCE_MS)) {
            Ok(0) => Err(io::Error::other("a signal came, and the reader takes no more")),
            Ok(_) | Err(Errno::EINTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

impl Write for Open {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.0.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.wait_for_room()?,
                written => return written,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
