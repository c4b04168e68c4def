//! Takes a program's processes through windows, and keeps their anchors in between.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use eaves_count::RegionWatch;
use eaves_exact::{Caches, ProfileMemory, Settings};
use eaves_result::Problem;
use eaves_sample::{Sampler, TimedSample};
use eaves_sys::os::Task;
use eaves_tracee::Stopped;
use eaves_tracee::memory::Memory;

use crate::anchor::{Anchors, Plan};
use crate::burst::{Burst, Reservoir};
use crate::data::DataWatch;
use crate::engine::catch::{Missed, catch};
use crate::engine::code_cache::Context;
use crate::engine::modules::Modules;
use crate::engine::process::Process;
use crate::escort::{Escort, Outcome};
use crate::phase::Progress;
use crate::recording::{Traced, Window};
use crate::refusal;
use crate::tally::{Findings, Tally};

/// Code is known once this many windows have seen it.
const KNOWN_WINDOWS: usize = 2;
const RETRY_INTERVAL: Duration = Duration::from_micros(200);
const MIN_SCAN_INTERVAL: Duration = Duration::from_micros(500);
const MAX_ESCORTS: usize = 256;
/// How often to try to stop one of a process's threads for some service.
const ATTEMPTS: usize = 10;
/// Reading the page sizes takes long in a large process, so it gets only this share of the time, and a little at the start.
const PAGE_SIZE_SHARE: f64 = 0.01;
const PAGE_SIZE_ADVANCE: Duration = Duration::from_secs(2);

pub struct Tracer {
    memory: ProfileMemory,
    caches: Caches,
    modules: Modules,
    subjects: HashMap<u32, Subject>,
    ended: Vec<Traced>,
    /// The probes of the processes that have ended, which their children may have inherited.
    old_sites: Vec<crate::anchor::Site>,
    /// The lines that all windows have loaded from memory.
    lines: u64,
    /// The CPUs on which windows have found threads.
    cpus: BTreeSet<u32>,
    refusal: Option<&'static Problem>,
    reservoir: Option<Mutex<Reservoir>>,
    next_page_sizes: Instant,
}

/// A process that the engine has met.
struct Subject {
    shared: Arc<Shared>,
    anchors: Anchors,
    plan: Plan,
    /// The sampled addresses that windows have seen enough of.
    known: HashSet<u64>,
    small_pages: Arc<[Range<u64>]>,
}

struct Shared {
    process: Process,
    findings: Mutex<Findings>,
    data: Mutex<DataWatch>,
}

impl Shared {
    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

/// Runs `work` on a thread of its own, whose end hands back any thread that ended while it was traced.
fn on_own_thread<T: Send>(work: impl FnOnce() -> Option<T> + Send) -> Option<T> {
    std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, work).ok()?.join().ok()?
    })
}

/// Stops any running thread of a process.
fn catch_any(process: &Process) -> Option<Stopped> {
    for _ in 0..ATTEMPTS {
        let threads = eaves_launch::threads_of(process.pid).into_iter();
        for task in threads.filter(|&task| task.is_running() && refusal::of_thread(task).is_ok()) {
            match catch(process, task) {
                Ok((thread, _)) => return Some(thread),
                Err(Missed::Busy | Missed::Refused(_)) => {}
                Err(Missed::Ended) => return None,
            }
        }
        std::thread::sleep(RETRY_INTERVAL);
    }
    None
}

impl Tracer {
    pub fn new(caches: Caches, keeps_bursts: bool) -> Result<Self, &'static Problem> {
        let settings = Settings { caches: Some(caches.clone()), skip_waiting: true, profile: true };
        let memory =
            ProfileMemory::new(&settings, true).ok().flatten().ok_or(&refusal::NO_MEMORY)?;
        Ok(Self {
            memory,
            caches,
            modules: Modules::default(),
            subjects: HashMap::new(),
            ended: Vec::new(),
            old_sites: Vec::new(),
            lines: 0,
            cpus: BTreeSet::new(),
            refusal: None,
            reservoir: keeps_bursts.then(Mutex::default),
            next_page_sizes: Instant::now(),
        })
    }

    /// Runs a window on all threads below `root`. It ends early once none of them is running. `meanwhile`
    /// is called all along, and keeps it open by returning true.
    pub fn window(
        &mut self,
        root: u32,
        window: usize,
        length: Duration,
        regions: Option<&RegionWatch>,
        meanwhile: &mut dyn FnMut() -> bool,
    ) -> Window {
        self.retire_ended();
        for subject in self.subjects.values_mut() {
            // One window sees too little of a slow loop to tell that its runs are long.
            subject.shared.findings().evidence.retain(|_, it| it.is_unbroken());
            let process = &subject.shared.process;
            subject.anchors.rest_for_window(process);
            if let Some(mut cache) = process.cache_mut() {
                cache.mappings = process.memory.mappings();
            }
        }
        let running =
            || eaves_launch::threads_below([root]).into_iter().filter(|task| task.is_running());
        self.cpus.extend(running().filter_map(Task::last_cpu));
        let progress =
            Progress::new(window, length, &self.caches.hierarchy, self.last_caches(), self.lines);
        let Self {
            memory, caches, modules, subjects, old_sites, ended, refusal, reservoir, ..
        } = self;
        let reservoir = reservoir.as_ref();
        let Some(shared_profile) = memory.shared_profile() else { return Window::default() };
        let context =
            Context { shared_profile, modules, line_bytes: caches.hierarchy.line_bytes() };
        let (mut visits, mut refused, progress) = (Vec::new(), BTreeSet::new(), &progress);
        std::thread::scope(|scope| {
            let mut escorts: HashMap<Task, std::thread::ScopedJoinHandle<'_, Outcome>> =
                HashMap::new();
            let mut numbers: HashMap<Task, usize> = HashMap::new();
            loop {
                let scan = Instant::now();
                let is_over = progress.is_due() || progress.is_over();
                if is_over {
                    // Planning takes a CPU. While the program is still held, that costs it no time.
                    subjects.values_mut().for_each(|subject| subject.plan_anchors(window));
                    progress.close();
                }
                for (task, escort) in
                    escorts.extract_if(|_, escort| is_over || escort.is_finished())
                {
                    match escort.join() {
                        Ok(Ok(own)) => visits.extend(own),
                        Ok(Err(problem)) => (*refusal, _) = (Some(problem), refused.insert(task)),
                        Err(_) => progress.close(),
                    }
                }
                for task in running().filter(|task| !is_over && !refused.contains(task)) {
                    if escorts.contains_key(&task) || escorts.len() == MAX_ESCORTS {
                        continue;
                    }
                    let shared = match subject_of(subjects, ended, old_sites, task) {
                        Ok(subject) => {
                            subject.anchors.threads = subject
                                .anchors
                                .threads
                                .max(1 + escorts.keys().filter(|it| it.pid == task.pid).count());
                            subject.shared.clone()
                        }
                        Err(problem) => {
                            *refusal = Some(problem).filter(|_| !task.has_ended()).or(*refusal);
                            continue;
                        }
                    };
                    let (hierarchy, count) = (caches.hierarchy, numbers.len());
                    let core = *numbers.entry(task).or_insert(count);
                    let escort = std::thread::Builder::new().spawn_scoped(scope, move || {
                        let Shared { process, findings, data } = &*shared;
                        let state = Default::default();
                        let tally = Tally {
                            progress,
                            shared_profile,
                            process,
                            findings,
                            reservoir,
                            data: reservoir.and(Some(data)),
                            regions,
                            task,
                            cpu: None,
                            core,
                            state,
                        };
                        Escort { context, hierarchy, tally }.run()
                    });
                    escorts.extend(escort.ok().map(|escort| (task, escort)));
                }
                let stays_open = meanwhile() && !is_over;
                if escorts.is_empty() && !stays_open {
                    let unplanned = subjects.values_mut().filter(|_| !is_over);
                    unplanned.for_each(|subject| subject.plan_anchors(window));
                    break;
                }
                std::thread::sleep((10 * scan.elapsed()).min(length / 8).max(MIN_SCAN_INTERVAL));
            }
        });
        self.lines = progress.all_lines();
        self.read_page_sizes(window);
        let thread_seconds = visits.iter().map(|it| it.end - it.start).sum();
        Window { held_seconds: covered_seconds(visits), thread_seconds }
    }

    /// Tells the window's bursts which memory is on small pages. If that is not due, it takes the last answer.
    fn read_page_sizes(&mut self, window: usize) {
        let Some(Ok(reservoir)) = self.reservoir.as_mut().map(Mutex::get_mut) else { return };
        let (start, mut current) = (Instant::now(), HashSet::new());
        for burst in reservoir.bursts.iter_mut().filter(|it| it.ticket.window == window) {
            let pid = burst.ticket.pid;
            let Some(subject) = self.subjects.get_mut(&pid) else { continue };
            if start + PAGE_SIZE_ADVANCE >= self.next_page_sizes && current.insert(pid) {
                let smaps = std::fs::read(format!("/proc/{pid}/smaps")).unwrap_or_default();
                subject.small_pages = eaves_tracee::maps::on_small_pages(&smaps).into();
            }
            burst.small_pages = subject.small_pages.clone();
        }
        self.next_page_sizes =
            self.next_page_sizes.max(start) + start.elapsed().div_f64(PAGE_SIZE_SHARE);
    }

    /// The number of last-level caches that the program has used.
    fn last_caches(&self) -> usize {
        let cores = self.caches.hierarchy.levels().last().map_or(1, |level| level.cores as usize);
        let used = match self.caches.instances.last() {
            Some(all) => {
                all.iter().filter(|it| self.cpus.iter().any(|&cpu| it.contains(cpu))).count()
            }
            None => {
                self.subjects.values().map(|it| it.anchors.threads).sum::<usize>().div_ceil(cores)
            }
        };
        used.max(1)
    }

    /// Names the data that the last window has sampled.
    pub fn name_data(&mut self, sampler: &mut Sampler) {
        for (&pid, Subject { shared, .. }) in &self.subjects {
            let uses = &mut shared.findings().traced.data;
            if let (Ok(mut watch), Some(cache)) = (shared.data.lock(), shared.process.cache()) {
                watch.name(pid, &cache.mappings, sampler, uses);
            }
        }
    }

    /// Gives each process the probes that the last window's hot code needs. Returns whether that held a thread up.
    pub fn place_anchors(&mut self, sampler: &mut Sampler) -> bool {
        let mut has_held = false;
        for Subject { shared, anchors, plan, .. } in self.subjects.values_mut() {
            let (plan, known) = (std::mem::take(plan), anchors.sites.len());
            if !plan.is_empty() {
                has_held |= on_own_thread(|| {
                    anchors.place(&shared.process, catch_any(&shared.process)?, plan)
                })
                .is_some();
            }
            anchors.sites[known..]
                .iter()
                .for_each(|site| sampler.add_detour(site.detour(), site.address()));
        }
        has_held
    }

    pub fn has_anchors(&self) -> bool {
        self.subjects.values().any(|it| !it.anchors.all.is_empty())
    }

    pub fn read_probes(&mut self, was_sampled: bool) {
        for Subject { shared, anchors, .. } in self.subjects.values_mut() {
            anchors.read(&shared.process, was_sampled);
        }
    }

    /// Measures the pace of one thread that these samples show in a loop with a pacer, and returns it.
    pub fn pulse(&mut self, samples: &[TimedSample]) -> Option<Task> {
        let is_paced = |it: &&TimedSample| {
            self.subjects.get(&it.pid).is_some_and(|s| s.anchors.paces(it.address))
        };
        let paced: Vec<_> = samples.iter().filter(is_paced).collect();
        let &TimedSample { pid, tid, .. } = fastrand::choice(paced)?;
        let Subject { shared, anchors, .. } = self.subjects.get_mut(&pid)?;
        on_own_thread(|| anchors.pulse(&shared.process, Task { pid, tid }));
        Some(Task { pid, tid })
    }

    /// Whether windows have seen enough of the code at an address.
    pub fn knows(&mut self, pid: u32, address: u64) -> bool {
        self.subjects.get_mut(&pid).is_some_and(|Subject { shared, known, .. }| {
            let is_seen =
                || shared.findings().traced.activity.was_in_windows(address, KNOWN_WINDOWS);
            let is_own = || {
                let cache = shared.process.cache();
                cache.is_some_and(|it| it.markers.as_ref().is_some_and(|it| it.contains(&address)))
            };
            known.contains(&address) || (is_seen() || is_own()) && known.insert(address)
        })
    }

    fn retire_ended(&mut self) {
        let ended: Vec<_> =
            self.subjects.extract_if(|_, it| !it.shared.process.is_current()).collect();
        ended
            .into_iter()
            .for_each(|(_, subject)| subject.retire(&mut self.ended, &mut self.old_sites));
    }

    /// Takes the probes out of the processes that live on, and frees the memory of the windows.
    pub fn release(&mut self, root: u32) {
        self.retire_ended();
        for (_, mut subject) in self.subjects.drain() {
            let process = &subject.shared.process;
            subject.anchors.remove_all(process);
            on_own_thread(|| process.release(catch_any(process)?).map(drop));
            subject.retire(&mut self.ended, &mut self.old_sites);
        }
        let pids: BTreeSet<u32> =
            eaves_launch::threads_below([root]).iter().map(|task| task.pid).collect();
        for memory in pids.into_iter().filter_map(|pid| Memory::open(Task { pid, tid: pid }).ok()) {
            self.old_sites.iter().for_each(|site| site.disarm(&memory));
        }
    }

    pub fn take_bursts(&mut self) -> Vec<Burst> {
        self.reservoir.take().and_then(|it| it.into_inner().ok()).unwrap_or_default().bursts
    }

    /// Returns the blocks' descriptions, or why there are none, and what was seen of each process.
    pub fn finish(mut self) -> (Result<ProfileMemory, &'static Problem>, Vec<Traced>) {
        self.ended.retain(|traced| !traced.activity.blocks.is_empty());
        match self.ended.is_empty() {
            true => (Err(self.refusal.unwrap_or(&refusal::TOO_SHORT)), Vec::new()),
            false => (Ok(self.memory), self.ended),
        }
    }
}

impl Subject {
    fn plan_anchors(&mut self, window: usize) {
        let Findings { traced, evidence } = &*self.shared.findings();
        self.plan = self.anchors.plan(&self.shared.process, &traced.activity, window, evidence);
    }

    fn retire(self, ended: &mut Vec<Traced>, old_sites: &mut Vec<crate::anchor::Site>) {
        ended.push(Traced {
            anchors: self.anchors.all,
            ..std::mem::take(&mut self.shared.findings().traced)
        });
        old_sites.extend(self.anchors.sites);
    }
}

/// Returns the thread's process, and opens it if it is new or has called `exec`.
fn subject_of<'a>(
    subjects: &'a mut HashMap<u32, Subject>,
    ended: &mut Vec<Traced>,
    old_sites: &mut Vec<crate::anchor::Site>,
    task: Task,
) -> Result<&'a mut Subject, &'static Problem> {
    if !subjects.get(&task.pid).is_some_and(|it| it.shared.process.is_current()) {
        let process = Process::open(task, (subjects.len() + ended.len()) as u32)?;
        subjects.remove(&task.pid).into_iter().for_each(|old| old.retire(ended, old_sites));
        // A forked child has its parent's probes, which nothing would read.
        let sites = subjects.values().flat_map(|it| &it.anchors.sites).chain(&*old_sites);
        sites.for_each(|site| site.disarm(&process.memory));
        let traced = Traced { pid: task.pid, since: eaves_sample::now(), ..Traced::default() };
        let findings = Findings { traced, ..Findings::default() }.into();
        subjects.insert(
            task.pid,
            Subject {
                shared: Shared { process, findings, data: Mutex::default() }.into(),
                anchors: Anchors::default(),
                plan: Plan::default(),
                known: HashSet::new(),
                small_pages: Arc::default(),
            },
        );
    }
    subjects.get_mut(&task.pid).ok_or(&refusal::NOT_TRACEABLE)
}

/// The length of the union of some spans.
fn covered_seconds(mut spans: Vec<Range<f64>>) -> f64 {
    spans.sort_unstable_by(|a, b| a.start.total_cmp(&b.start));
    let mut reached = f64::MIN;
    let added = |span: Range<f64>| {
        let before = std::mem::replace(&mut reached, span.end).max(span.start);
        reached = reached.max(before);
        reached - before
    };
    spans.into_iter().map(added).sum()
}

#[test]
fn overlapping_visits_count_once() {
    assert_eq!(covered_seconds(vec![5.0..6.0, 0.0..3.0, 1.0..2.0, 2.5..4.0]), 5.0);
}
