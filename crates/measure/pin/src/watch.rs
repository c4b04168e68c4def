//! Looks at the program now and then while it runs, and draws conclusions when it has ended.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use eaves_launch::Zombie;
use eaves_topo::IdSet;

use crate::census::{Census, Thread};
use crate::journal::Journal;
use crate::procfs::{self, Pages};
use crate::protocol::{HEADER_CUT_TO_ONE, HEADER_PASSED_OWN_MASK, HEADER_RIVAL_PLACES};
use crate::sharing::Sharing;
use crate::symptoms;
use crate::warning::Warning;
use eaves_result::audit::{Audit, NodeShare, ProcessMemory, Role, ThreadAudit};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_AUDIT_PAUSE: Duration = Duration::from_millis(100);
/// Pauses are this many times as long as the looks, which may run on a worker's CPU.
const REST_FACTOR: u32 = 200;
const AUDIT_REST_FACTOR: u32 = 20;
/// However costly a look was, the next comes before the run is this many times longer.
const GROWTH: u32 = 10;

pub struct Watch {
    cpus: Vec<u32>,
    /// The list, and the helpers' CPUs.
    permitted: IdSet,
    journal: Option<Journal>,
    is_audit: bool,
    warnings: Vec<Warning>,
    /// That the preload cannot enter the program. It is dropped if the program only started others.
    caveat: Option<Warning>,
    census: Census,
    sharing: Sharing,
    pages: BTreeMap<u32, Pages>,
    started: Instant,
    last_look: Option<Instant>,
}

pub struct Findings {
    pub warnings: Vec<String>,
    /// If it was asked for.
    pub audit: Option<Audit>,
}

impl Watch {
    pub(crate) fn new(
        cpus: Vec<u32>,
        permitted: IdSet,
        journal: Option<Journal>,
        is_audit: bool,
        warnings: Vec<Warning>,
        caveat: Option<Warning>,
    ) -> Self {
        Self {
            cpus,
            permitted,
            journal,
            is_audit,
            warnings,
            caveat,
            census: Census::default(),
            sharing: Sharing::default(),
            pages: BTreeMap::new(),
            started: Instant::now(),
            last_look: None,
        }
    }

    /// The warnings that are known before the program starts. [`Findings`] begins with them.
    pub fn early_warnings(&self) -> Vec<String> {
        self.warnings.iter().map(Warning::to_string).collect()
    }

    /// Gives the time until it should be called again.
    pub fn poll(&mut self, pid: u32) -> Option<Duration> {
        if self.last_look.is_none() {
            self.last_look = Some(self.started);
            return Some(FIRST_PAUSE);
        }
        let before = procfs::own_cpu_time();
        self.look(pid);
        let (longest, rest_factor) = match self.is_audit {
            true => (LONGEST_AUDIT_PAUSE, AUDIT_REST_FACTOR),
            false => (LONGEST_PAUSE, REST_FACTOR),
        };
        let age = self.started.elapsed();
        let rest = (procfs::own_cpu_time().saturating_sub(before) * rest_factor).min(age * GROWTH);
        Some((age / 2).clamp(FIRST_PAUSE, longest).max(rest))
    }

    fn look(&mut self, pid: u32) {
        let began = Instant::now();
        let stints = self.census.update(pid, self.journal.as_ref());
        // From the start of the last look to the end of this one, so no stint is longer.
        self.sharing.add(self.last_look.replace(began).unwrap_or(self.started).elapsed(), stints);
        if self.is_audit {
            for pid in self.census.living_processes() {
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
        self.look(ended.pid());
        self.warn(ended.pid(), run);
        for (pid, map) in self.journal.iter().flat_map(Journal::page_maps).collect::<Vec<_>>() {
            self.keep_largest(pid, procfs::count_pages(map.lines()));
        }
        Findings {
            warnings: self.early_warnings(),
            audit: self.is_audit.then(|| self.audit(ended.pid(), run)),
        }
    }

    fn warn(&mut self, first_pid: u32, run: Duration) {
        let threads = &self.census.threads;
        let is_launcher = || {
            threads.iter().any(|thread| thread.birth.is_some())
                || procfs::has_had_children(first_pid)
        };
        let saw_all = self.journal.as_ref().is_some_and(|journal| journal.overflow() == 0);
        let caveat = self.caveat.take().filter(|_| !is_launcher());
        let flagged =
            |field| self.journal.as_ref().is_some_and(|journal| journal.is_flagged(field));
        let was_cut = flagged(HEADER_CUT_TO_ONE) && !flagged(HEADER_PASSED_OWN_MASK);
        let found = [
            flagged(HEADER_RIVAL_PLACES).then_some(Warning::RivalPlaces),
            symptoms::shared(threads, std::mem::take(&mut self.sharing), run),
            symptoms::repinned(threads, &self.permitted).or(was_cut.then_some(Warning::CutToOne)),
            symptoms::counted_one(threads, run),
            caveat.or_else(|| symptoms::unplaced(threads, run).filter(|_| saw_all)),
        ];
        self.warnings.extend(found.into_iter().flatten());
    }

    fn audit(&self, first_pid: u32, run: Duration) -> Audit {
        let mut threads: Vec<ThreadAudit> = self
            .census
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
        let birth = thread.birth.as_ref();
        ThreadAudit {
            pid: thread.pid,
            tid: thread.tid,
            name: thread.name().map(str::to_owned),
            role: thread.role(),
            started_by: match thread.tid == first_pid {
                true => Some("eaves".into()),
                false => birth.filter(|b| b.role != Role::Main).map(|birth| birth.starter.clone()),
            },
            parent_tid: birth.and_then(|birth| birth.creator),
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
