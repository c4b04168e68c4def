//! Tells which system calls would complete a read or a write that has ended early.

use std::os::unix::fs::{FileTypeExt, MetadataExt};

use libc::user_regs_struct as Registers;

use super::memory::read_stopped;

/// Linux takes no more buffers in one call.
pub const MAX_BUFFERS: usize = 1024;
/// Linux transfers no more in one call, so such a result is not early.
const MAX_BYTES: u64 = 0x7fff_f000;

/// A system call that transfers one buffer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Call {
    pub number: i64,
    pub arguments: [u64; 6],
    pub bytes: u64,
}

/// The calls for what a thread, which has just left a system call, would still have transferred without a stop.
pub fn of(tid: u32, registers: &Registers) -> Option<Vec<Call>> {
    let &Registers { orig_rax, rax: done, rdi, rsi, rdx, r10, .. } = registers;
    if !(1..MAX_BYTES).contains(&done) {
        return None;
    }
    let descriptor = || format!("/proc/{tid}/fd/{}", rdi as i32);
    let of_message = |is_received: bool| {
        let mut header = [0; 5];
        read_stopped(tid, rsi, &mut header)?;
        let [_, _, address, count, control] = header;
        // A plain call would drop the control messages that come with the rest.
        buffers(tid, address, count).filter(|_| !is_received || control == 0)
    };
    let (number, buffers, flags) = match orig_rax as i64 {
        libc::SYS_getrandom => (libc::SYS_getrandom, vec![[rdi, rsi]], rdx),
        number @ (libc::SYS_read | libc::SYS_write) => (number, vec![[rsi, rdx]], 0),
        number @ (libc::SYS_recvfrom | libc::SYS_sendto) => (number, vec![[rsi, rdx]], r10),
        libc::SYS_readv => (libc::SYS_read, buffers(tid, rsi, rdx)?, 0),
        libc::SYS_writev => (libc::SYS_write, buffers(tid, rsi, rdx)?, 0),
        libc::SYS_recvmsg => (libc::SYS_recvfrom, of_message(true)?, rdx),
        libc::SYS_sendmsg => (libc::SYS_sendto, of_message(false)?, rdx),
        _ => return None,
    };
    let call = |[start, bytes]: [u64; 2]| {
        let arguments = match number {
            libc::SYS_getrandom => [start, bytes, flags, 0, 0, 0],
            _ => [rdi, start, bytes, flags, 0, 0],
        };
        Call { number, arguments, bytes }
    };
    let calls: Vec<Call> = after(buffers, done).map(call).collect();
    let waits_for_all = flags as i32 & (libc::MSG_WAITALL | libc::MSG_PEEK) == libc::MSG_WAITALL;
    let is_early = !calls.is_empty()
        && match number {
            libc::SYS_read => is_endless(&descriptor()),
            libc::SYS_recvfrom => waits_for_all && is_stream(&descriptor()),
            _ => true,
        };
    is_early.then_some(calls)
}

fn buffers(tid: u32, address: u64, count: u64) -> Option<Vec<[u64; 2]>> {
    let mut buffers = vec![[0; 2]; MAX_BUFFERS.min(count as usize)];
    read_stopped(tid, address, buffers.as_flattened_mut())?;
    Some(buffers)
}

/// What is left of some buffers, each an address and a length, after this many bytes.
fn after(buffers: Vec<[u64; 2]>, mut done: u64) -> impl Iterator<Item = [u64; 2]> {
    buffers.into_iter().filter_map(move |[start, bytes]| {
        let used = bytes.min(done);
        done -= used;
        (used < bytes).then_some([start.wrapping_add(used), bytes - used])
    })
}

/// Whether a file is one such as `/dev/zero` or `/dev/urandom`.
fn is_endless(path: &str) -> bool {
    const MEMORY_DEVICES: u32 = 1;
    /// The kernel's log is among those, but gives one record at a time.
    const KERNEL_LOG: u32 = 11;
    std::fs::metadata(path).is_ok_and(|it| {
        it.file_type().is_char_device()
            && libc::major(it.rdev()) == MEMORY_DEVICES
            && libc::minor(it.rdev()) != KERNEL_LOG
    })
}

/// Other sockets give one message at a time, whatever the flags say.
fn is_stream(socket: &str) -> bool {
    const STREAMS: [&str; 4] = ["TCP", "TCPv6", "MPTCP", "UNIX-STREAM"];
    let protocol = xattr::get_deref(socket, "system.sockprotoname").ok().flatten();
    protocol.is_some_and(|it| STREAMS.iter().any(|name| it == [name.as_bytes(), b"\0"].concat()))
}

#[test]
fn the_rest_starts_within_a_buffer_and_skips_empty_ones() {
    let rest = |done| after(vec![[100, 10], [200, 0], [300, 20]], done).collect::<Vec<_>>();
    assert_eq!(rest(4), [[104, 6], [300, 20]]);
    assert_eq!(rest(10), [[300, 20]]);
    assert_eq!(rest(15), [[305, 15]]);
    assert!(rest(30).is_empty());
}
