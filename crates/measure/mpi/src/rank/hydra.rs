//! Derives an id for a launch under Hydra, MPICH's launcher, which does not give one.

/// The id of Hydra's proxy process on this host, which created every rank's PMI socket.
pub fn proxy() -> Option<i32> {
    let descriptor: i32 = crate::variable("PMI_FD")?.parse().ok()?;
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: The kernel checks the descriptor, and writes at most `size` bytes.
    let failed = unsafe {
        libc::getsockopt(
            descriptor,
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut size,
        )
    };
    (failed == 0).then_some(peer.pid)
}

/// The host and port that the proxies of all hosts report to, which identify the launch.
pub fn launch_id() -> Option<String> {
    let words = std::fs::read_to_string(format!("/proc/{}/cmdline", proxy()?)).ok()?;
    let address = words.split('\0').skip_while(|word| *word != "--control-port").nth(1)?;
    Some(address.replace(':', "-"))
}
