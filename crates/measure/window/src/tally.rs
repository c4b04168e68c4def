//! Simulates one thread's trace during a window, and collects what its blocks did.

use std::collections::HashMap;
use std::sync::Mutex;

use eaves_count::{Part, RegionWatch};
use eaves_instrument::remote::Records;
use eaves_shared_counts::Word;
use eaves_shared_profile::{CHUNK_WORDS, SharedProfile, SiteTally};
use eaves_sys::os::Task;
use eaves_tracee::Stopped;
use libc::user_regs_struct as Registers;

use crate::activity::ActiveBlock;
use crate::anchor::pace::{Evidence, Search};
use crate::burst::{BURST_WORDS, Burst, Reservoir, Stop};
use crate::data::{BufferSample, DataWatch};
use crate::engine::code_cache::Block;
use crate::engine::decode::Step;
use crate::engine::process::{Area, Process};
use crate::engine::visit::Sink;
use crate::phase::{Phase, Progress};
use crate::recording::{Circumstances, PartWork, Traced};

/// A thread that is in more combinations of regions than this hands in its tallies early.
const MAX_SLOTS: usize = 16;
/// The bits of MXCSR that say that an operand was denormal, and that such operands count as zero.
const SAW_DENORMAL: u32 = 1 << 1;
const DENORMALS_ARE_ZERO: u32 = 1 << 6;

/// What the threads of one process hand in.
#[derive(Default)]
pub struct Findings {
    pub traced: Traced,
    /// The evidence of the current window, and that of earlier ones in which a loop never started again.
    pub evidence: HashMap<Step, Evidence>,
}

pub struct Tally<'a> {
    pub progress: &'a Progress,
    pub shared_profile: SharedProfile<'a>,
    pub process: &'a Process,
    pub findings: &'a Mutex<Findings>,
    pub reservoir: Option<&'a Mutex<Reservoir>>,
    pub data: Option<&'a Mutex<DataWatch>>,
    pub regions: Option<&'a RegionWatch>,
    pub task: Task,
    pub cpu: Option<u32>,
    /// The simulated core, which matters only for another machine's caches.
    pub core: usize,
    pub state: State,
}

#[derive(Default)]
pub struct State {
    phase: Phase,
    /// The thread slot that has the tallies for each combination of open parts.
    slots: Vec<(Vec<Part>, usize)>,
    /// The parts that were open during the last buffer, each with its completed calls.
    open: Vec<(Part, u64)>,
    is_in_visit: bool,
    part_work: HashMap<usize, PartWork>,
    search: Search,
    burst: Option<Burst>,
    /// The vector registers at the last stop, if they may hold denormal numbers.
    vectors: Option<[u128; 16]>,
}

impl Sink for Tally<'_> {
    fn look(&mut self, thread: &Stopped) {
        let registers = self.state.burst.as_ref().and_then(|_| thread.vector_registers());
        let is_suspect = |status| status & (SAW_DENORMAL | DENORMALS_ARE_ZERO) == SAW_DENORMAL;
        self.state.vectors = registers.filter(|&(status, _)| is_suspect(status)).map(|(_, it)| it);
        let Some(regions) = self.regions else { return };
        let (open, state) = (regions.open_parts(self.task.tid), &mut self.state);
        for call @ (part, _) in &open {
            let work = state.part_work.entry(part.number).or_default();
            work.calls += u64::from(!state.is_in_visit || !state.open.contains(call));
            work.cuts += u64::from(!state.is_in_visit);
        }
        (state.open, state.is_in_visit) = (open, true);
    }

    fn take(&mut self, area: &mut Area, words: &[u64], state: &Registers) -> bool {
        let phase = self.progress.phase();
        if phase != self.state.phase {
            self.hand_in();
            self.state.phase = phase;
        }
        (words.is_empty() || self.simulate(area, words, state).is_some())
            && !self.progress.is_over()
    }
}

impl Tally<'_> {
    /// Returns `None` if the program has overwritten its trace.
    fn simulate(&mut self, area: &mut Area, words: &[u64], state: &Registers) -> Option<()> {
        let (slot, shared_profile) = (self.slot(), self.shared_profile);
        let (records, mut nearby) = {
            let cache = self.process.cache()?;
            (cache.descriptors.check(words)?, self.state.search.nearby(&cache, state))
        };
        let executions =
            |place| tallies(shared_profile, slot, place).map_or(0, |words| words[0].get());
        nearby.iter_mut().for_each(|block| block.executions = executions(block.place));
        let traffic = self.watching_data(slot, records, state, || {
            area.core.simulate(shared_profile, slot, self.core, self.cpu, records)
        });
        nearby
            .iter_mut()
            .for_each(|block| block.executions = executions(block.place) - block.executions);
        self.state.search.compare(nearby, state);
        self.progress.add(&traffic);
        self.sample(records, words.len(), state.rip)
    }

    /// Runs a buffer's simulation, and now and then notes which data its sites use.
    fn watching_data<T>(
        &self,
        slot: usize,
        records: Records<'_>,
        state: &Registers,
        simulate: impl FnOnce() -> T,
    ) -> T {
        let (watch, tallies) =
            (|| self.data?.lock().ok(), |place| tallies(self.shared_profile, slot, place));
        let sample = watch().and_then(|mut it| it.offer(state.rip)).and_then(|weight| {
            let cache = self.process.cache()?;
            let sites = |place| cache.sites.get(&place).copied();
            Some((BufferSample::before_simulation(records, sites, tallies)?, weight))
        });
        let result = simulate();
        if let Some((sample, weight)) = sample
            && let Some(mut watch) = watch()
            && let Some(cache) = self.process.cache()
        {
            let uses = sample.after_simulation(tallies, weight, self.state.phase.is_cold);
            watch.add(uses, &self.process.memory, &cache.mappings, state.rsp);
        }
        result
    }

    /// Adds the records to the thread's burst, or else asks whether to start one.
    fn sample(&mut self, records: Records<'_>, words: usize, address: u64) -> Option<()> {
        let (Some(reservoir), Task { pid, tid }) = (self.reservoir, self.task) else {
            return Some(());
        };
        match &mut self.state.burst {
            Some(Burst { path, stops, .. }) => {
                records.unpack_into(path);
                stops.extend(
                    self.state.vectors.map(|vectors| Stop { position: path.len(), vectors }),
                );
                if path.len() >= BURST_WORDS {
                    self.end_burst();
                }
            }
            none => {
                let ticket =
                    reservoir.lock().ok()?.offer([pid, tid], self.progress.window, address, words);
                *none = ticket.map(|ticket| Burst::start(ticket, tid, eaves_sample::now()));
            }
        }
        Some(())
    }

    fn pause_burst(&mut self) {
        self.state.burst.iter_mut().for_each(|it| it.pause(eaves_sample::now()));
    }

    fn end_burst(&mut self) {
        self.pause_burst();
        if let Some((burst, reservoir)) = self.state.burst.take().zip(self.reservoir)
            && let Ok(mut reservoir) = reservoir.lock()
        {
            reservoir.add(burst);
        }
    }

    fn slot(&mut self) -> usize {
        let parts = |state: &State| state.open.iter().map(|&(part, _)| part).collect::<Vec<_>>();
        let open = parts(&self.state);
        if let Some((_, slot)) = self.state.slots.iter().find(|(parts, _)| *parts == open) {
            return *slot;
        }
        if self.state.slots.len() == MAX_SLOTS {
            self.hand_in();
        }
        let slot = self.shared_profile.claim_thread_slot(self.task);
        self.state.slots.push((open, slot));
        slot
    }

    /// Notes that the thread has left the code cache.
    pub fn end_visit(&mut self) {
        self.pause_burst();
        let State { open, part_work, is_in_visit, search, .. } = &mut self.state;
        for (part, _) in open.drain(..) {
            part_work.entry(part.number).or_default().cuts += 1;
        }
        *is_in_visit = false;
        search.restart();
    }

    /// Moves the tallies into the process's findings, and frees their slots.
    fn hand_in(&mut self) {
        // Planning anchors takes the two locks in this order too.
        let (Ok(mut findings), Some(cache)) = (self.findings.lock(), self.process.cache()) else {
            return;
        };
        for (step, evidence) in self.state.search.evidence.drain() {
            findings.evidence.entry(step).or_default().add(evidence);
        }
        let Phase { bin, is_cold, is_refilled, is_filling } = self.state.phase;
        let Traced { observations, activity, .. } = &mut findings.traced;
        for (parts, slot) in self.state.slots.drain(..) {
            let regions = parts.iter().map(|part| part.region).collect();
            let circumstances = Circumstances {
                window: self.progress.window,
                is_cold,
                is_refilled,
                is_filling,
                regions,
            };
            let (sums, mut instructions) = (observations.entry(circumstances).or_default(), 0.0);
            for block in &cache.blocks {
                let Some(words) =
                    tallies(self.shared_profile, slot, block.place).filter(|it| it[0].get() != 0)
                else {
                    continue;
                };
                let executions = words[0].get() as f64;
                let words = &words[..1 + block.sites * SiteTally::WORDS];
                move_tallies(
                    words,
                    sums.entry(block.place)
                        .or_insert_with(|| words.iter().map(|_| Word::default()).collect()),
                );
                let series = &mut activity.block(block.place, || active(block)).executions;
                series.add(bin, executions);
                series.add_thread(self.task.tid);
                instructions +=
                    if block.is_waiting { 0.0 } else { executions * block.instructions as f64 };
            }
            for part in parts {
                self.state.part_work.entry(part.number).or_default().instructions += instructions;
            }
            self.shared_profile.release_thread_slot(slot);
        }
    }

    pub fn finish(mut self) {
        self.end_burst();
        self.hand_in();
        let Ok(mut findings) = self.findings.lock() else { return };
        let window = self.progress.window;
        let work =
            self.state.part_work.into_iter().map(|(part, work)| PartWork { window, part, ..work });
        findings.traced.part_work.extend(work);
    }
}

fn tallies(shared_profile: SharedProfile<'_>, slot: usize, place: u64) -> Option<&[Word]> {
    Some(&shared_profile.chunk(slot, place)?[place as usize % CHUNK_WORDS..])
}

fn move_tallies(from: &[Word], to: &[Word]) {
    to[0].add(from[0].get());
    from[0].set(0);
    SiteTally::over(&from[1..])
        .iter()
        .zip(SiteTally::over(&to[1..]))
        .for_each(|(from, to)| from.move_to(to));
}

fn active(block: &Block) -> ActiveBlock {
    let Block { ref range, instructions, is_waiting, ref code, .. } = *block;
    let (range, code) = (range.clone(), code.clone());
    ActiveBlock { range, instructions, is_waiting, executions: Default::default(), code }
}
