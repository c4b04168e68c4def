//! The table of all the program's threads, merged from the journal and from `/proc`.
//!
//! The journal has the threads that start and end between two samples. `/proc` has those that the
//! preload never saw, and those that were killed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use eaves_result::audit::Role;
use eaves_topo::{IdSet, Root};

use crate::contention::CpuUse;
use crate::journal::{Journal, Sample, ThreadStart};
use crate::procfs;

#[derive(Default)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    /// `None` if the preload did not see the thread start.
    pub start: Option<ThreadStart>,
    /// The CPU that the preload bound the thread to.
    pub assigned: Option<u32>,
    /// Whether the program queried the thread's affinity and saw a single CPU.
    pub saw_one_cpu: bool,
    /// The mask that the thread gave itself.
    pub moved_to: Option<IdSet>,
    /// The mask that the thread gave itself before `exec`, as `taskset` and MPI launchers do.
    moved_before_exec: Option<IdSet>,
    pub latest: Option<Sample>,
    /// Whether `latest` was taken as the thread ended.
    pub is_complete: bool,
    pub seen_on: BTreeSet<u32>,
}

#[derive(Default)]
pub struct ThreadTable {
    pub threads: Vec<Thread>,
    /// The index in `threads` of each tid that was present in the last sample.
    living: HashMap<u32, usize>,
    /// The records of the journal that can still change.
    open_records: Vec<OpenRecord>,
    records_seen: usize,
}

#[derive(Clone, Copy)]
struct OpenRecord {
    /// The record's index in the journal.
    index: usize,
    /// The thread's index in the table, once the record is complete.
    thread: Option<usize>,
}

impl ThreadTable {
    /// Samples all threads, and returns the CPU time that each has used since the last call.
    pub fn update(&mut self, first_pid: u32, journal: Option<&Journal>) -> Vec<CpuUse> {
        let mut uses = Vec::new();
        let closed =
            journal.map(|journal| self.read_journal(journal, &mut uses)).unwrap_or_default();
        self.read_proc(first_pid, &closed, &mut uses);
        let living: HashSet<usize> = self.living.values().copied().collect();
        // A record that closed while `/proc` was being read must stay until the next update.
        self.open_records.retain(|&OpenRecord { index, thread }| {
            let is_closed = || journal.is_some_and(|j| j.record(index).last_sample().is_some());
            thread.is_none_or(|thread| living.contains(&thread)) || is_closed()
        });
        uses
    }

    pub fn living_processes(&self) -> BTreeSet<u32> {
        self.living.values().map(|&thread| self.threads[thread].pid).collect()
    }

    /// A tid that is used again after its thread has gone is a new thread.
    fn thread_with(&mut self, pid: u32, tid: u32) -> usize {
        *self.living.entry(tid).or_insert_with(|| {
            self.threads.push(Thread { pid, tid, ..Thread::default() });
            self.threads.len() - 1
        })
    }

    /// Returns the threads whose records have closed, by tid.
    fn read_journal(&mut self, journal: &Journal, uses: &mut Vec<CpuUse>) -> HashMap<u32, usize> {
        let count = journal.record_count().max(self.records_seen);
        let mut records = std::mem::take(&mut self.open_records);
        records.extend((self.records_seen..count).map(|index| OpenRecord { index, thread: None }));
        self.records_seen = count;
        let mut closed = HashMap::new();
        for OpenRecord { index, thread: known } in records {
            let record = journal.record(index);
            let Some(number) = known.or_else(|| Some(self.register(record.start()?))) else {
                self.open_records.push(OpenRecord { index, thread: None });
                continue;
            };
            let thread = &mut self.threads[number];
            // A thread of the JVM learns its role only after it has begun.
            if let (Some(start), Some(role)) = (&mut thread.start, record.role()) {
                start.role = role;
            }
            thread.assigned = record.assigned();
            thread.saw_one_cpu = record.saw_one_cpu();
            thread.moved_to = record.moved_to();
            match record.last_sample() {
                Some(sample) => {
                    uses.extend(thread.observe(number, sample, true));
                    self.living.remove(&thread.tid);
                    closed.insert(thread.tid, number);
                }
                None => self.open_records.push(OpenRecord { index, thread: Some(number) }),
            }
        }
        closed
    }

    /// After `exec`, a thread has a second record, which takes the place of its first.
    fn register(&mut self, mut start: ThreadStart) -> usize {
        let number = self.thread_with(start.pid, start.tid);
        let thread = &mut self.threads[number];
        if let Some(earlier) = &thread.start {
            start.creator = earlier.creator;
            thread.moved_before_exec = thread.moved_to.take().or(thread.moved_before_exec.take());
            self.open_records.retain(|record| record.thread != Some(number));
        }
        thread.start = Some(start);
        number
    }

    fn read_proc(&mut self, first_pid: u32, closed: &HashMap<u32, usize>, uses: &mut Vec<CpuUse>) {
        let root = Root::live();
        let mut pids = self.living_processes();
        pids.insert(first_pid);
        // A thread lingers in /proc after its record has closed.
        self.living.extend(
            closed.iter().filter(|(tid, _)| !self.living.contains_key(tid)).collect::<Vec<_>>(),
        );
        let mut found = HashSet::new();
        for eaves_sys::os::Task { pid, tid } in eaves_launch::threads_below(pids) {
            let Some((sample, has_ended)) = procfs::sample(&root, pid, tid) else { continue };
            let number = self.thread_with(pid, tid);
            uses.extend(self.threads[number].observe(number, sample, has_ended));
            found.insert(tid);
        }
        self.living.retain(|tid, _| found.contains(tid));
    }
}

impl Thread {
    fn observe(&mut self, number: usize, mut sample: Sample, is_last: bool) -> Option<CpuUse> {
        if self.is_complete {
            return None;
        }
        self.is_complete = is_last;
        let before = self.latest.take().unwrap_or_default();
        let only_cpu = sample.mask.as_ref().filter(|mask| mask.len() == 1).and_then(IdSet::first);
        let cpu_ns = sample.cpu_ns.saturating_sub(before.cpu_ns);
        sample.last_cpu = sample.last_cpu.or(only_cpu);
        self.seen_on.extend(sample.last_cpu.filter(|_| cpu_ns > 0));
        // An unbound thread is attributed to a CPU only if both samples found it there.
        let cpu = only_cpu.or(sample.last_cpu.filter(|_| sample.last_cpu == before.last_cpu));
        let wait_ns = sample.wait_ns.map(|now| now.saturating_sub(before.wait_ns.unwrap_or(0)));
        sample.name = sample.name.or(before.name);
        self.latest = Some(sample);
        Some(CpuUse { thread: number, cpu: cpu?, cpu_ns, wait_ns })
    }

    pub fn name(&self) -> Option<&str> {
        let sampled = self.latest.as_ref().and_then(|sample| sample.name.as_deref());
        sampled.or(self.start.as_ref().filter(|_| self.pid == self.tid).map(|b| b.starter.as_str()))
    }

    pub fn role(&self) -> Role {
        match self.start.as_ref().map(|start| start.role) {
            // A runtime binds its team, and leaves its own helpers free.
            Some(Role::OpenMp)
                if self.is_complete
                    && self.moved_to.is_none()
                    && self.mask().is_some_and(|mask| mask.len() > 1) =>
            {
                Role::Helper
            }
            Some(role) => role,
            None if self.pid == self.tid => Role::Main,
            None => Role::Unknown,
        }
    }

    pub fn cpu_time(&self) -> Option<Duration> {
        self.latest.as_ref().map(|sample| Duration::from_nanos(sample.cpu_ns))
    }

    pub fn mask(&self) -> Option<&IdSet> {
        self.latest.as_ref()?.mask.as_ref()
    }

    /// The mask that the program gave this thread, if that is not where eaves put it.
    pub fn repinned_to(&self, permitted: &IdSet) -> Option<&IdSet> {
        let is_foreign = |mask: &&IdSet| match self.assigned {
            // Only the final sample can show that the mask is too wide. An earlier one may have
            // caught the thread before it was bound.
            Some(cpu) if self.is_complete => mask.len() > 1 || !mask.contains(cpu),
            Some(cpu) => !mask.contains(cpu) || !mask.is_subset(permitted),
            None => !mask.is_subset(permitted),
        };
        let moved_to = self.moved_to.as_ref().or(self.moved_before_exec.as_ref());
        moved_to.or(self.mask().filter(is_foreign))
    }
}
