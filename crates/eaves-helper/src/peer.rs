//! Identifies the caller from the credentials that the kernel reports. Nothing that a caller says
//! is trusted.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::{fmt, io};

use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};

use crate::kernel::Kernel;

/// The kernel's NGROUPS_MAX.
const MAX_GROUPS: usize = 65_536;
const MAX_GENERATIONS: usize = 1000;

/// The process at the other end of a connection.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Caller {
    pub uid: u32,
    pub pid: i32,
}

/// A caller, with the groups that decide whether it is served.
pub(crate) struct Peer {
    pub caller: Caller,
    pub groups: Vec<u32>,
}

impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} of user {}", self.pid, self.uid)
    }
}

impl Caller {
    /// Identifies the peer of a connection, with the groups that it had when it connected.
    pub(crate) fn of(stream: &UnixStream) -> io::Result<Peer> {
        let peer = getsockopt(stream, PeerCredentials)?;
        let mut groups = vec![0u32; MAX_GROUPS];
        let mut bytes = size_of_val(&groups[..]) as libc::socklen_t;
        // SAFETY: `buffer` is valid for `bytes` bytes. The kernel writes no more than that, and
        // stores the length in `bytes`.
        let status = unsafe {
            let buffer = groups.as_mut_ptr().cast();
            libc::getsockopt(
                stream.as_raw_fd(),
                libc::SOL_SOCKET,
                libc::SO_PEERGROUPS,
                buffer,
                &mut bytes,
            )
        };
        nix::errno::Errno::result(status)?;
        groups.truncate(bytes as usize / size_of::<u32>());
        groups.push(peer.gid());
        Ok(Peer { caller: Self { uid: peer.uid(), pid: peer.pid() }, groups })
    }

    pub(crate) fn descends_from(self, kernel: &dyn Kernel, ancestor: i32) -> bool {
        // The process name comes first and may contain anything, so fields are counted from the
        // last parenthesis.
        let parent = |pid: &i32| {
            let stat = kernel.read(&format!("proc/{pid}/stat")).ok()?;
            stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok().filter(|&pid| pid > 0)
        };
        std::iter::successors(parent(&self.pid), parent)
            .take(MAX_GENERATIONS)
            .any(|pid| pid == ancestor)
    }
}
