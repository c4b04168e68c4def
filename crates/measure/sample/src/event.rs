//! Opens the kernel's perf events.

use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;

use nix::errno::Errno;
use perf_event_open_sys::bindings as perf;

/// Describes an event in user space, which the thread's descendants inherit.
pub fn of_type(type_: u32) -> perf::perf_event_attr {
    let size = size_of::<perf::perf_event_attr>() as u32;
    let mut attributes = perf::perf_event_attr { size, type_, ..Default::default() };
    attributes.set_inherit(1);
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_hv(1);
    attributes
}

/// Opens an event of one thread, on one CPU or on all.
pub fn open(mut attributes: perf::perf_event_attr, tid: u32, cpu: Option<u32>) -> io::Result<File> {
    let (open, flags) = (perf_event_open_sys::perf_event_open, perf::PERF_FLAG_FD_CLOEXEC.into());
    let cpu = cpu.map_or(-1, |cpu| cpu as i32);
    // SAFETY: The attributes state their own size, and nothing else owns the new descriptor.
    unsafe {
        let descriptor = Errno::result(open(&raw mut attributes, tid as i32, cpu, -1, flags))?;
        Ok(File::from_raw_fd(descriptor))
    }
}
