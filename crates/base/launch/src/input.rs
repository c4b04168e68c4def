//! Gives every run of a program, and every copy within a run, the same standard input.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::sync::Arc;
use std::thread::JoinHandle;

use nix::fcntl::{FcntlArg, SpliceFFlags, fcntl, tee};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, SigmaskHow};

use crate::program::Program;

/// The most piped input that is kept for later runs.
const MAX_KEPT_BYTES: u64 = 1 << 30;
/// Up to this amount, a pipe is passed on page by page and loses only what the program has read.
/// Beyond it, eaves reads ahead, because so many handovers would slow the program.
const EXACT_BYTES: u64 = 1 << 20;
/// The usual capacity of a pipe.
const PIPE_BYTES: usize = 1 << 16;

/// Why a run cannot get the first run's input.
#[derive(Debug, Clone, thiserror::Error)]
pub enum InputError {
    #[error("the program read over {} GiB from a pipe, which is the most that eaves keeps", MAX_KEPT_BYTES >> 30)]
    TooLong,
    #[error("the program's standard input cannot be kept for another run: {0}")]
    System(Arc<io::Error>),
}

impl From<io::Error> for InputError {
    fn from(cause: io::Error) -> Self {
        Self::System(cause.into())
    }
}

/// The standard input of a series of runs. With the default, each run simply inherits it.
#[derive(Default)]
pub struct RepeatedInput(State);

#[derive(Default)]
enum State {
    /// A terminal, a socket, or a pipe that the program does not read.
    #[default]
    Inherited,
    /// A file that each run reads from the offset `start`. The first run inherits it.
    File {
        file: File,
        start: u64,
        is_first: bool,
    },
    /// A pipe that no run has read yet.
    Pipe {
        source: File,
        limit: u64,
    },
    /// A pipe that a run is reading while a thread records it. Closing `stop` ends that thread.
    Recording {
        recorder: JoinHandle<io::Result<Recording>>,
        stop: PipeWriter,
    },
    /// What the first run read from a pipe.
    Recorded(Arc<File>),
    Lost(InputError),
}

impl RepeatedInput {
    /// Takes note of this process's standard input, before the first run.
    pub fn of_this_process() -> Self {
        let input = io::stdin().as_fd().try_clone_to_owned();
        input.and_then(|input| Self::new(input.into(), MAX_KEPT_BYTES)).unwrap_or_default()
    }

    fn new(mut file: File, limit: u64) -> io::Result<Self> {
        let kind = file.metadata()?.file_type();
        Ok(Self(if kind.is_fifo() {
            State::Pipe { source: file, limit }
        } else if kind.is_file() || kind.is_block_device() {
            State::File { start: file.stream_position()?, file, is_first: true }
        } else {
            State::Inherited
        }))
    }

    /// Whether the input is a pipe that has not been recorded yet. Only one copy of the program can
    /// read that.
    pub fn is_unread_pipe(&self) -> bool {
        matches!(self.0, State::Pipe { .. })
    }

    /// Returns a copy of the program that has the input from its start, for one run.
    pub fn give_to(&mut self, program: &Program) -> Result<Program, InputError> {
        Ok(Program { input: self.open()?.map(Arc::new), ..program.clone() })
    }

    /// Returns `None` if the run is to inherit this process's standard input.
    fn open(&mut self) -> Result<Option<OwnedFd>, InputError> {
        Ok(match &mut self.0 {
            State::Inherited | State::Recording { .. } => None,
            State::File { is_first: is_first @ true, .. } => {
                *is_first = false;
                None
            }
            State::File { file, start, .. } => {
                // Reopening gives the file an offset of its own. That fails if the user only
                // inherited the descriptor and may not open the file.
                let reopened = File::open(format!("/proc/self/fd/{}", file.as_raw_fd()));
                let mut own = reopened.or_else(|_| file.try_clone())?;
                own.seek(SeekFrom::Start(*start))?;
                Some(own.into())
            }
            State::Pipe { source, limit } => {
                let ((reader, writer), (stopped, stop)) = (io::pipe()?, io::pipe()?);
                // With a capacity of one page, the pipe becomes writable only when the program
                // has read everything.
                fcntl(&writer, FcntlArg::F_SETPIPE_SZ(1)).map_err(io::Error::from)?;
                let (source, own_reader) = (source.try_clone()?, reader.try_clone()?);
                let copy = Recording { file: Ok(None), bytes: 0, limit: *limit };
                let recorder = spawn(move || record(&source, own_reader, writer, &stopped, copy))?;
                self.0 = State::Recording { recorder, stop };
                Some(reader.into())
            }
            // A later run gets a pipe too, because a program may seek in a file or map it, and so
            // do different work.
            State::Recorded(file) => {
                let ((reader, writer), file) = (io::pipe()?, file.clone());
                spawn(move || play(&file, writer))?;
                Some(reader.into())
            }
            State::Lost(error) => return Err(error.clone()),
        })
    }

    /// Ends the recording. Later runs read what this run has read.
    pub fn finish_run(&mut self) {
        self.0 = match std::mem::take(&mut self.0) {
            State::Recording { recorder, stop } => {
                drop(stop);
                let copy = recorder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                match copy.map_err(InputError::from).and_then(|copy| copy.file) {
                    Ok(Some(file)) => State::Recorded(file.into()),
                    Ok(None) => State::Inherited,
                    Err(error) => State::Lost(error),
                }
            }
            other => other,
        };
    }
}

/// Starts a thread that leaves every signal to the thread that waits for the program.
fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let thread = std::thread::Builder::new().spawn(work);
    mask.thread_set_mask()?;
    thread
}

/// The copy of a pipe's contents. A failure ends only the copy, so the first run gets all its input.
struct Recording {
    /// The file is made when the program first reads something.
    file: Result<Option<File>, InputError>,
    bytes: u64,
    limit: u64,
}

impl Recording {
    /// Moves bytes that are waiting in `source` to the copy.
    fn take(&mut self, mut source: &File, count: usize) -> io::Result<()> {
        let mut taken = vec![0; count];
        source.read_exact(&mut taken)?;
        self.bytes += count as u64;
        if count > 0 {
            self.file = std::mem::replace(&mut self.file, Ok(None)).and_then(|file| {
                if self.bytes > self.limit {
                    return Err(InputError::TooLong);
                }
                let mut file = file.map_or_else(tempfile::tempfile, Ok)?;
                file.write_all(&taken)?;
                Ok(Some(file))
            });
        }
        Ok(())
    }
}

/// Forwards `source` to the program's pipe as it arrives, and moves to `copy` what the program has
/// read. The rest stays in `source`, because it may be endless or meant for a later command.
fn record(
    source: &File,
    reader: PipeReader,
    writer: PipeWriter,
    stopped: &PipeReader,
    mut copy: Recording,
) -> io::Result<Recording> {
    let is_ready = |wanted: PollFd<'_>| {
        let mut watched = [wanted, PollFd::new(stopped.as_fd(), PollFlags::POLLIN)];
        // A signal that stops and continues eaves can interrupt the wait.
        while poll(&mut watched, PollTimeout::NONE) == Err(nix::Error::EINTR) {}
        watched[1].any() == Some(false)
    };
    let mut reads_ahead = false;
    while is_ready(PollFd::new(source.as_fd(), PollFlags::POLLIN)) {
        let offered = tee(source, &writer, PIPE_BYTES, SpliceFFlags::empty())?;
        if offered == 0 {
            break;
        }
        if !is_ready(PollFd::new(writer.as_fd(), PollFlags::POLLOUT)) {
            // Without a writer, the pipe ends after what the program has left in it.
            drop(writer);
            let unread = io::copy(&mut &reader, &mut io::sink())? as usize;
            copy.take(source, offered.saturating_sub(unread))?;
            break;
        }
        copy.take(source, offered)?;
        if !reads_ahead && copy.bytes > EXACT_BYTES {
            reads_ahead = true;
            // If the user's quota for pipes is used up, the input is only slower.
            let _ = fcntl(&writer, FcntlArg::F_SETPIPE_SZ(PIPE_BYTES as i32));
        }
    }
    Ok(copy)
}

/// Writes a recording to the program's pipe, until it ends or the pipe has no reader left.
fn play(file: &File, mut writer: PipeWriter) -> io::Result<()> {
    let (mut buffer, mut offset) = (vec![0; PIPE_BYTES], 0);
    while let count @ 1.. = file.read_at(&mut buffer, offset)? {
        writer.write_all(&buffer[..count])?;
        offset += count as u64;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pipes `data` into an input with this limit, and reads it twice as a program would.
    fn read_twice(data: &[u8], limit: u64) -> [Result<Vec<u8>, InputError>; 2] {
        let (reader, mut writer) = io::pipe().unwrap();
        let mut input = RepeatedInput::new(OwnedFd::from(reader).into(), limit).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || writer.write_all(data).unwrap());
            [(); 2].map(|()| {
                let mut read = Vec::new();
                File::from(input.open()?.unwrap()).read_to_end(&mut read).unwrap();
                input.finish_run();
                Ok(read)
            })
        })
    }

    #[test]
    fn input_up_to_the_limit_is_repeated_and_more_still_reaches_the_first_run() {
        let data: Vec<u8> = (0..EXACT_BYTES).flat_map(|n| (n as u32).to_le_bytes()).collect();
        let [first, second] = read_twice(&data, data.len() as u64);
        assert!(first.unwrap() == data && second.unwrap() == data);

        for limit in [data.len() as u64 - 1, 10] {
            let [first, second] = read_twice(&data, limit);
            assert!(first.unwrap() == data && matches!(second, Err(InputError::TooLong)));
        }
    }
}
