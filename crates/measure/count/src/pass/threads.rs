//! Lists the threads that the program had, each with the counts of its whole lifetime.

use std::collections::{BTreeMap, HashMap, VecDeque};

use eaves_result::{Figure, Problem};
use eaves_shared_counts::{Process, Slots, Thread};
use eaves_sys::os::Task;

use super::limits;
use super::raw_counts::RawCounts;
use super::run_data::RunData;
use crate::{cause, measurement};

/// One thread from its start to its end.
pub struct ThreadHistory {
    pub pid: u32,
    pub tid: u32,
    pub cpu: Option<u32>,
    /// The offsets of its records. A main thread gets a new record at each `exec`.
    pub records: Vec<u64>,
    /// Whether its process has a record for every one of its threads.
    pub has_all_siblings: bool,
    pub raw: RawCounts,
}

pub struct Threads {
    /// They are ordered by process, and then by creation.
    pub histories: Vec<ThreadHistory>,
    /// Why the instrumented counts do not cover the whole program.
    pub uncounted: Option<&'static Problem>,
    pub running_processes: usize,
}

/// A thread's record in one program image of its process.
struct Record<'a> {
    thread: &'a Thread,
    process: &'a Process,
    /// The ticks at which the process ended, if it did so in this image.
    process_end: Option<u64>,
}

fn nonzero(word: &eaves_shared_counts::Word) -> Option<u64> {
    Some(word.get()).filter(|&value| value != 0)
}

/// Returns `None` if the shared counts are damaged.
pub fn read(run: &RunData<'_>) -> Option<Threads> {
    let (shared_counts, root) = (run.shared_counts, run.outcome.pid);
    // Ids rise in the order of creation, from the first process's until they wrap round.
    let age = |id: u64| (id as u32).wrapping_sub(root);
    let mut images: BTreeMap<u32, Vec<&Process>> = BTreeMap::new();
    for process in shared_counts.processes() {
        let process = process.filter(|it| limits::is_plausible_process(it))?;
        images.entry(age(process.pid.get())).or_default().push(process);
    }
    let mut threads = Threads { histories: Vec::new(), uncounted: None, running_processes: 0 };
    if run.pass.is_instrumented() && images.is_empty() {
        threads.uncounted = Some(&cause::ENGINE_STOPPED);
    }
    for images in images.values_mut() {
        images.sort_by_key(|&image| shared_counts.offset_of(image));
        let mut found: Vec<Vec<Record<'_>>> = Vec::new();
        let mut execing_main: Option<usize> = None;
        for (index, &image) in images.iter().enumerate() {
            let successor = images.get(index + 1);
            let is_root = image.pid.get() == u64::from(root) && successor.is_none();
            let end = nonzero(&image.end_ticks).or(is_root.then_some(run.end_ticks));
            if successor.is_none() && image.in_exec.get() != 0 {
                threads.uncounted = Some(&cause::LEFT_ENGINE);
            }
            threads.running_processes += usize::from(
                successor.is_none() && end.is_none() && (run.is_alive)(image.pid.get() as u32),
            );
            let records = shared_counts
                .threads(image)
                .map(|it| it.filter(|it| limits::is_plausible_thread(it, image)));
            let mut records: Vec<&Thread> = records.collect::<Option<_>>()?;
            // The keys are cached, because a running process may change them, which would make the
            // sort panic.
            records.sort_by_cached_key(|&record| {
                (age(record.tid.get()), shared_counts.offset_of(record))
            });
            for record in records {
                let is_main = record.tid.get() == image.pid.get();
                let history = execing_main.take_if(|_| is_main).unwrap_or_else(|| {
                    found.push(Vec::new());
                    found.len() - 1
                });
                found[history].push(Record { thread: record, process: image, process_end: end });
                if is_main && end.is_none() {
                    execing_main = Some(history);
                }
            }
        }
        threads.histories.extend(found.iter().map(|records| history(run, records)));
    }
    if !threads.histories.iter().all(|history| run.is_plausible(&history.raw)) {
        return None;
    }
    complete(run, &mut threads);
    Some(threads)
}

/// The threads as far as the kernel knows them, for when the shared counts are damaged.
pub fn without_shared_counts(run: &RunData<'_>) -> Threads {
    let mut threads = Threads {
        histories: Vec::new(),
        uncounted: Some(&cause::SHARED_COUNTS_DAMAGED),
        running_processes: 0,
    };
    complete(run, &mut threads);
    threads
}

pub fn is_alive(pid: u32) -> bool {
    !eaves_launch::threads_of(pid).into_iter().all(Task::has_ended)
}

/// Joins a thread's records, which are in order from the oldest.
fn history(run: &RunData<'_>, records: &[Record<'_>]) -> ThreadHistory {
    let (slots, first) = (run.pass.slots, records[0].thread);
    let Record { thread: last, process, process_end } = records[records.len() - 1];
    let mut raw = RawCounts::new(1);
    match (nonzero(&first.begin_ticks), nonzero(&last.end_ticks).or(process_end)) {
        (Some(begin), Some(end)) => raw.counts[Slots::TICKS] = end.saturating_sub(begin),
        (None, _) => raw
            .missing
            .push((1 << Slots::TICKS | Slots::set_of(slots.pmu_range()), &cause::FOUND_LATE)),
        (_, None) => raw.missing.push((1 << Slots::TICKS, &cause::NO_FINAL_READING)),
    }
    // The kernel's counts continue across `exec`, and the engine's start again from zero.
    let (sample, read) = last.last_sample();
    for (range, unreadable) in [
        (slots.usage_range(), &cause::UNREAD),
        (slots.migrations_range(), &cause::NO_SCHEDULER_FILE),
    ] {
        let cause = if read == 0 { &cause::NO_FINAL_READING } else { unreadable };
        let was_read = !read & Slots::set_of(range.clone()) == 0;
        raw.fill(range.clone(), if was_read { Ok(&sample[range]) } else { Err(cause) });
    }
    for record in records {
        let sums = raw.counts[slots.exact_range()].iter_mut();
        sums.zip(&record.thread.counters)
            .for_each(|(sum, counter)| *sum = sum.wrapping_add(counter.get()));
    }
    if process.in_exec.get() != 0 && last.tid.get() == last.pid.get() {
        raw.missing.push((Slots::set_of(slots.exact_range()), &cause::LEFT_ENGINE));
    }
    ThreadHistory {
        pid: last.pid.get() as u32,
        tid: last.tid.get() as u32,
        cpu: last.cpu.get().checked_sub(1).map(|cpu| cpu as u32),
        records: records.iter().map(|record| run.shared_counts.offset_of(record.thread)).collect(),
        has_all_siblings: records.iter().all(|record| record.process.knows_all_threads.get() != 0),
        raw,
    }
}

/// Adds the readings that eaves took itself: those of the main thread's zombie, and every thread's
/// PMU events.
fn complete(run: &RunData<'_>, threads: &mut Threads) {
    let (slots, root) = (run.pass.slots, run.outcome.pid);
    if threads.histories.first().is_none_or(|first| first.tid != root) {
        let mut raw = RawCounts::new(1);
        raw.fill(slots.exact_range(), Err(threads.uncounted.unwrap_or(&cause::SHARED_COUNTS_FULL)));
        threads.histories.insert(
            0,
            ThreadHistory {
                pid: root,
                tid: root,
                cpu: None,
                records: Vec::new(),
                has_all_siblings: false,
                raw,
            },
        );
    }
    let main = &mut threads.histories[0];
    main.cpu = run.main_cpu.or(main.cpu);
    main.raw.missing.retain(|(gap, _)| gap & Slots::set_of(slots.exact_range()) != 0);
    main.raw.counts[Slots::TICKS] =
        (run.outcome.elapsed.as_secs_f64() / run.seconds_per_tick) as u64;
    main.raw.fill(
        slots.usage_range(),
        run.main_usage.as_ref().map(|usage| &usage[..]).ok_or(&cause::UNREAD),
    );
    main.raw.fill(
        slots.migrations_range(),
        run.main_migrations.as_ref().map(std::slice::from_ref).ok_or(&cause::NO_SCHEDULER_FILE),
    );

    let mut events: HashMap<_, VecDeque<_>> = HashMap::new();
    for counted in &run.events.threads {
        events.entry((counted.pid, counted.tid)).or_default().push_back(&counted.counts);
    }
    for history in &mut threads.histories {
        let counts = events.get_mut(&(history.pid, history.tid)).and_then(VecDeque::pop_front);
        let counts =
            counts.map_or(Err(&cause::UNREAD), |counts| counts.as_deref().map_err(|&cause| cause));
        history.raw.fill(slots.pmu_range(), counts);
    }
}

impl ThreadHistory {
    pub fn with_figures(&self, number: usize, figures: Vec<Figure>) -> measurement::Thread {
        measurement::Thread { number, pid: self.pid, tid: self.tid, cpu: self.cpu, figures }
    }
}
