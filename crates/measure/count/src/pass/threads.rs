//! The threads that the program had, with their counts from birth to end.

use std::collections::{BTreeMap, HashMap, VecDeque};

use eaves_shared_counts::{Process, Slots, Thread};

use super::figures::Tally;
use super::{Remains, possible};
use crate::cause::{self};
use eaves_result::Problem;

pub struct Life {
    pub pid: u32,
    pub tid: u32,
    pub cpu: Option<u32>,
    /// The offsets of its records: a main thread gets another with each `exec`.
    pub records: Vec<u64>,
    /// Its process had a record for every thread.
    pub among_all: bool,
    pub tally: Tally,
}

pub struct Threads {
    /// By process, and then in order of creation.
    pub lives: Vec<Life>,
    /// Why the instrumented counts are not the whole program's.
    pub uncounted: Option<&'static Problem>,
    pub running_processes: usize,
}

/// A thread's records, oldest first, each with its process and the time at which that ended.
type Records<'a> = Vec<(&'a Thread, &'a Process, Option<u64>)>;

fn nonzero(word: &eaves_shared_counts::Word) -> Option<u64> {
    Some(word.get()).filter(|&value| value != 0)
}

/// `None` if the shared counts is damaged.
pub fn read(remains: &Remains<'_>) -> Option<Threads> {
    let (shared_counts, root) = (remains.shared_counts, remains.outcome.pid);
    // Ids rise in the order of creation, from the first process's until they wrap round.
    let age = |id: u64| (id as u32).wrapping_sub(root);
    let mut images: BTreeMap<u32, Vec<&Process>> = BTreeMap::new();
    for process in shared_counts.processes() {
        let process = process.filter(|it| possible::process(it))?;
        images.entry(age(process.pid.get())).or_default().push(process);
    }
    let mut threads = Threads { lives: Vec::new(), uncounted: None, running_processes: 0 };
    if remains.pass.is_instrumented() && images.is_empty() {
        threads.uncounted = Some(&cause::ENGINE_STOPPED);
    }
    for images in images.values_mut() {
        images.sort_by_key(|&image| shared_counts.offset_of(image));
        let mut found: Vec<Records<'_>> = Vec::new();
        let mut execing_main: Option<usize> = None;
        for (index, &image) in images.iter().enumerate() {
            let successor = images.get(index + 1);
            let is_root = image.pid.get() == u64::from(root) && successor.is_none();
            let end = nonzero(&image.end_ticks).or(is_root.then_some(remains.end_ticks));
            if successor.is_none() && image.in_exec.get() != 0 {
                threads.uncounted = Some(&cause::LEFT_ENGINE);
            }
            threads.running_processes += usize::from(
                successor.is_none() && end.is_none() && (remains.is_alive)(image.pid.get() as u32),
            );
            let records =
                shared_counts.threads(image).map(|it| it.filter(|it| possible::thread(it, image)));
            let mut records: Vec<&Thread> = records.collect::<Option<_>>()?;
            // Cached, since a process that still runs may change the keys, and that makes a sort panic.
            records.sort_by_cached_key(|&record| {
                (age(record.tid.get()), shared_counts.offset_of(record))
            });
            for record in records {
                let is_main = record.tid.get() == image.pid.get();
                let life = execing_main.take_if(|_| is_main).unwrap_or_else(|| {
                    found.push(Vec::new());
                    found.len() - 1
                });
                found[life].push((record, image, end));
                if is_main && end.is_none() {
                    execing_main = Some(life);
                }
            }
        }
        threads.lives.extend(found.iter().map(|records| life(remains, records)));
    }
    if !threads.lives.iter().all(|life| remains.is_possible(&life.tally)) {
        return None;
    }
    complete(remains, &mut threads);
    Some(threads)
}

/// What the kernel knows by itself.
pub fn without_shared_counts(remains: &Remains<'_>) -> Threads {
    let mut threads = Threads {
        lives: Vec::new(),
        uncounted: Some(&cause::SHARED_COUNTS_DAMAGED),
        running_processes: 0,
    };
    complete(remains, &mut threads);
    threads
}

pub fn is_alive(pid: u32) -> bool {
    !crate::observe::has_ended(pid)
}

fn life(remains: &Remains<'_>, records: &Records<'_>) -> Life {
    let (slots, first, &(last, process, process_end)) =
        (remains.pass.slots, records[0].0, &records[records.len() - 1]);
    let mut tally = Tally::new(1);
    match (nonzero(&first.begin_ticks), nonzero(&last.end_ticks).or(process_end)) {
        (Some(begin), Some(end)) => tally.counts[Slots::TICKS] = end.saturating_sub(begin),
        (None, _) => tally
            .gaps
            .push((1 << Slots::TICKS | Slots::set_of(slots.pmu_range()), &cause::FOUND_LATE)),
        (_, None) => tally.gaps.push((1 << Slots::TICKS, &cause::ENDED_UNSEEN)),
    }
    // The kernel's counts run on across `exec`; the engine's start afresh.
    let (sample, read) = last.last_sample();
    for (range, unreadable) in [
        (slots.usage_range(), &cause::UNREAD),
        (slots.migrations_range(), &cause::NO_SCHEDULER_FILE),
    ] {
        let cause = if read == 0 { &cause::ENDED_UNSEEN } else { unreadable };
        let was_read = !read & Slots::set_of(range.clone()) == 0;
        tally.fill(range.clone(), if was_read { Ok(&sample[range]) } else { Err(cause) });
    }
    for (record, ..) in records {
        let sums = tally.counts[slots.exact_range()].iter_mut();
        sums.zip(&record.counters)
            .for_each(|(sum, counter)| *sum = sum.wrapping_add(counter.get()));
    }
    if process.in_exec.get() != 0 && last.tid.get() == last.pid.get() {
        tally.gaps.push((Slots::set_of(slots.exact_range()), &cause::LEFT_ENGINE));
    }
    Life {
        pid: last.pid.get() as u32,
        tid: last.tid.get() as u32,
        cpu: last.cpu.get().checked_sub(1).map(|cpu| cpu as u32),
        records: records
            .iter()
            .map(|(record, ..)| remains.shared_counts.offset_of(*record))
            .collect(),
        among_all: records.iter().all(|(_, process, _)| process.knows_all_threads.get() != 0),
        tally,
    }
}

/// Adds what eaves holds itself: the first thread's zombie, and every thread's PMU events.
fn complete(remains: &Remains<'_>, threads: &mut Threads) {
    let (slots, root) = (remains.pass.slots, remains.outcome.pid);
    if threads.lives.first().is_none_or(|first| first.tid != root) {
        let mut tally = Tally::new(1);
        tally.fill(
            slots.exact_range(),
            Err(threads.uncounted.unwrap_or(&cause::SHARED_COUNTS_FULL)),
        );
        threads.lives.insert(
            0,
            Life { pid: root, tid: root, cpu: None, records: Vec::new(), among_all: false, tally },
        );
    }
    let main = &mut threads.lives[0];
    main.cpu = remains.main_cpu.or(main.cpu);
    main.tally.gaps.retain(|(gap, _)| gap & Slots::set_of(slots.exact_range()) != 0);
    main.tally.counts[Slots::TICKS] =
        (remains.outcome.elapsed.as_secs_f64() / remains.seconds_per_tick) as u64;
    main.tally.fill(
        slots.usage_range(),
        remains.main_usage.as_ref().map(|usage| &usage[..]).ok_or(&cause::UNREAD),
    );
    main.tally.fill(
        slots.migrations_range(),
        remains.main_migrations.as_ref().map(std::slice::from_ref).ok_or(&cause::NO_SCHEDULER_FILE),
    );

    let mut events: HashMap<_, VecDeque<_>> = HashMap::new();
    for counted in &remains.events.threads {
        events.entry((counted.pid, counted.tid)).or_default().push_back(&counted.counts);
    }
    for life in &mut threads.lives {
        let counts = events.get_mut(&(life.pid, life.tid)).and_then(VecDeque::pop_front);
        let counts =
            counts.map_or(Err(&cause::UNREAD), |counts| counts.as_deref().map_err(|&cause| cause));
        life.tally.fill(slots.pmu_range(), counts);
    }
}

impl Life {
    pub fn with_figures(&self, number: usize, figures: Vec<eaves_result::Figure>) -> crate::Thread {
        crate::Thread { number, pid: self.pid, tid: self.tid, cpu: self.cpu, figures }
    }
}
