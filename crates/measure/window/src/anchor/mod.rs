//! The anchors of one process: placing them after a window, and reading them while it runs natively.

mod choice;
mod counting;
pub mod pace;
mod probe;

use std::collections::HashMap;
use std::ops::Range;

use eaves_sample::Breakpoint;
use eaves_sys::os::{Stat, Task};
use eaves_tracee::assembler::JUMP_BYTES;
use eaves_tracee::memory::mapping_at;
use eaves_tracee::{Stopped, signals};

use self::choice::{Choice, Known};
use self::counting::Counting;
use self::pace::{Evidence, Pacer};
pub use self::probe::Site;
use self::probe::{MAX_PROBES, Taken};
use crate::activity::Activity;
use crate::engine::decode::Step;
use crate::engine::process::{Access, Process};
use crate::recording::{Anchor, AnchorCounts};

/// Each probe keeps a page of the program's address space for good.
const MAX_PROBES_EVER: usize = 1024;
/// A thread has four debug registers.
const MAX_BREAKPOINTS: usize = 4;
/// Each thread takes a file descriptor for each breakpoint.
const MAX_BREAKPOINT_THREADS: usize = 200;

#[derive(Default)]
pub struct Anchors {
    pub all: Vec<Anchor>,
    /// The address of the probes' counters.
    table: Option<u64>,
    /// The probe that has each column of the table.
    probes: HashMap<usize, Counting<Site>>,
    breakpoints: Vec<Counting<Breakpoint>>,
    /// Every probe that the process has ever had.
    pub sites: Vec<Site>,
    /// Each pacer, by its index in `all`.
    pacers: HashMap<usize, Pacer>,
    last_reading: f64,
    /// The most threads that one window has found running in the process.
    pub threads: usize,
}

/// Probes that have been chosen, and wait for a thread to map their code.
#[derive(Default)]
pub struct Plan(Vec<(Site, Known)>);

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Anchors {
    /// Adds the pacers that the window's hot code needs, and returns the probes that it needs.
    pub fn plan(
        &mut self,
        process: &Process,
        activity: &Activity,
        window: usize,
        evidence: &HashMap<Step, Evidence>,
    ) -> Plan {
        let Some(mut cache) = process.cache_mut() else { return Plan(Vec::new()) };
        // A loop whose runs have become short no longer has a pace that can be measured.
        self.pacers.retain(|_, pacer| {
            evidence.get(&pacer.step).is_none_or(|it| pacer.renew(it)) && !pacer.has_failed()
        });
        cache.mappings = process.memory.mappings();
        let mut taken =
            Taken::new(&cache.mappings, heap_start(process.pid), stack_limit(process.pid));
        let mut patched: Vec<u64> = self.probes.values().map(|it| it.means.address()).collect();
        let room = MAX_PROBES_EVER.saturating_sub(self.sites.len());
        // Go, which is known by its handler for SIGURG, has stacks without room for what a signal would put there.
        let caught = Task { pid: process.pid, tid: process.pid }.caught_signals();
        let has_stack_room = caught.is_some_and(|it| it & signals::bit(libc::SIGURG) == 0);
        let find_site = |address, is_wanted: &dyn Fn(&Site) -> bool| {
            // Generated code may be moved or freed at any time.
            mapping_at(&cache.mappings, address)
                .filter(|it| it.is_file() && it.is_private && !it.is_writable && room != 0)?;
            let is_apart = |site: &Site| {
                patched.iter().all(|other| other.abs_diff(site.address()) >= JUMP_BYTES as u64)
            };
            let mut sites = probe::sites(&cache.read(&process.memory, address)?).into_iter();
            let site = sites.find(|it| {
                taken.has_room_for(it)
                    && is_apart(it)
                    && (has_stack_room || !it.saves_scratch)
                    && is_wanted(it)
                    && it.code(0).is_ok()
            })?;
            taken.add(&site);
            patched.push(site.address());
            Some(site)
        };
        let known = (self.probes.values().map(|it| it.anchor))
            .chain(self.breakpoints.iter().map(|it| it.anchor))
            .chain(self.pacers.keys().copied())
            .map(|it| Known {
                address: self.all[it].address,
                distortion: self.all[it].distortion,
                inner: self.all[it].inner,
            });
        let pacers = evidence.iter().filter_map(|(&step, it)| it.pacer(step)).collect();
        let mut probes = Vec::new();
        for choice in choice::choose(activity, window, known, pacers, find_site) {
            match choice {
                Choice::Probe(site, known) => probes.push((site, known)),
                Choice::Breakpoint(known) => _ = self.add_breakpoint(process, known),
                Choice::Pace(pacer) => {
                    let counts =
                        AnchorCounts::Pace { code: pacer.code.clone(), pulses: Vec::new() };
                    self.all.push(Anchor {
                        address: pacer.step.address,
                        distortion: choice::PACE_DISTORTION,
                        inner: None,
                        counts,
                    });
                    self.pacers.insert(self.all.len() - 1, pacer);
                }
            }
        }
        Plan(probes)
    }

    /// Replaces the breakpoint that has been idle longest, if no debug register is free.
    fn add_breakpoint(&mut self, process: &Process, known: Known) -> Option<()> {
        const MIN_IDLE_SECONDS: f64 = 0.05;
        let threads = Some(eaves_launch::threads_of(process.pid))
            .filter(|it| it.len() <= MAX_BREAKPOINT_THREADS)?;
        self.read(process, true);
        if self.breakpoints.len() == MAX_BREAKPOINTS {
            self.breakpoints.sort_by(|a, b| b.last_used.total_cmp(&a.last_used));
            self.breakpoints.pop_if(|it| it.last_used + MIN_IDLE_SECONDS < self.last_reading)?;
        }
        let means = Breakpoint::set(known.address, threads.iter().map(|task| task.tid)).ok()?;
        let (anchor, last_used) = (self.add_counted(known), self.last_reading);
        self.breakpoints.push(Counting::new(means, anchor, 0, last_used));
        Some(())
    }

    fn add_counted(&mut self, Known { address, distortion, inner }: Known) -> usize {
        self.all.push(Anchor {
            address,
            distortion,
            inner,
            counts: AnchorCounts::Counted(Vec::new()),
        });
        self.all.len() - 1
    }

    /// Has a stopped thread map the probes' code, and turns them on.
    pub fn place(
        &mut self,
        process: &Process,
        mut thread: Stopped,
        Plan(probes): Plan,
    ) -> Option<()> {
        if self.table.is_none() {
            (thread, self.table) = process.map(thread, None, probe::TABLE_BYTES, Access::Data)?;
        }
        let (table, mut mapped) = (self.table?, Vec::new());
        for (site, known) in probes {
            let Range { start, end } = site.pages();
            let start_found;
            (thread, start_found) = process.map(thread, Some(start), end - start, Access::Code)?;
            mapped.extend(start_found.map(|_| (site, known)));
        }
        drop(thread);
        let sums = self.read(process, false)?;
        for (site, known) in mapped {
            let column = self.free_column(process)?;
            let code = site.code(table + (column * size_of::<u64>()) as u64).ok()?;
            process.memory.write(site.detour().start, &code)?;
            let mut cache = process.cache_mut()?;
            cache.detours.push(site.detour());
            if site.arm(&process.memory).is_none() {
                continue;
            }
            cache.patches.insert(site.address(), site.first_byte());
            let anchor = self.add_counted(known);
            self.sites.push(site.clone());
            self.probes
                .insert(column, Counting::new(site, anchor, sums[column], self.last_reading));
        }
        Some(())
    }

    /// Takes the column of the probe that has been idle longest, if there is no free one.
    fn free_column(&mut self, process: &Process) -> Option<usize> {
        let free = (0..MAX_PROBES).find(|column| !self.probes.contains_key(column));
        let idlest =
            self.probes.iter().min_by(|(_, a), (_, b)| a.last_used.total_cmp(&b.last_used));
        let column = free.or(idlest.map(|(&column, _)| column))?;
        self.remove(process, column);
        Some(column)
    }

    fn remove(&mut self, process: &Process, column: usize) {
        let Some(Counting { means: site, .. }) = self.probes.remove(&column) else { return };
        site.disarm(&process.memory);
        process.cache_mut().map(|mut cache| cache.patches.remove(&site.address()));
    }

    pub fn remove_all(&mut self, process: &Process) {
        (0..MAX_PROBES).for_each(|column| self.remove(process, column));
        self.breakpoints.clear();
        self.pacers.clear();
    }

    /// Reads the probes and breakpoints, and turns off those that have become too costly. The counts of a
    /// time that was not sampled are dropped. Returns the sums of the probes' table.
    pub fn read(&mut self, process: &Process, was_sampled: bool) -> Option<[u64; MAX_PROBES]> {
        let sums = self.table.and_then(|table| probe::read_table(&process.memory, table));
        let (now, threads) = (eaves_sample::now(), self.threads.max(1) as f64);
        let span = std::mem::replace(&mut self.last_reading, now)..now;
        let seconds = if was_sampled { now - span.start } else { 0.0 };
        self.breakpoints.retain_mut(|it| {
            let rate = it.means.count().map(|sum| it.note(&mut self.all, sum, &span, was_sampled));
            rate.is_ok_and(|rate| it.may_stay(rate / threads, seconds))
        });
        for (&column, probe) in &mut self.probes {
            if let Some(until) = probe.resting_until {
                if until <= now && probe.means.arm(&process.memory).is_some() {
                    (probe.resting_until, probe.sum) = (None, sums?[column]);
                }
                continue;
            }
            let rate = probe.note(&mut self.all, sums?[column], &span, was_sampled) / threads;
            probe.rest_if_costly(&self.all[probe.anchor], rate, seconds, &process.memory);
        }
        sums
    }

    /// Turns the probes that slow their loops off until the next reading, because nothing would account for that in a window.
    pub fn rest_for_window(&mut self, process: &Process) {
        let is_slow = |it: &&mut Counting<Site>| {
            self.all[it.anchor].distortion > choice::MAX_STEADY_DISTORTION
        };
        for probe in self.probes.values_mut().filter(is_slow) {
            probe.means.disarm(&process.memory);
            probe.resting_until.get_or_insert(0.0);
        }
    }

    /// Whether the code at an address has a pacer that is due for a pulse.
    pub fn paces(&self, address: u64) -> bool {
        self.pacers.values().any(|pacer| pacer.code.contains(&address) && pacer.is_due())
    }

    /// Measures the pace of the loop that a thread is in.
    pub fn pulse(&mut self, process: &Process, task: Task) -> Option<()> {
        let (anchors, pacers): (Vec<usize>, Vec<&Pacer>) = self.pacers.iter().unzip();
        let (index, pulse) = pace::pulse(process, task, &pacers)?;
        let AnchorCounts::Pace { code, pulses } = &mut self.all[anchors[index]].counts else {
            return None;
        };
        *code = pacers[index].code.clone();
        self.pacers.get_mut(&anchors[index])?.learn(pulse);
        pulses.push(pulse);
        Some(())
    }
}

fn heap_start(pid: u32) -> u64 {
    let text = std::fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    Stat::parse(&text).and_then(Stat::heap_start).unwrap_or(0)
}

fn stack_limit(pid: u32) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: the call writes one rlimit, and changes nothing without a new one.
    unsafe { libc::prlimit(pid as i32, libc::RLIMIT_STACK, std::ptr::null(), &raw mut limit) };
    limit.rlim_cur
}
