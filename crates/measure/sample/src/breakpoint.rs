//! Counts the executions of one instruction with a debug register.
//!
//! It changes no code and needs no PMU, and the kernel removes it when eaves ends. But each execution
//! traps, which takes microseconds.

use std::fs::File;
use std::io::{self, Read};

use perf_event_open_sys::bindings as perf;

use crate::event;

pub struct Breakpoint(Vec<File>);

impl Breakpoint {
    /// Counts in these threads, and in those that they start. It needs Linux 5.13.
    pub fn set(address: u64, threads: impl Iterator<Item = u32>) -> io::Result<Self> {
        let mut attributes = event::of_type(perf::PERF_TYPE_BREAKPOINT);
        attributes.bp_type = perf::HW_BREAKPOINT_X;
        attributes.__bindgen_anon_3.bp_addr = address;
        attributes.__bindgen_anon_4.bp_len = size_of::<libc::c_long>() as u64;
        attributes.set_inherit_thread(1);
        attributes.set_remove_on_exec(1);
        let has_ended = |error: &io::Error| error.raw_os_error() == Some(libc::ESRCH);
        let events = threads.map(|tid| event::open(attributes, tid, None));
        events.filter(|it| !it.as_ref().is_err_and(has_ended)).collect::<Result<_, _>>().map(Self)
    }

    /// The executions so far.
    pub fn count(&self) -> io::Result<u64> {
        let read = |mut event: &File| {
            let mut bytes = [0; size_of::<u64>()];
            event.read_exact(&mut bytes).map(|()| u64::from_ne_bytes(bytes))
        };
        self.0.iter().map(read).sum()
    }
}
