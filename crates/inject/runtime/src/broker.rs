//! Sends eaves the requests that `eaves_shared_counts::broker` defines.

use eaves_shared_counts::SharedCounts;
use eaves_shared_counts::broker::{BrokerRequest, socket_name};
use eaves_shared_counts::events::MAX_EVENT_SLOTS;
use eaves_sys::sys::{self, Fd};
use syscalls::{Sysno, syscall};

/// Sends a request followed by `tail`, waits for the answer, and returns the descriptors that came
/// with it.
pub fn ask(
    shared_counts: SharedCounts<'_>,
    ask: BrokerRequest,
    argument: u32,
    tail: [&[u8]; 2],
) -> Option<[Option<Fd>; MAX_EVENT_SLOTS]> {
    #[repr(C)]
    struct Rights {
        header: libc::cmsghdr,
        descriptors: [i32; MAX_EVENT_SLOTS],
    }
    let name = socket_name(shared_counts.header().token());
    let request = [ask as u32, sys::pid(), sys::tid(), argument].map(u32::to_ne_bytes);
    // SAFETY: these structs are valid when zeroed, and each call gets pointers that outlive it with
    // their true sizes.
    unsafe {
        let socket =
            Fd(syscall!(Sysno::socket, libc::AF_UNIX, libc::SOCK_STREAM | libc::SOCK_CLOEXEC, 0)
                .ok()? as i32);
        let mut address: libc::sockaddr_un = core::mem::zeroed();
        address.sun_family = libc::AF_UNIX as _;
        address.sun_path[1..]
            .iter_mut()
            .zip(name.as_bytes())
            .for_each(|(to, &from)| *to = from as _);
        let address_bytes = size_of::<libc::sa_family_t>() + 1 + name.as_bytes().len();
        sys::retrying(|| syscall!(Sysno::connect, socket.0, &raw const address, address_bytes))?;

        let mut parts = [request.as_flattened(), tail[0], tail[1]].map(|part| libc::iovec {
            iov_base: part.as_ptr().cast_mut().cast(),
            iov_len: part.len(),
        });
        let mut message: libc::msghdr = core::mem::zeroed();
        (message.msg_iov, message.msg_iovlen) = (parts.as_mut_ptr(), parts.len() as _);
        sys::retrying(|| {
            syscall!(Sysno::sendmsg, socket.0, &raw const message, libc::MSG_NOSIGNAL)
        })?;

        let (mut rights, mut answer): (Rights, u8) = core::mem::zeroed();
        let mut body = libc::iovec { iov_base: (&raw mut answer).cast(), iov_len: 1 };
        (message.msg_iov, message.msg_iovlen) = (&raw mut body, 1);
        (message.msg_control, message.msg_controllen) =
            ((&raw mut rights).cast(), size_of::<Rights>() as _);
        sys::retrying(|| {
            syscall!(Sysno::recvmsg, socket.0, &raw mut message, libc::MSG_CMSG_CLOEXEC)
        })?;
        let received =
            (rights.header.cmsg_len).checked_sub(size_of::<libc::cmsghdr>())? / size_of::<i32>();
        Some(core::array::from_fn(|index| {
            (index < received).then(|| Fd(rights.descriptors[index]))
        }))
    }
}
