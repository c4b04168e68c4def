//! The signs, in a finished run, that placement did not work out.

use std::time::Duration;

use eaves_topo::IdSet;

use crate::census::Thread;
use crate::sharing::Sharing;
use crate::warning::Warning;
use eaves_result::audit::Role;

/// A program that used less CPU time may simply have had too little work for a second thread.
const SUBSTANTIAL: Duration = Duration::from_millis(500);

fn busy(threads: &[Thread], run: Duration) -> impl Iterator<Item = &Thread> {
    threads.iter().filter(move |thread| thread.cpu_time() > Some(run / 10))
}

pub fn shared(threads: &[Thread], sharing: Sharing, run: Duration) -> Option<Warning> {
    let shared = sharing.notable(run);
    let (&worst, most) = shared.iter().max_by_key(|(_, shared)| shared.time)?;
    let mut rivals: Vec<&Thread> = most.threads.iter().map(|&number| &threads[number]).collect();
    // A thread that merely woke up among them is not one of the busy ones.
    rivals.retain(|thread| thread.cpu_time().is_none_or(|time| time > most.time / 20));
    rivals.sort_by_key(|thread| std::cmp::Reverse(thread.cpu_time()));
    Some(Warning::Shared {
        cpus: shared.keys().copied().collect(),
        worst,
        time: most.time.min(run),
        run,
        threads: rivals.into_iter().map(label).collect(),
    })
}

pub fn repinned(threads: &[Thread], permitted: &IdSet) -> Option<Warning> {
    let describe =
        |thread| Some(format!("{} to CPU {}", label(thread), thread.repinned_to(permitted)?));
    let threads: Vec<String> = threads.iter().filter_map(describe).collect();
    (!threads.is_empty()).then_some(Warning::Repinned { threads })
}

pub fn unplaced(threads: &[Thread], run: Duration) -> Option<Warning> {
    let is_unplaced = |thread: &&Thread| {
        thread.role() == Role::Unknown && thread.mask().is_some_and(|mask| mask.len() > 1)
    };
    let threads: Vec<String> = busy(threads, run).filter(is_unplaced).map(label).collect();
    (!threads.is_empty()).then_some(Warning::Unplaced { threads })
}

/// The preload cannot tell a loop that counts a mask's CPUs from one that reports them.
pub fn counted_one(threads: &[Thread], run: Duration) -> Option<Warning> {
    let has_looked = threads.iter().any(|thread| thread.saw_one_cpu && thread.pid == thread.tid);
    let total =
        threads.iter().filter_map(Thread::cpu_time).fold(Duration::ZERO, Duration::saturating_add);
    let busy_cpus: IdSet = busy(threads, run).flat_map(|t| t.seen_on.iter().copied()).collect();
    (has_looked && total >= SUBSTANTIAL && busy_cpus.len() == 1)
        .then_some(Warning::MayHaveCountedOne)
}

/// `4711 (main thread of app)`, `4712 (from libgomp.so.1)`
fn label(thread: &Thread) -> String {
    let origin = match (&thread.birth, thread.name()) {
        (_, Some(name)) if thread.pid == thread.tid => format!("main thread of {name}"),
        (Some(birth), _) => format!("from {}", birth.starter),
        (None, name) => name.unwrap_or("unnamed").to_owned(),
    };
    format!("{} ({origin})", thread.tid)
}
