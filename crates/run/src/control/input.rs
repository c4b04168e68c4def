//! Gives every run of a series, and every copy within a run, the same standard input.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::thread::JoinHandle;

use nix::fcntl::{FcntlArg, OFlag, SpliceFFlags, fcntl, tee};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::unistd::{dup2_stdin, pipe2};

pub enum RepeatedInput {
    /// A regular file, which each run reads from the offset `start`.
    File { file: File, start: u64 },
    /// A pipe that no run has read yet.
    Pipe(File),
    /// A pipe that a run is reading while a thread records it. Closing `stop` ends that thread.
    Recording { source: File, recorder: JoinHandle<io::Result<File>>, stop: OwnedFd },
    /// A terminal, or a pipe that the program does not read.
    Inherited,
}

impl RepeatedInput {
    pub fn new() -> io::Result<Self> {
        let mut file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let kind = file.metadata()?.file_type();
        Ok(match () {
            () if kind.is_fifo() => Self::Pipe(file),
            () if kind.is_file() => {
                let start = file.stream_position()?;
                Self::File { file, start }
            }
            () => Self::Inherited,
        })
    }

    /// Whether the input is a pipe that has not been recorded yet. Only one copy of the program can
    /// read that.
    pub fn is_unread_pipe(&self) -> bool {
        matches!(self, Self::Pipe(_))
    }

    /// Makes the input this process's standard input, for the next child to inherit.
    pub fn prepare_run(&mut self) -> io::Result<()> {
        match self {
            Self::File { file, start } => {
                // Reopening gives the file an offset of its own. That fails if the user only
                // inherited the descriptor and may not open the file.
                let reopened = File::open(format!("/proc/self/fd/{}", file.as_raw_fd()));
                let mut own = reopened.or_else(|_| file.try_clone())?;
                own.seek(SeekFrom::Start(*start))?;
                dup2_stdin(own)?;
            }
            Self::Pipe(source) => {
                let ((reader, writer), (stopped, stop)) =
                    (pipe2(OFlag::O_CLOEXEC)?, pipe2(OFlag::O_CLOEXEC)?);
                // With a capacity of one buffer, the pipe becomes writable only when the program
                // has read everything.
                fcntl(&writer, FcntlArg::F_SETPIPE_SZ(1))?;
                dup2_stdin(&reader)?;
                let (source, own, copy) =
                    (source.try_clone()?, source.try_clone()?, tempfile::tempfile()?);
                // The new thread must leave every signal to the thread that waits for the program.
                let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
                let recorder = std::thread::Builder::new()
                    .spawn(move || record(&own, [reader, writer], &stopped, copy));
                mask.thread_set_mask()?;
                *self = Self::Recording { source, recorder: recorder?, stop };
            }
            Self::Recording { .. } | Self::Inherited => {}
        }
        Ok(())
    }

    /// Ends the recording. Later runs read what this run has read.
    pub fn finish_run(&mut self) -> io::Result<()> {
        *self = match std::mem::replace(self, Self::Inherited) {
            Self::Recording { source, recorder, stop } => {
                drop(stop);
                let copy = recorder.join().map_err(|_| io::Error::other("cannot copy it"))??;
                dup2_stdin(source)?;
                if copy.metadata()?.len() == 0 {
                    Self::Inherited
                } else {
                    Self::File { file: copy, start: 0 }
                }
            }
            other => other,
        };
        Ok(())
    }
}

/// Forwards `source` to the program's pipe, and moves to `copy` what the program has read. The rest
/// stays in `source`, because it may be endless or meant for a later command.
fn record(
    source: &File,
    [reader, writer]: [OwnedFd; 2],
    stopped: &OwnedFd,
    mut copy: File,
) -> io::Result<File> {
    let is_ready = |wanted: PollFd<'_>| {
        let mut watched = [wanted, PollFd::new(stopped.as_fd(), PollFlags::POLLIN)];
        poll(&mut watched, PollTimeout::NONE)?;
        io::Result::Ok(watched[1].any() == Some(false))
    };
    while is_ready(PollFd::new(source.as_fd(), PollFlags::POLLIN))? {
        let offered = tee(source, &writer, 1 << 20, SpliceFFlags::empty())? as u64;
        if offered == 0 {
            break;
        }
        if !is_ready(PollFd::new(writer.as_fd(), PollFlags::POLLOUT))? {
            fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
            let unread = File::from(reader).read(&mut vec![0; offered as usize]).unwrap_or(0);
            io::copy(&mut source.take(offered - unread as u64), &mut copy)?;
            break;
        }
        io::copy(&mut source.take(offered), &mut copy)?;
    }
    Ok(copy)
}
