//! Finds the traffic by running a nest's addresses through the cache simulator, which also sees
//! conflict misses.
//!
//! Only a part of a large nest is run: until the caches are full, and then for whole iterations of
//! the outermost loop that is short enough. So the time does not grow with the size.

use eaves_cache::{AccessType, Core, Hierarchy, HierarchyError, Level, Storage, Traffic};
use eaves_ecm::{Cache, LinkTraffic, Processor, TrafficOrigin};
use eaves_source::{Access, Nest};

use super::footprint::AccessPattern;

/// The most accesses that are simulated while warming up, and again while counting.
const ACCESS_BUDGET: f64 = 6e7;
/// The fewest accesses that are counted.
const MIN_COUNTED_ACCESSES: f64 = 1e6;
/// A cache is warm once it has loaded this many times its size.
const WARMING_FILLS: f64 = 2.0;
/// The number of iterations that a thread runs before the next thread has its turn.
const ITERATIONS_PER_TURN: i64 = 256;

/// Why a machine's caches cannot be simulated.
#[derive(Debug, thiserror::Error)]
pub enum SimulationError {
    #[error("the machine file does not give the associativity (ways) of {0}")]
    UnknownWays(eaves_result::Level),
    #[error(transparent)]
    Hierarchy(#[from] HierarchyError),
}

/// A simulated thread, which runs its part of the nest repeatedly.
struct Thread<'a> {
    nest: &'a Nest,
    core: Core<'a>,
    /// The start address of each array.
    starts: &'a [u64],
    number: i64,
    /// The number of threads that share the work.
    team_size: i64,
    lanes: i64,
    /// The value of the variable of each loop that has been entered.
    values: Vec<i64>,
    /// The iterations that each of those loops has left.
    left: Vec<i64>,
    /// The iterations of the shared loop that follow the current chunk.
    beyond: i64,
    /// The completed runs of the nest.
    runs: u32,
}

impl Thread<'_> {
    fn touch(&self, access: &Access, iterations: i64, traffic: &mut Traffic) {
        let (first, stride) = (
            self.starts[access.array].wrapping_add_signed(access.offset.at(&self.values)),
            self.nest.inner_stride(access),
        );
        let (bytes, intent) = (
            u64::from(access.scalar.bytes()),
            if access.writes { AccessType::Store } else { AccessType::Load },
        );
        // One vector access covers neighbouring elements.
        match stride.unsigned_abs() <= 4 * bytes {
            true => {
                let span = stride * (iterations - 1);
                self.core.access(
                    first.wrapping_add_signed(span.min(0)),
                    span.unsigned_abs() + bytes,
                    intent,
                    traffic,
                );
            }
            false => (0..iterations).for_each(|lane| {
                self.core.access(first.wrapping_add_signed(lane * stride), bytes, intent, traffic)
            }),
        }
    }

    fn touch_all(&self, iterations: i64, traffic: &mut Traffic) {
        let own = self.nest.accesses.iter().filter(|access| access.depth + 1 == self.values.len());
        own.for_each(|access| self.touch(access, iterations, traffic));
    }

    fn advance(&mut self, trips: i64) {
        if let Some(depth) = self.values.len().checked_sub(1) {
            self.values[depth] += trips * self.nest.loops[depth].step;
            self.left[depth] -= trips;
        }
    }

    /// Skips `passed` chunks of the shared loop, which must be the innermost one entered, and takes the next.
    fn take_chunk(&mut self, passed: i64) {
        let (depth, chunk) = (self.nest.schedule.depth, self.chunk().unwrap_or(1));
        self.values[depth] += passed * chunk * self.nest.loops[depth].step;
        self.left[depth] = chunk.min(self.beyond - passed * chunk);
        self.beyond -= (passed + 1) * chunk;
    }

    /// The chunk size, in iterations of the shared loop.
    fn chunk(&self) -> Option<i64> {
        let schedule = &self.nest.schedule;
        schedule.chunk.filter(|_| self.team_size > 1 && schedule.collapsed == 0)
    }

    /// Runs one turn. Returns its number of iterations, which may be 0 if loops are empty.
    fn turn(&mut self, traffic: &mut Traffic) -> i64 {
        let mut done = 0;
        for _ in 0..ITERATIONS_PER_TURN {
            let depth = self.values.len();
            match self.left.last() {
                _ if done >= ITERATIONS_PER_TURN => break,
                Some(..=0) if depth == self.nest.schedule.depth + 1 && self.beyond > 0 => {
                    self.take_chunk(self.team_size - 1)
                }
                Some(..=0) => {
                    (_, _) = (self.values.pop(), self.left.pop());
                    self.advance(1);
                    if depth == 1 {
                        self.runs += 1;
                        break;
                    }
                }
                Some(&left) if depth == self.nest.loops.len() => {
                    self.touch_all(left.min(self.lanes), traffic);
                    self.advance(left.min(self.lanes));
                    done += left.min(self.lanes);
                }
                _ => {
                    self.touch_all(1, traffic);
                    let it = &self.nest.loops[depth];
                    let is_shared = depth == self.nest.schedule.depth;
                    let is_chunked = is_shared && self.chunk().is_some();
                    let (own, of) = if is_shared && !is_chunked {
                        (self.number, self.team_size)
                    } else {
                        (0, 1)
                    };
                    let [from, to] = [own, own + 1].map(|part| {
                        (i128::from(it.trips(&self.values)) * i128::from(part) / i128::from(of))
                            as i64
                    });
                    self.values.push(it.start(&self.values).at(&self.values) + from * it.step);
                    self.left.push(to - from);
                    if is_chunked {
                        self.beyond = to;
                        self.take_chunk(self.number);
                    }
                }
            }
        }
        done
    }
}

fn hierarchy(processor: &Processor) -> Result<Hierarchy, SimulationError> {
    let level = |(index, cache): (usize, &Cache)| {
        let ways = cache.ways.ok_or(SimulationError::UnknownWays(processor.level(index)))?;
        Ok(Level {
            bytes: cache.bytes,
            ways,
            cores: cache.cores,
            write_allocate: cache.write_allocate,
            victim: cache.victim,
        })
    };
    let levels = processor
        .caches
        .iter()
        .enumerate()
        .map(level)
        .collect::<Result<Vec<_>, SimulationError>>()?;
    Ok(Hierarchy::new(processor.line_bytes as u32, &levels)?)
}

/// Simulates the traffic on each link, with `lanes` iterations in one vector. A level that does not
/// fill within the budget keeps its analytic figure.
pub fn simulate(
    nest: &Nest,
    processor: &Processor,
    cores: u32,
    unit: u32,
    lanes: u32,
) -> Result<Vec<LinkTraffic>, SimulationError> {
    let pattern = AccessPattern::of(nest, processor.line_bytes);
    let last = processor.caches.len() - 1;
    let sharers = processor.sharers(last, cores);
    let storage = Storage::new(hierarchy(processor)?, sharers as usize);
    let starts: Vec<u64> =
        nest.addresses(processor.line_bytes).into_iter().map(|range| range.start).collect();
    let lanes = i64::from(lanes.clamp(1, 64));
    let thread = |number: u32| Thread {
        nest,
        core: storage.core(number as usize),
        starts: &starts,
        number: number.into(),
        team_size: cores.into(),
        lanes,
        values: Vec::new(),
        left: Vec::new(),
        beyond: 0,
        runs: 0,
    };
    let mut threads: Vec<Thread> = (0..sharers).map(thread).collect();

    let cost = |access: &Access| {
        if nest.inner_stride(access).unsigned_abs() <= 4 * u64::from(access.scalar.bytes()) {
            1.0 / lanes as f64
        } else {
            1.0
        }
    };
    let per_iteration: f64 = nest.inner_accesses().map(cost).sum();
    let affordable = ACCESS_BUDGET / per_iteration;
    // The threads stay in step from run to run, as with a barrier. `goal` gets the traffic, the
    // iterations and the runs so far.
    let mut run = |goal: &dyn Fn(&Traffic, f64, u32) -> bool| {
        let (mut traffic, mut iterations, mut effort) = (Traffic::default(), 0.0, 0.0);
        loop {
            let runs = threads.iter().map(|thread| thread.runs).min().unwrap_or(0);
            if goal(&traffic, iterations, runs) || effort > affordable {
                return (traffic, iterations, runs);
            }
            for thread in threads.iter_mut().filter(|thread| thread.runs == runs) {
                let done = thread.turn(&mut traffic) as f64;
                (iterations, effort) =
                    (iterations + done, effort + done.max(ITERATIONS_PER_TURN as f64 / 8.0));
            }
        }
    };
    let is_full = |traffic: &Traffic, index: usize| {
        let instances = f64::from(sharers) / f64::from(processor.sharers(index, cores));
        (traffic.loaded[index] * processor.line_bytes) as f64
            >= WARMING_FILLS * instances * processor.capacity(index, cores)
    };
    let (warming, _, warm_runs) =
        run(&|traffic, _, runs| runs >= 3 || (0..=last).all(|index| is_full(traffic, index)));

    let part = pattern.shared_by(cores);
    let mut periods = (0..=part.trips.len())
        .map(|depth| part.trips[depth..].iter().product::<f64>() * f64::from(sharers));
    let period = periods.find(|&period| period <= affordable / 2.0).unwrap_or(1.0);
    let (counted, iterations, _) = run(&|_, iterations, _| {
        iterations >= (MIN_COUNTED_ACCESSES / per_iteration / period).ceil() * period
    });

    let lines = |count: u64| count as f64 * f64::from(unit) / iterations;
    let link = |(index, analytic): (usize, LinkTraffic)| {
        if iterations == 0.0 || warm_runs < 2 && !is_full(&warming, index) {
            return analytic;
        }
        let (loaded, evicted) = (lines(counted.loaded[index]), lines(counted.evicted[index]));
        // The simulator does not tell clean victims from dirty ones.
        let feeds_victim = processor.caches.get(index + 1).is_some_and(|next| next.victim);
        let written = if feeds_victim {
            analytic.written.max(lines(counted.evicted[index + 1])).min(evicted)
        } else {
            evicted
        };
        LinkTraffic {
            loaded,
            written,
            victims: evicted - written,
            origin: TrafficOrigin::Simulated,
        }
    };
    Ok(pattern.traffic(processor, cores, unit).into_iter().enumerate().map(link).collect())
}
