//! The way to root's rights: the administrator's helper or, for root, a keeper process of its own.
//! Both undo a connection's changes when it ends, so they survive `kill -9` of eaves.

use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};

use eaves_helper::{Answer, Gauge, Refusal, SOCKET, Session, receive, send};

use crate::Request;
use eaves_result::Problem;

pub trait Link {
    fn ask(&mut self, request: &Request) -> Result<Answer, Problem>;

    /// Gives warnings.
    fn order(&mut self, request: &Request) -> Result<Vec<String>, Problem> {
        match self.ask(request)? {
            Answer::Done { warnings } => Ok(warnings),
            Answer::Values(_) => Err(garbled()),
        }
    }

    /// One for each gauge.
    fn read(&mut self, gauges: &[Gauge]) -> Vec<Result<u64, Problem>> {
        match self.ask(&Request::Read(gauges.to_vec())) {
            Ok(Answer::Values(values)) if values.len() == gauges.len() => {
                values.into_iter().map(|value| value.map_err(from_helper)).collect()
            }
            other => vec![Err(other.err().unwrap_or_else(garbled)); gauges.len()],
        }
    }
}

/// The helper uses no other crate of eaves, so it has its own type for a cause and a remedy.
pub(crate) fn from_helper(refusal: Refusal) -> Problem {
    Problem::new(refusal.cause, refusal.remedy)
}

fn garbled() -> Problem {
    Problem::new(
        "the helper's answer does not fit the request",
        "install eaves and its helper from one release",
    )
}

impl Link for Session<'_> {
    fn ask(&mut self, request: &Request) -> Result<Answer, Problem> {
        self.answer(request).map_err(from_helper)
    }
}

/// For a copy of another machine's files.
pub struct Unlinked;

impl Link for Unlinked {
    fn ask(&mut self, _: &Request) -> Result<Answer, Problem> {
        Err(Problem::new(
            "a copy of a machine's files holds nothing that root alone can read",
            "run without --root",
        ))
    }
}

/// It connects when it is first asked.
#[derive(Default)]
pub struct Privileged {
    connection: Option<Result<Connection, Problem>>,
}

struct Connection {
    stream: BufReader<UnixStream>,
    keeper: Option<Child>,
}

impl Privileged {
    /// The hidden command that makes this executable call [`Self::keep`].
    pub const KEEPER_COMMAND: &str = "keeper";

    /// Is the keeper, on the connection that is its standard input.
    pub fn keep() -> io::Result<()> {
        use std::os::fd::AsFd;
        // Out of reach of the terminal, and of what is sent to eaves's group or name.
        let _ = nix::unistd::setsid();
        let _ = std::fs::write("/proc/self/comm", "eaves-keeper");
        eaves_helper::keep(io::stdin().as_fd().try_clone_to_owned()?.into())
    }

    /// Whether the other side went away. What it had changed may still be in force.
    pub fn is_lost(&self) -> bool {
        matches!(&self.connection, Some(Err(refusal)) if *refusal == lost())
    }
}

fn lost() -> Problem {
    Problem::new(
        "the process that held root's rights for eaves has ended",
        "run `eaves restore`, and measure again",
    )
}

impl Link for Privileged {
    fn ask(&mut self, request: &Request) -> Result<Answer, Problem> {
        let slot = self.connection.get_or_insert_with(Connection::open);
        let stream = &mut slot.as_mut().map_err(|refusal| refusal.clone())?.stream;
        // A helper that has refused us and hung up has still left its reason.
        let _ = send(stream.get_mut(), request);
        match receive::<Result<Answer, Refusal>>(stream) {
            Ok(Some(answer)) => answer.map_err(from_helper),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(garbled()),
            Ok(None) | Err(_) => {
                *slot = Err(lost());
                Err(lost())
            }
        }
    }
}

impl Connection {
    fn open() -> Result<Self, Problem> {
        if nix::unistd::geteuid().is_root() {
            return Self::to_keeper().map_err(|error| {
                Problem::new(
                    format!("cannot start the process that would undo the change: {error}"),
                    "mount /proc",
                )
            });
        }
        let stream = UnixStream::connect(SOCKET).map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => Problem::new(
                "this takes root's rights, and you are not in the helper's group",
                format!("ask root to add you to the group of {SOCKET}, and log in again"),
            ),
            _ => Problem::new(
                "this takes root's rights, and no helper is running",
                "run eaves with sudo, or have root install eaves-helper; see docs/helper.md",
            ),
        })?;
        Ok(Self { stream: BufReader::new(stream), keeper: None })
    }

    fn to_keeper() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new("/proc/self/exe");
        command.arg(Privileged::KEEPER_COMMAND).env_clear().current_dir("/");
        let keeper = command
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { stream: BufReader::new(ours), keeper: Some(keeper) })
    }
}

impl Drop for Connection {
    /// Returns once the other side has cleaned up, so that the next command finds the machine free.
    fn drop(&mut self) {
        let _ = self.stream.get_ref().shutdown(Shutdown::Write);
        let _ = io::copy(&mut self.stream, &mut io::sink());
        let _ = self.keeper.as_mut().map(Child::wait);
    }
}
