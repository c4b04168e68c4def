//! Passes a timeline's intervals to their sink on a thread of their own.
//!
//! A sink may block, as a pipe to a pager does. On the counting thread, that would lengthen the
//! intervals and the measured time of the program.

use std::sync::mpsc::{self, Sender};
use std::thread::{Scope, ScopedJoinHandle};

use eaves_count::{Column, Region};
use nix::sys::pthread::{Pthread, pthread_kill, pthread_self};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};

use super::result::Interval;

/// Receives each interval as it ends, and returns false to receive no more.
pub type IntervalSink<'a> = &'a mut (dyn FnMut(Interval<'_>) -> bool + Send);

struct QueuedInterval {
    time: f64,
    region: Region,
}

pub(super) struct Delivery<'scope> {
    queue: Sender<QueuedInterval>,
    thread_id: Pthread,
    thread: ScopedJoinHandle<'scope, ()>,
}

impl<'scope> Delivery<'scope> {
    pub fn start(
        scope: &'scope Scope<'scope, '_>,
        columns: Vec<Column>,
        sink: IntervalSink<'scope>,
    ) -> anyhow::Result<Self> {
        let (queue, queued) = mpsc::channel();
        let (tell_id, id) = mpsc::channel();
        let deliver = move || {
            let _ = tell_id.send(pthread_self());
            queued.iter().all(|QueuedInterval { time, region }| {
                sink(Interval { time, columns: &columns, region: &region })
            });
        };
        // The new thread inherits this mask, which leaves every signal to the counting thread.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let thread = std::thread::Builder::new().spawn_scoped(scope, deliver);
        mask.thread_set_mask()?;
        Ok(Self { queue, thread: thread?, thread_id: id.recv()? })
    }

    /// Queues an interval, and returns false if the sink takes no more.
    pub fn send(&self, time: f64, region: &Region) -> bool {
        self.queue.send(QueuedInterval { time, region: region.clone() }).is_ok()
    }

    /// Waits until the sink has taken every interval. `interruption` is a signal that the counting
    /// thread has consumed. It becomes pending for the sink, so that a stalled write gives up.
    pub fn finish(self, interruption: Option<i32>) {
        if let Some(signal) = interruption.and_then(|number| Signal::try_from(number).ok()) {
            let _ = pthread_kill(self.thread_id, signal);
        }
        drop(self.queue);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
}
