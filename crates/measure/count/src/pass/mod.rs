//! One run of the program: set up the shared counts, start it, wait, and read what it left.

mod figures;
mod leftovers;
mod live;
mod possible;
mod recount;
mod regions;
mod so_far;
mod threads;
mod whole_run;

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::time::Instant;

use eaves_exact::Attachment;
use eaves_launch::{CacheError, Exit, LaunchError, Linkage, Outcome, Program, SharedMemory};
use eaves_shared_counts::{Incident, SharedCounts};
use eaves_sys::clock;
use eaves_sys::os::{self, Task};

use self::possible::Possible;
use crate::cause::{self};
use crate::interim::Saver;
use crate::measure::{Companion, Sinks, poll_beside};
use crate::measurement::Region;
use crate::plan::PassPlan;
use crate::pmu::{self, Broker, Served};
use crate::timeline::Ticker;
use crate::warning::Warning;
use eaves_result::Omissions;
use eaves_result::Problem;

pub use recount::recount;

/// Address space only: a page takes memory once it is touched.
const SHARED_COUNTS_BYTES: usize = 1 << 31;

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(transparent)]
    Cache(#[from] CacheError),
    #[error(transparent)]
    Engine(#[from] eaves_exact::EngineError),
    #[error("cannot make the memory that holds the counts: {0}")]
    SharedCounts(io::Error),
    #[error(
        "the instrumentation engine could not start the program\n  fix: see `eaves doctor`, or measure natively with --source os"
    )]
    EngineFailed,
    #[error("cannot serve hardware counters to the program: {0}")]
    Broker(io::Error),
    #[error(transparent)]
    Observe(#[from] crate::ObserveError),
}

/// What one run gave. The regions hold the plan's quantities.
pub struct Pass {
    pub outcome: Outcome,
    pub regions: Vec<Region>,
    pub warnings: Vec<String>,
    pub omissions: Omissions,
    pub engine: Option<Attachment>,
    /// False once a second run has been found to differ, or was interrupted.
    pub same_work: bool,
}

/// Whether the kernel trusts the processor's counter as its clock.
pub fn has_fast_clock() -> bool {
    let source =
        std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    source.is_ok_and(|name| name.trim() == clock::COUNTER_NAME)
}

pub struct Prepared<'a> {
    pass: PassPlan<'a>,
    program: Program,
    memory: SharedMemory,
    token: u64,
    totals_only: bool,
    engine: Option<Attachment>,
}

pub fn prepare<'a, C: Companion>(
    pass: PassPlan<'a>,
    program: &Program,
    companion: &mut C,
) -> Result<Prepared<'a>, C::Error> {
    let mut program = program.clone();
    companion.prepare(&mut program)?;
    Ok(Prepared::new(pass, program)?)
}

/// All that is known when the program has ended.
struct Remains<'a> {
    pass: &'a PassPlan<'a>,
    shared_counts: SharedCounts<'a>,
    outcome: Outcome,
    totals_only: bool,
    seconds_per_tick: f64,
    end_ticks: u64,
    /// No count in the shared counts began before this.
    started: Instant,
    is_alive: fn(pid: u32) -> bool,
    /// Of the first process's main thread, from its zombie.
    main_usage: Option<os::Usage>,
    main_migrations: Option<u64>,
    main_cpu: Option<u32>,
    events: Served,
}

impl<'a> Prepared<'a> {
    fn new(pass: PassPlan<'a>, mut program: Program) -> Result<Self, RunError> {
        let request = &pass.plan.request;
        let memory = SharedMemory::new("eaves-shared-counts", SHARED_COUNTS_BYTES)
            .map_err(RunError::SharedCounts)?;
        // The standard library seeds this from the kernel.
        let token = RandomState::new().hash_one(std::process::id());
        let address = format!("{token:x}:{}", memory.path());

        let unreachable =
            !request.markers && !pass.is_instrumented() && program.linkage() != Linkage::Dynamic;
        let totals_only = request.totals_only || unreachable;
        if totals_only {
            program.remove_env(eaves_marker::RUNTIME_VARIABLE);
        } else {
            // The engine sees threads start by itself, and the preload would add to its counts.
            eaves_marker::connect(
                &mut program,
                &address,
                !pass.is_instrumented() || pass.slots.usage,
            )?;
        }
        let mut engine = None;
        if pass.is_instrumented() {
            let simulates = pass.plan.simulates();
            engine = eaves_exact::instrument(&mut program, &address, &request.engine, simulates)?;
        }
        Ok(Self { pass, program, memory, token, totals_only, engine })
    }

    fn start_shared_counts(
        &self,
        fast_clock: bool,
        epoch: [u64; 2],
    ) -> Result<SharedCounts<'_>, RunError> {
        let shared_counts = SharedCounts::create(self.memory.words(), self.token, self.pass.slots);
        let shared_counts = shared_counts.ok_or_else(|| {
            RunError::SharedCounts(io::Error::other("`ulimit -f` or `ulimit -v` is too low"))
        })?;
        let header = shared_counts.header();
        header.markers.set(self.pass.plan.request.markers.into());
        header.fast_clock.set(fast_clock.into());
        header.epoch.iter().zip(epoch).for_each(|(word, value)| word.set(value));
        header.work.set(self.pass.work_counters());
        let schedule = self.pass.plan.schedule();
        schedule.layout.store(&header.events);
        header.shared_units.set(self.pass.methods().any(|method| method.is_shared()).into());
        for (column, choice) in self.pass.plan.choices.iter().enumerate() {
            if let Some(recipe) = self.pass.recipe(choice) {
                header.add_recipe(choice.quantity.name, recipe);
            }
            if let Some(recipe) =
                self.pass.method(column).and_then(|it| pmu::figures::recipe(schedule, it))
            {
                header.add_event_recipe(choice.quantity.name, recipe);
            }
        }
        Ok(shared_counts)
    }

    pub fn run(
        self,
        companion: &mut impl Companion,
        Sinks { timeline, interim }: Sinks<'_>,
    ) -> Result<Pass, RunError> {
        let (pass, fast_clock) = (&self.pass, has_fast_clock());
        let (started, epoch) = (Instant::now(), clock::moment(fast_clock));
        let shared_counts = self.start_shared_counts(fast_clock, epoch)?;

        let held = self.program.hold()?;
        let pid = held.pid();
        let counts_events = pass.methods().next().is_some();
        let broker =
            counts_events.then(|| Broker::start(self.token, pass.plan, pid, self.totals_only));
        let broker = broker.transpose().map_err(RunError::Broker)?;
        companion.attach(pid);
        let is_watched = timeline.is_some() || interim.is_some();
        let start = live::Previous::at_start(broker.as_ref().filter(|_| is_watched));
        let mut live = live::Live {
            pass,
            shared_counts,
            broker: broker.as_ref(),
            root: pid,
            started,
            totals_only: self.totals_only,
            previous: start.clone(),
        };
        let (mut ticker, mut companion_due) = (Ticker::start(timeline), Some(Instant::now()));
        let mut saver = Saver::start(interim);
        let zombie = held.release()?.wait(|| {
            if ticker.is_due() {
                ticker.emit(|| live.interval());
            }
            saver.save_if_due(|elapsed| {
                let from_start = live::Live { previous: start.clone(), ..live };
                let now = clock::ticks(fast_clock);
                so_far::read(from_start, elapsed, now, clock::seconds_per_tick(fast_clock, epoch))
            });
            let next = ticker.next().into_iter().chain(saver.next()).min();
            poll_beside(companion, pid, &mut companion_due, next)
        })?;
        let end_ticks = clock::ticks(fast_clock);
        let overtime = leftovers::wait(shared_counts, &self.memory.path());
        ticker.emit(|| live.interval());
        let events = broker.map(Broker::finish).unwrap_or_default();

        let mut placement_warnings = companion.finish(&zombie);
        let main = Task { pid, tid: pid };
        let mut remains = Remains {
            pass,
            shared_counts,
            totals_only: self.totals_only,
            seconds_per_tick: clock::seconds_per_tick(fast_clock, epoch),
            end_ticks,
            started,
            is_alive: threads::is_alive,
            main_usage: pass.slots.usage.then(|| main.usage()).flatten(),
            main_migrations: pass.slots.migrations.then(|| main.migrations()).flatten(),
            main_cpu: main.last_cpu(),
            events,
            outcome: zombie.reap()?,
        };
        remains.outcome.elapsed += overtime;
        if pass.is_instrumented()
            && matches!(remains.outcome.exit, Exit::Code(_))
            && shared_counts.is_intact(self.token)
            && shared_counts.processes().next().is_none()
        {
            return Err(RunError::EngineFailed);
        }
        let (regions, warnings) = remains.read(
            shared_counts.is_intact(self.token)
                && self.engine.as_ref().is_none_or(|it| it.shared_profile().is_some()),
        );
        let omissions = crate::omission::omissions_of(&warnings);
        let mut warnings: Vec<_> = warnings.iter().map(Warning::to_string).collect();
        warnings.append(&mut placement_warnings);
        Ok(Pass {
            outcome: remains.outcome,
            regions,
            warnings,
            omissions,
            engine: self.engine,
            same_work: true,
        })
    }
}

impl Remains<'_> {
    fn read(&self, header_is_intact: bool) -> (Vec<Region>, Vec<Warning>) {
        let maker = figures::Maker::new(self.pass, self.shared_counts, self.seconds_per_tick);
        let read_shared_counts = || {
            let mut warnings = self.incidents()?;
            let threads = threads::read(self)?;
            let mut regions = regions::read(self, &maker, &threads, &mut warnings)?;
            regions.insert(0, whole_run::region(self, &maker, &threads, &mut warnings));
            Some((regions, warnings))
        };
        header_is_intact.then(read_shared_counts).flatten().unwrap_or_else(|| {
            let threads = threads::without_shared_counts(self);
            (
                vec![whole_run::region(self, &maker, &threads, &mut Vec::new())],
                vec![Warning::SharedCountsDamaged],
            )
        })
    }

    fn incident(&self, incident: Incident) -> Option<u64> {
        Some(self.shared_counts.header().incident(incident).get()).filter(|&count| count != 0)
    }

    /// Why no total can be complete, if a thread or region found no place for its counts.
    fn no_room(&self) -> Option<&'static Problem> {
        self.incident(Incident::SharedCountsFull)
            .or(self.incident(Incident::UncountedThread))
            .map(|_| &cause::SHARED_COUNTS_FULL)
    }

    /// Whether a thread can have counted this so far. Processes that outlive the program still count.
    fn is_possible(&self, tally: &figures::Tally) -> bool {
        Possible::since(self.started).tally(tally, self.pass.slots, self.seconds_per_tick)
    }

    /// `None` if the shared counts is damaged.
    fn incidents(&self) -> Option<Vec<Warning>> {
        use Incident::{
            BadName, Fault, Reentered, SharedCountsFull, UncountedThread, UnsimulatedThread,
        };
        let mut counts =
            [SharedCountsFull, BadName, Reentered, UncountedThread, UnsimulatedThread, Fault]
                .into_iter()
                .filter_map(|it| self.incident(it));
        if !counts.all(|count| Possible::since(self.started).count(count)) {
            return None;
        }
        let undecodable = &self.shared_counts.header().undecodable;
        let found = [
            self.incident(Incident::SharedCountsFull).map(|_| Warning::SharedCountsFull),
            self.incident(Incident::BadName).map(Warning::BadNames),
            self.incident(Incident::Reentered).map(Warning::Reentered),
            self.incident(Incident::Fault).map(Warning::Faults),
            undecodable.is_described().then(|| Warning::Undecodable(text(undecodable.text()))),
        ];
        Some(found.into_iter().flatten().collect())
    }
}

/// Bytes that are not UTF-8 are spelled out, so that different names stay different.
fn text(bytes: impl Iterator<Item = u8>) -> String {
    let bytes: Vec<u8> = bytes.collect();
    bytes
        .utf8_chunks()
        .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
        .collect()
}

#[cfg(test)]
mod tests;
