//! Looks in a finished run for signs that the placement did not work out.

use std::time::Duration;

use eaves_result::audit::Role;
use eaves_topo::IdSet;

use crate::contention::Contention;
use crate::thread_table::Thread;
use crate::warning::Warning;

/// A program that used less CPU time may simply have had too little work for a second thread.
const MIN_CPU_TIME: Duration = Duration::from_millis(500);

fn busy(threads: &[Thread], run: Duration) -> impl Iterator<Item = &Thread> {
    threads.iter().filter(move |thread| thread.cpu_time() > Some(run / 10))
}

pub fn shared_cpu(threads: &[Thread], contention: Contention, run: Duration) -> Option<Warning> {
    let shared = contention.notable(run);
    let (&worst, most) = shared.iter().max_by_key(|(_, shared)| shared.time)?;
    let mut competitors: Vec<&Thread> =
        most.threads.iter().map(|&number| &threads[number]).collect();
    // A thread that merely woke up among them is not one of the busy ones.
    competitors.retain(|thread| thread.cpu_time().is_none_or(|time| time > most.time / 20));
    competitors.sort_by_key(|thread| std::cmp::Reverse(thread.cpu_time()));
    Some(Warning::SharedCpu {
        cpus: shared.keys().copied().collect(),
        worst,
        time: most.time.min(run),
        run,
        threads: competitors.into_iter().map(label).collect(),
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

/// Warns of a program that may have sized its pool from one CPU. The preload cannot tell a loop
/// that counts the CPUs of a mask from one that reports them.
pub fn counted_one(threads: &[Thread], run: Duration) -> Option<Warning> {
    let has_read_mask = threads.iter().any(|thread| thread.saw_one_cpu && thread.pid == thread.tid);
    let total =
        threads.iter().filter_map(Thread::cpu_time).fold(Duration::ZERO, Duration::saturating_add);
    let busy_cpus: IdSet = busy(threads, run).flat_map(|t| t.seen_on.iter().copied()).collect();
    (has_read_mask && total >= MIN_CPU_TIME && busy_cpus.len() == 1)
        .then_some(Warning::MayHaveCountedOne)
}

/// Names a thread, as in `4711 (main thread of app)` or `4712 (from libgomp.so.1)`.
fn label(thread: &Thread) -> String {
    let origin = match (&thread.start, thread.name()) {
        (_, Some(name)) if thread.pid == thread.tid => format!("main thread of {name}"),
        (Some(start), _) => format!("from {}", start.starter),
        (None, name) => name.unwrap_or("unnamed").to_owned(),
    };
    format!("{} ({origin})", thread.tid)
}
