//! Samples the program's threads while it runs, and produces the warnings and the audit when it has
//! ended.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use eaves_launch::Zombie;
use eaves_preload::protocol::{
    HEADER_FOREIGN_PLACES, HEADER_INHERITED_ONE_CPU, HEADER_PASSED_OWN_MASK,
};
use eaves_result::audit::{Audit, NodeShare, ProcessMemory, Role, ThreadAudit};
use eaves_sys::clock::thread_cpu_time;
use eaves_topo::IdSet;

use crate::contention::Contention;
use crate::diagnosis;
use crate::journal::{Journal, PageMap};
use crate::procfs::{self, Pages};
use crate::thread_table::{Thread, ThreadTable};
use crate::warning::Warning;

const MIN_INTERVAL: Duration = Duration::from_millis(20);
const MAX_INTERVAL: Duration = Duration::from_secs(1);
const MAX_AUDIT_INTERVAL: Duration = Duration::from_millis(100);
/// The pause after a sample is this many times the sample's cost, because it may run on a worker's
/// CPU.
const IDLE_FACTOR: u32 = 200;
const AUDIT_IDLE_FACTOR: u32 = 20;
/// However costly a sample was, the pause is at most this many times the run's length so far.
const MAX_GROWTH: u32 = 10;

/// The monitor of one placed run.
pub struct PlacementMonitor {
    cpus: Vec<u32>,
    /// The CPUs of the list and those of the helpers.
    permitted: IdSet,
    journal: Option<Journal>,
    is_audit: bool,
    warnings: Vec<Warning>,
    /// The warning that the program cannot load the preload. It is dropped if the program only
    /// started others.
    preload_warning: Option<Warning>,
    table: ThreadTable,
    contention: Contention,
    pages: BTreeMap<u32, Pages>,
    started: Instant,
    last_sample: Option<Instant>,
}

/// What a [`PlacementMonitor`] found in a finished run.
pub struct Findings {
    pub warnings: Vec<String>,
    /// The audit, if one was requested.
    pub audit: Option<Audit>,
}

impl PlacementMonitor {
    pub(crate) fn new(
        cpus: Vec<u32>,
        permitted: IdSet,
        journal: Option<Journal>,
        is_audit: bool,
        warnings: Vec<Warning>,
        preload_warning: Option<Warning>,
    ) -> Self {
        Self {
            cpus,
            permitted,
            journal,
            is_audit,
            warnings,
            preload_warning,
            table: ThreadTable::default(),
            contention: Contention::default(),
            pages: BTreeMap::new(),
            started: Instant::now(),
            last_sample: None,
        }
    }

    /// The warnings that are known before the program starts. [`Findings`] begins with them.
    pub fn early_warnings(&self) -> Vec<String> {
        self.warnings.iter().map(Warning::to_string).collect()
    }

    /// Takes a sample, and returns the time until the next call is due.
    pub fn poll(&mut self, pid: u32) -> Option<Duration> {
        if self.last_sample.is_none() {
            self.last_sample = Some(self.started);
            return Some(MIN_INTERVAL);
        }
        let before = thread_cpu_time();
        self.sample(pid);
        let (longest, idle_factor) = match self.is_audit {
            true => (MAX_AUDIT_INTERVAL, AUDIT_IDLE_FACTOR),
            false => (MAX_INTERVAL, IDLE_FACTOR),
        };
        let age = self.started.elapsed();
        let idle = (thread_cpu_time().saturating_sub(before) * idle_factor).min(age * MAX_GROWTH);
        Some((age / 2).clamp(MIN_INTERVAL, longest).max(idle))
    }

    fn sample(&mut self, pid: u32) {
        let began = Instant::now();
        let uses = self.table.update(pid, self.journal.as_ref());
        // The window runs from the start of the last sample to the end of this one, so it covers
        // each use.
        self.contention
            .add(self.last_sample.replace(began).unwrap_or(self.started).elapsed(), uses);
        if self.is_audit {
            for pid in self.table.living_processes() {
                self.keep_largest(pid, procfs::pages(pid).unwrap_or_default());
            }
        }
    }

    fn keep_largest(&mut self, pid: u32, pages: Pages) {
        let total = |pages: &Pages| pages.values().map(|&bytes| u128::from(bytes)).sum::<u128>();
        if total(&pages) > self.pages.get(&pid).map_or(0, total) {
            self.pages.insert(pid, pages);
        }
    }

    pub fn finish(mut self, ended: &Zombie) -> Findings {
        let run = ended.elapsed();
        self.sample(ended.pid());
        self.warn(ended.pid(), run);
        for PageMap { pid, text } in
            self.journal.iter().flat_map(Journal::page_maps).collect::<Vec<_>>()
        {
            self.keep_largest(pid, procfs::count_pages(text.lines()));
        }
        Findings {
            warnings: self.early_warnings(),
            audit: self.is_audit.then(|| self.audit(ended.pid(), run)),
        }
    }

    fn warn(&mut self, first_pid: u32, run: Duration) {
        let threads = &self.table.threads;
        let is_launcher = || {
            threads.iter().any(|thread| thread.start.is_some())
                || procfs::has_had_children(first_pid)
        };
        let saw_all = self.journal.as_ref().is_some_and(|journal| journal.overflow() == 0);
        let preload_warning = self.preload_warning.take().filter(|_| !is_launcher());
        let flagged =
            |field| self.journal.as_ref().is_some_and(|journal| journal.is_flagged(field));
        let inherited_one_cpu =
            flagged(HEADER_INHERITED_ONE_CPU) && !flagged(HEADER_PASSED_OWN_MASK);
        let found = [
            flagged(HEADER_FOREIGN_PLACES).then_some(Warning::ForeignPlaces),
            diagnosis::shared_cpu(threads, std::mem::take(&mut self.contention), run),
            diagnosis::repinned(threads, &self.permitted)
                .or(inherited_one_cpu.then_some(Warning::InheritedOneCpu)),
            diagnosis::counted_one(threads, run),
            preload_warning.or_else(|| diagnosis::unplaced(threads, run).filter(|_| saw_all)),
        ];
        self.warnings.extend(found.into_iter().flatten());
    }

    fn audit(&self, first_pid: u32, run: Duration) -> Audit {
        let mut threads: Vec<ThreadAudit> = self
            .table
            .threads
            .iter()
            .map(|thread| self.audit_thread(thread, first_pid, run))
            .collect();
        threads.sort_by_key(|thread| (thread.pid, thread.tid));
        let names: HashMap<u32, _> =
            threads.iter().map(|thread| (thread.tid, &thread.name)).collect();
        let memory = self.pages.iter().map(|(&pid, pages)| ProcessMemory {
            pid,
            name: names.get(&pid).and_then(|&name| name.clone()),
            nodes: pages.iter().map(|(&node, &bytes)| NodeShare { node, bytes }).collect(),
        });
        Audit {
            cpus: self.cpus.clone(),
            seconds: run.as_secs_f64(),
            threads_not_recorded: self.journal.as_ref().map_or(0, Journal::overflow),
            memory: memory.collect(),
            threads,
        }
    }

    fn audit_thread(&self, thread: &Thread, first_pid: u32, run: Duration) -> ThreadAudit {
        let seconds = |nanoseconds| Duration::from_nanos(nanoseconds).as_secs_f64();
        let cpu_seconds = thread.cpu_time().map(|time| time.as_secs_f64());
        let start = thread.start.as_ref();
        ThreadAudit {
            pid: thread.pid,
            tid: thread.tid,
            name: thread.name().map(str::to_owned),
            role: thread.role(),
            started_by: match thread.tid == first_pid {
                true => Some("eaves".into()),
                false => start.filter(|b| b.role != Role::Main).map(|start| start.starter.clone()),
            },
            parent_tid: start.and_then(|start| start.creator),
            assigned: thread.assigned,
            affinity: thread.mask().cloned(),
            ran_on: thread.seen_on.iter().copied().collect(),
            cpu_seconds,
            wait_seconds: thread.latest.as_ref().and_then(|sample| sample.wait_ns).map(seconds),
            busy: cpu_seconds.map(|busy| busy / run.as_secs_f64()),
            complete: thread.is_complete,
            repinned: thread.repinned_to(&self.permitted).is_some(),
        }
    }
}
