//! A thread's group of PMU events.
//!
//! eaves opens the events and lends them to the thread. It keeps its own descriptors, so the
//! thread's counts outlast an `exec`, a crash or `kill -9`.

use eaves_ledger::broker;
use eaves_ledger::sys::{self, Fd};
use eaves_ledger::{Ledger, MAX_PMU_EVENTS, Thread};
use syscalls::{Sysno, syscall};

use crate::instance::Origin;
use crate::user_page::UserPage;

/// As in `Slots::pmu_range`.
pub type Counts = [u64; 2 + MAX_PMU_EVENTS];

/// Away from the low numbers, which a program that closes all descriptors soon uses again.
const FIRST_DESCRIPTOR: usize = 512;
/// Rounded up to one page by the kernel.
const PAGE: usize = 1;

pub struct Group {
    leader: Fd,
    events: usize,
    /// `None` where the kernel would not map one: then every read is a system call.
    pages: [Option<*const UserPage>; MAX_PMU_EVENTS],
}

impl Group {
    /// Has eaves count the calling thread. The thread gets the group only if markers need it.
    pub fn request(ledger: Ledger<'_>, record: &Thread, origin: Origin) -> Option<Self> {
        let events = ledger.slots().pmu_events;
        if events == 0 {
            return None;
        }
        let descriptors = receive(ledger.header().token(), origin)?;
        let mut pages = [None; MAX_PMU_EVENTS];
        for (page, fd) in pages.iter_mut().zip(descriptors.iter().flatten()) {
            *page = sys::map(PAGE, libc::PROT_READ, libc::MAP_SHARED, fd.0)
                .map(|page| page.cast_const().cast());
        }
        let [leader, ..] = descriptors;
        let leader = leader?;
        // SAFETY: duplicates a descriptor of ours.
        let moved =
            unsafe { syscall!(Sysno::fcntl, leader.0, libc::F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR) };
        let leader = moved.map_or(leader, |moved| Fd(moved as i32));
        record.pmu_group.publish(leader.0 as u64 + 1);
        Some(Self { leader, events, pages })
    }

    #[inline(always)]
    pub fn read(&self) -> Option<Counts> {
        self.read_in_user_space().or_else(|| read_from_kernel(self.leader.0, self.events))
    }

    #[inline(always)]
    fn read_in_user_space(&self) -> Option<Counts> {
        let mut counts = [0; 2 + MAX_PMU_EVENTS];
        for (event, page) in self.pages.iter().enumerate().take(self.events) {
            // SAFETY: mapped by `request`, on this thread.
            let (count, times) = unsafe { UserPage::read((*page)?, event == 0) }?;
            if event == 0 {
                counts[..2].copy_from_slice(&times);
            }
            counts[2 + event] = count;
        }
        Some(counts)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        for &page in self.pages.iter().flatten() {
            // SAFETY: mapped by `request`, and not used again.
            let _ = unsafe { syscall!(Sysno::munmap, page, PAGE) };
        }
    }
}

pub fn descriptor(thread: &Thread) -> Option<i32> {
    Some(thread.pmu_group.acquire().checked_sub(1)? as i32)
}

pub fn read_from_kernel(leader: i32, events: usize) -> Option<Counts> {
    let mut words = [0u64; 3 + MAX_PMU_EVENTS];
    // SAFETY: the kernel writes at most the buffer's size.
    let bytes =
        unsafe { syscall!(Sysno::read, leader, words.as_mut_ptr(), size_of_val(&words)) }.ok()?;
    broker::counts_in(&words[..bytes / 8], events)
}

/// Asks eaves for the calling thread's events, and waits until they count.
fn receive(token: u64, origin: Origin) -> Option<[Option<Fd>; MAX_PMU_EVENTS]> {
    #[repr(C)]
    struct Rights {
        header: libc::cmsghdr,
        descriptors: [i32; MAX_PMU_EVENTS],
    }
    let name = broker::socket_name(token);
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
        let head_start =
            sys::nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID).filter(|_| origin == Origin::Cloned);
        let mut request =
            [sys::pid(), sys::tid(), head_start.and_then(|time| time.try_into().ok()).unwrap_or(0)];
        sys::retrying(|| {
            syscall!(
                Sysno::sendto,
                socket.0,
                request.as_ptr(),
                size_of_val(&request),
                libc::MSG_NOSIGNAL,
                0,
                0
            )
        })?;

        let mut rights: Rights = core::mem::zeroed();
        let mut body = libc::iovec { iov_base: request.as_mut_ptr().cast(), iov_len: 1 };
        let mut message: libc::msghdr = core::mem::zeroed();
        (message.msg_iov, message.msg_iovlen) = (&raw mut body, 1);
        (message.msg_control, message.msg_controllen) =
            ((&raw mut rights).cast(), size_of::<Rights>() as _);
        sys::retrying(|| {
            syscall!(Sysno::recvmsg, socket.0, &raw mut message, libc::MSG_CMSG_CLOEXEC)
        })?;
        let received = (rights.header.cmsg_len as usize).checked_sub(size_of::<libc::cmsghdr>())?
            / size_of::<i32>();
        Some(core::array::from_fn(|index| {
            (index < received).then(|| Fd(rights.descriptors[index]))
        }))
    }
}
