//! Runs the program once: sets up the shared counts, starts it, waits, and reads the results.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;
use std::time::Instant;

use eaves_exact::ProfileMemory;
use eaves_launch::{Exit, Linkage, Outcome, Program, SharedMemory};
use eaves_result::Omissions;
use eaves_shared_counts::SharedCounts;
use eaves_sys::clock;
use eaves_sys::os::Task;

use super::run_data::RunData;
use super::{live, overhead, so_far, stragglers, threads};
use crate::companion::{Companion, poll_companion};
use crate::error::RunError;
use crate::interim::InterimTimer;
use crate::measurement::Region;
use crate::plan::PassPlan;
use crate::pmu::{self, Broker};
use crate::region_watch::RegionWatch;
use crate::sinks::Sinks;
use crate::timeline::IntervalTimer;
use crate::warning::Warning;

/// This is only address space. A page takes memory once it is touched.
const SHARED_COUNTS_BYTES: usize = 1 << 31;

/// The result of one run. Its regions hold the plan's quantities, and no metrics yet.
pub struct Pass {
    pub outcome: Outcome,
    pub regions: Vec<Region>,
    pub warnings: Vec<String>,
    pub omissions: Omissions,
    pub engine: Option<ProfileMemory>,
    /// See [`overhead::added_seconds`].
    pub added_seconds: f64,
    /// This becomes false if a second run differs or is interrupted.
    pub same_work: bool,
}

/// Whether the kernel trusts the processor's counter as its clock.
pub fn has_fast_clock() -> bool {
    let source =
        std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    source.is_ok_and(|name| name.trim() == clock::COUNTER_NAME)
}

/// A run whose program is set up, and has not started.
pub struct Prepared<'a> {
    pass: PassPlan<'a>,
    program: Program,
    memory: Arc<SharedMemory>,
    token: u64,
    totals_only: bool,
    engine: Option<ProfileMemory>,
}

/// Sets up a copy of the program for one pass.
pub fn prepare<'a, C: Companion>(
    pass: PassPlan<'a>,
    program: &Program,
    companion: &mut C,
) -> Result<Prepared<'a>, C::Error> {
    let mut program = program.clone();
    companion.prepare(&mut program)?;
    Ok(Prepared::new(pass, program)?)
}

impl<'a> Prepared<'a> {
    fn new(pass: PassPlan<'a>, mut program: Program) -> Result<Self, RunError> {
        let request = &pass.plan.request;
        let memory = SharedMemory::new("eaves-shared-counts", SHARED_COUNTS_BYTES)
            .map_err(RunError::SharedCounts)?;
        // The standard library seeds this from the kernel, so the token is random.
        let token = RandomState::new().hash_one(std::process::id());
        let address = format!("{token:x}:{}", memory.path());

        let cannot_preload =
            !request.markers && !pass.is_instrumented() && program.linkage() != Linkage::Dynamic;
        let totals_only = request.totals_only || cannot_preload;
        if totals_only {
            program.remove_env(eaves_marker::RUNTIME_VARIABLE);
        } else {
            // The engine detects new threads by itself, and the preloaded library would add to its
            // counts.
            eaves_marker::connect(
                &mut program,
                &address,
                !pass.is_instrumented() || pass.slots.usage,
            )?;
        }
        let mut engine = None;
        if pass.is_instrumented() {
            let simulates = pass.plan.simulates();
            engine = eaves_exact::instrument(
                &mut program,
                &address,
                pass.slots.exact,
                &request.engine,
                simulates,
            )?;
        }
        Ok(Self { pass, program, memory: memory.into(), token, totals_only, engine })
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
        header.shared_units.set(self.pass.reads_sockets().into());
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
        let counts_events = pass.methods().next().is_some() || pass.reads_sockets();
        let broker =
            counts_events.then(|| Broker::start(self.token, pass.plan, pid, self.totals_only));
        let broker = broker.transpose().map_err(RunError::Broker)?;
        companion.watch_regions(RegionWatch::new(
            self.memory.clone(),
            pass.slots,
            fast_clock,
            epoch,
        ));
        companion.attach(pid);
        let has_sinks = timeline.is_some() || interim.is_some();
        let start = live::PreviousReading::at_start(broker.as_ref().filter(|_| has_sinks));
        let mut live = live::LiveReader {
            pass,
            shared_counts,
            broker: broker.as_ref(),
            root: pid,
            started,
            has_fast_clock: fast_clock,
            epoch,
            totals_only: self.totals_only,
            previous: start.clone(),
        };
        let (mut timer, mut companion_due) = (IntervalTimer::start(timeline), Some(Instant::now()));
        let mut interim_timer = InterimTimer::start(interim);
        let zombie = held.release()?.wait(|| {
            if timer.is_due() {
                timer.emit(|| live.interval());
            }
            interim_timer.save_if_due(|elapsed| {
                let from_start = live::LiveReader { previous: start.clone(), ..live };
                let now = clock::ticks(fast_clock);
                so_far::read(from_start, elapsed, now, clock::seconds_per_tick(fast_clock, epoch))
            });
            let next = timer.next().into_iter().chain(interim_timer.next()).min();
            poll_companion(companion, pid, &mut companion_due, next)
        })?;
        let end_ticks = clock::ticks(fast_clock);
        let straggler_time = stragglers::wait(shared_counts, &self.memory.path());
        timer.emit(|| live.interval());
        let events = broker.map(Broker::finish).unwrap_or_default();

        let mut companion_warnings = companion.finish(&zombie);
        let main = Task { pid, tid: pid };
        let mut run = RunData {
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
        run.outcome.elapsed += straggler_time;
        if pass.is_instrumented()
            && matches!(run.outcome.exit, Exit::Code(_))
            && shared_counts.is_intact(self.token)
            && shared_counts.processes().next().is_none()
        {
            return Err(RunError::EngineFailed);
        }
        let (regions, warnings) = run.read(
            shared_counts.is_intact(self.token)
                && self.engine.as_ref().is_none_or(|it| it.shared_profile().is_some()),
        );
        let added_seconds = overhead::added_seconds(shared_counts, pass.slots);
        let omissions = crate::omission::omissions_of(&warnings);
        let mut warnings: Vec<_> = warnings.iter().map(Warning::to_string).collect();
        warnings.append(&mut companion_warnings);
        Ok(Pass {
            outcome: run.outcome,
            regions,
            warnings,
            omissions,
            engine: self.engine,
            added_seconds,
            same_work: true,
        })
    }
}
