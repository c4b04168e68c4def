//! The connection to a helper that runs as root: the daemon that an administrator installed or,
//! when root runs eaves, a private helper process. Either one undoes a connection's changes when it
//! closes, so they are undone even after `kill -9` of eaves.

use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};

use eaves_helper::{Answer, Gauge, Refusal, Request, SOCKET, Session, receive, send};

use eaves_result::Problem;

/// Something that carries out requests with root's privileges.
pub trait Helper {
    fn request(&mut self, request: &Request) -> Result<Answer, Problem>;

    /// Sends a request that changes something, and returns the helper's warnings.
    fn execute(&mut self, request: &Request) -> Result<Vec<String>, Problem> {
        match self.request(request)? {
            Answer::Done { warnings } => Ok(warnings),
            Answer::Values(_) => Err(mismatched_answer()),
        }
    }

    /// Reads the gauges in one request, and returns one value for each.
    fn read(&mut self, gauges: &[Gauge]) -> Vec<Result<u64, Problem>> {
        match self.request(&Request::Read(gauges.to_vec())) {
            Ok(Answer::Values(values)) if values.len() == gauges.len() => {
                values.into_iter().map(|value| value.map_err(to_problem)).collect()
            }
            other => vec![Err(other.err().unwrap_or_else(mismatched_answer)); gauges.len()],
        }
    }
}

/// Converts the helper's own error type, which exists because the helper uses no other crate of
/// eaves.
pub fn to_problem(refusal: Refusal) -> Problem {
    Problem::new(refusal.cause, refusal.remedy)
}

fn mismatched_answer() -> Problem {
    Problem::new(
        "the helper's answer does not match the request",
        "install eaves and its helper from the same release",
    )
}

impl Helper for Session<'_> {
    fn request(&mut self, request: &Request) -> Result<Answer, Problem> {
        self.answer(request).map_err(to_problem)
    }
}

/// Refuses every request. It stands in for the helper when eaves reads a copy of a machine's files.
pub struct NoHelper;

impl Helper for NoHelper {
    fn request(&mut self, _: &Request) -> Result<Answer, Problem> {
        Err(Problem::new(
            "a copy of a machine's files lacks the values that only root can read",
            "run without --root",
        ))
    }
}

/// The connection to this machine's helper. It is opened by the first request.
#[derive(Default)]
pub struct HelperConnection {
    connection: Option<Result<Connection, Problem>>,
}

struct Connection {
    stream: BufReader<UnixStream>,
    private_helper: Option<Child>,
}

impl HelperConnection {
    /// The hidden command that makes this executable call [`Self::serve_parent`].
    pub const PRIVATE_HELPER_COMMAND: &str = "keeper";

    /// Runs as the private helper, which serves its parent on the socket that is its standard
    /// input.
    pub fn serve_parent() -> io::Result<()> {
        use std::os::fd::AsFd;
        // A session and a name of its own keep away the signals of the terminal, and those sent to
        // eaves's process group or name.
        let _ = nix::unistd::setsid();
        let _ = std::fs::write("/proc/self/comm", "eaves-keeper");
        eaves_helper::serve_parent(io::stdin().as_fd().try_clone_to_owned()?.into())
    }

    /// Whether the helper has ended. Its changes may still be in force.
    pub fn is_lost(&self) -> bool {
        matches!(&self.connection, Some(Err(refusal)) if *refusal == connection_lost())
    }
}

fn connection_lost() -> Problem {
    Problem::new(
        "the privileged helper process has ended",
        "run `eaves restore`, and measure again",
    )
}

impl Helper for HelperConnection {
    fn request(&mut self, request: &Request) -> Result<Answer, Problem> {
        let slot = self.connection.get_or_insert_with(Connection::open);
        let stream = &mut slot.as_mut().map_err(|refusal| refusal.clone())?.stream;
        // Sending may fail because the helper refused us and closed the socket. Its reason can
        // still be read.
        let _ = send(stream.get_mut(), request);
        match receive::<Result<Answer, Refusal>>(stream) {
            Ok(Some(answer)) => answer.map_err(to_problem),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(mismatched_answer()),
            Ok(None) | Err(_) => {
                *slot = Err(connection_lost());
                Err(connection_lost())
            }
        }
    }
}

impl Connection {
    fn open() -> Result<Self, Problem> {
        if nix::unistd::geteuid().is_root() {
            return Self::to_private_helper().map_err(|error| {
                Problem::new(
                    format!("cannot start the process that would undo the change: {error}"),
                    "mount /proc",
                )
            });
        }
        let stream = UnixStream::connect(SOCKET).map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => Problem::new(
                "this needs root privileges, and you are not in the helper's group",
                format!("ask root to add you to the group of {SOCKET}, and log in again"),
            ),
            _ => Problem::new(
                "this needs root privileges, and no helper is running",
                "run eaves with sudo, or have root install eaves-helper; see docs/helper.md",
            ),
        })?;
        Ok(Self { stream: BufReader::new(stream), private_helper: None })
    }

    fn to_private_helper() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new("/proc/self/exe");
        command.arg(HelperConnection::PRIVATE_HELPER_COMMAND).env_clear().current_dir("/");
        let child = command
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { stream: BufReader::new(ours), private_helper: Some(child) })
    }
}

impl Drop for Connection {
    /// Waits until the helper has undone the changes, so that the next command finds the machine
    /// free.
    fn drop(&mut self) {
        let _ = self.stream.get_ref().shutdown(Shutdown::Write);
        let _ = io::copy(&mut self.stream, &mut io::sink());
        let _ = self.private_helper.as_mut().map(Child::wait);
    }
}
