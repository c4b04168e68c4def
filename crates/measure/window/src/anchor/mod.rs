//! The anchors of one process: placing them after a window, and reading them while it runs natively.

mod choice;
pub mod pace;
mod probe;

use std::collections::HashMap;
use std::ops::Range;

use eaves_sample::tracee::Stopped;
use eaves_sys::os::{Stat, Task};

use self::choice::{Choice, Known};
use self::pace::{Evidence, Pacer};
pub use self::probe::Site;
use self::probe::{MAX_PROBES, Taken};
use crate::activity::Activity;
use crate::engine::assembler::JUMP_BYTES;
use crate::engine::decode::Step;
use crate::engine::memory::mapping_at;
use crate::engine::process::{Access, Process};
use crate::recording::{Anchor, AnchorCounts, Reading};

/// Each probe keeps a page of the program's address space for good.
const MAX_PROBES_EVER: usize = 1024;
/// A probe that one thread passes more often in a second slows it by several percent.
const MAX_RATE: f64 = 40e6;

struct Probe {
    site: Site,
    /// Its index in [`Anchors::all`].
    anchor: usize,
    /// The sum of its counters when they were last read.
    sum: u64,
    /// When it last counted anything.
    last_used: f64,
}

#[derive(Default)]
pub struct Anchors {
    pub all: Vec<Anchor>,
    /// The address of the probes' counters.
    table: Option<u64>,
    /// The probe that has each column of the table.
    probes: HashMap<usize, Probe>,
    /// Every probe that the process has ever had.
    pub sites: Vec<Site>,
    /// Each pacer, by its index in `all`.
    pacers: HashMap<usize, Pacer>,
    last_reading: f64,
    /// The most threads that one window has found running in the process.
    pub threads: usize,
}

/// Probes that have been chosen, and wait for a thread to map their code.
pub struct Plan(Vec<(Site, f64)>);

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
            match evidence.get(&pacer.step).map(|it| it.pacer(pacer.step)) {
                Some(renewed) => renewed.map(|it| pacer.renew(it)).is_some(),
                None => true,
            }
        });
        cache.mappings = process.memory.mappings();
        let mut taken =
            Taken::new(&cache.mappings, heap_start(process.pid), stack_limit(process.pid));
        let mut patched: Vec<u64> = self.probes.values().map(|it| it.site.address()).collect();
        let room = MAX_PROBES_EVER.saturating_sub(self.sites.len());
        let find_site = |address, is_rare: &dyn Fn(u64) -> bool| {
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
                    && is_rare(it.address())
                    && it.code(0).is_ok()
            })?;
            taken.add(&site);
            patched.push(site.address());
            Some(site)
        };
        let in_use = self.probes.values().map(|it| it.anchor).chain(self.pacers.keys().copied());
        let known = in_use
            .map(|it| Known { address: self.all[it].address, distortion: self.all[it].distortion });
        let pacers = evidence.iter().filter_map(|(&step, it)| it.pacer(step)).collect();
        let mut probes = Vec::new();
        for choice in choice::choose(activity, window, known, pacers, find_site) {
            match choice {
                Choice::Probe { site, distortion } => probes.push((site, distortion)),
                Choice::Pace(pacer) => {
                    let counts =
                        AnchorCounts::Pace { code: pacer.code.clone(), pulses: Vec::new() };
                    self.all.push(Anchor {
                        address: pacer.step.address,
                        distortion: choice::PACE_DISTORTION,
                        counts,
                    });
                    self.pacers.insert(self.all.len() - 1, pacer);
                }
            }
        }
        Plan(probes)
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
        for (site, distortion) in probes {
            let Range { start, end } = site.pages();
            let start_found;
            (thread, start_found) = process.map(thread, Some(start), end - start, Access::Code)?;
            mapped.extend(start_found.map(|_| (site, distortion)));
        }
        drop(thread);
        let sums = self.read(process, true)?;
        for (site, distortion) in mapped {
            let column = self.free_column(process)?;
            let code = site.code(table + (column * size_of::<u64>()) as u64).ok()?;
            process.memory.write(site.detour().start, &code)?;
            let mut cache = process.cache_mut()?;
            cache.detours.push(site.detour());
            if site.arm(&process.memory).is_none() {
                continue;
            }
            cache.patches.insert(site.address(), site.first_byte());
            let counts = AnchorCounts::Probe(Vec::new());
            self.all.push(Anchor { address: site.address(), distortion, counts });
            self.sites.push(site.clone());
            let (anchor, last_used) = (self.all.len() - 1, self.last_reading);
            self.probes.insert(column, Probe { site, anchor, sum: sums[column], last_used });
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
        let Some(Probe { site, .. }) = self.probes.remove(&column) else { return };
        site.disarm(&process.memory);
        process.cache_mut().map(|mut cache| cache.patches.remove(&site.address()));
    }

    pub fn remove_all(&mut self, process: &Process) {
        (0..MAX_PROBES).for_each(|column| self.remove(process, column));
        self.pacers.clear();
    }

    /// Reads the probes, and removes those that have become too costly. The counts of a time that was not
    /// sampled are dropped.
    pub fn read(&mut self, process: &Process, was_sampled: bool) -> Option<[u64; MAX_PROBES]> {
        let sums = probe::read_table(&process.memory, self.table?)?;
        let now = eaves_sample::now();
        let (span, mut costly) = (std::mem::replace(&mut self.last_reading, now)..now, Vec::new());
        for (&column, probe) in &mut self.probes {
            let executions =
                sums[column].wrapping_sub(std::mem::replace(&mut probe.sum, sums[column]));
            let anchor = &mut self.all[probe.anchor];
            let AnchorCounts::Probe(readings) = &mut anchor.counts else { continue };
            probe.last_used = if executions == 0 { probe.last_used } else { now };
            let rate = executions as f64 / (span.end - span.start) / self.threads.max(1) as f64;
            // A probe that was known to be costly was the only way to a count.
            costly.extend((rate > MAX_RATE && anchor.distortion < choice::PACE_DISTORTION).then_some(column));
            match readings.last_mut() {
                _ if !was_sampled => {}
                Some(last) if last.executions == 0 && executions == 0 => last.span.end = now,
                _ => readings.push(Reading { span: span.clone(), executions }),
            }
        }
        costly.into_iter().for_each(|column| self.remove(process, column));
        Some(sums)
    }

    pub fn paces(&self, address: u64) -> bool {
        self.pacers.values().any(|pacer| pacer.code.contains(&address))
    }

    /// Measures the pace of the loop that a thread is in.
    pub fn pulse(&mut self, process: &Process, task: Task) -> Option<()> {
        let (anchors, pacers): (Vec<usize>, Vec<&Pacer>) = self.pacers.iter().unzip();
        let (index, pulse) = pace::pulse(process, task, &pacers)?;
        let AnchorCounts::Pace { code, pulses } = &mut self.all[anchors[index]].counts else {
            return None;
        };
        *code = pacers[index].code.clone();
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
