//! Who is calling, as the kernel tells it. Nothing that a caller says is believed.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::{fmt, io};

use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};

use crate::Kernel;

/// The kernel's NGROUPS_MAX.
const MAX_GROUPS: usize = 65_536;
const MAX_GENERATIONS: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Caller {
    pub uid: u32,
    pub pid: i32,
}

impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} of user {}", self.pid, self.uid)
    }
}

impl Caller {
    /// The other end of a connection, with the groups that it had when it connected.
    pub fn of(stream: &UnixStream) -> io::Result<(Self, Vec<u32>)> {
        let peer = getsockopt(stream, PeerCredentials)?;
        let mut groups = vec![0u32; MAX_GROUPS];
        let mut bytes = size_of_val(&groups[..]) as libc::socklen_t;
        // SAFETY: the kernel writes at most `bytes` bytes, and says how many.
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
        Ok((Self { uid: peer.uid(), pid: peer.pid() }, groups))
    }

    pub(crate) fn descends_from(self, kernel: &dyn Kernel, ancestor: i32) -> bool {
        // The name comes before, and may hold anything, so count from the last bracket.
        let parent = |pid: &i32| {
            let stat = kernel.read(&format!("proc/{pid}/stat")).ok()?;
            stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok().filter(|&pid| pid > 0)
        };
        std::iter::successors(parent(&self.pid), parent)
            .take(MAX_GENERATIONS)
            .any(|pid| pid == ancestor)
    }
}
