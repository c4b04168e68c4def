//! The verdict rules: what limits a row, and what to try.
//!
//! Each rule needs its own evidence, and a row without any gets no verdict. `docs/verdicts.md` lists
//! the thresholds.

use eaves_profile::{CacheTraffic, Code, Counts, Flags, InstructionMix};
use eaves_result::{Level, Precision, Width};
use eaves_text::units::format_bytes;

use crate::causes::{Causes, MIN_SAVING};
use crate::ceilings::is_plausible;
use crate::document::Ceiling;
use crate::finding::Finding;
use crate::kinds::{CeilingKind, VerdictKind};
use crate::obstacle::{self, Obstacle};
use crate::totals::Time;

/// The percentage of the memory bandwidth from which a row is memory-bound. It is low because no
/// single mix of loads and stores reaches the best kernel's bandwidth.
const AT_MEMORY_ROOF: f64 = 55.0;
/// From this percentage on, a row is said to be at that roof.
const SATURATED: f64 = 85.0;
/// If the model finds the core busy for this share of the time, less traffic would not help.
const CORE_BOUND: f64 = 0.75;
/// The percentage of any other ceiling from which a row is bound by it.
const AT_ROOF: f64 = 70.0;
/// The percentage of a ceiling from which that resource affects the time.
const SIGNIFICANT: f64 = 40.0;
/// The percentage of a ceiling below which a row is far from it.
const FAR_BELOW: f64 = 30.0;
/// The percentage of a bandwidth below which cache misses cost too little to mention.
const MISSES_MATTER: f64 = 8.0;
/// With fewer instructions per cycle, the core stalls.
const STALLING_IPC: f64 = 1.1;
/// The misses per instruction from which they are frequent.
const FREQUENT_MISSES: f64 = 0.02;
/// With fewer FLOPs and misses per instruction, threads may only be spinning.
const MIN_WORK: f64 = 0.001;

/// The thread that the others wait for works for this share of a row's elapsed time.
const MIN_PACE_SHARE: f64 = 0.9;
/// An unrolled vector loop leaves fewer iterations than this.
const MAX_REMAINDER_TRIPS: f64 = 64.0;
/// Non-temporal stores must save this share of the time, if that can be predicted.
const MIN_STORE_SAVING: f64 = 0.05;
const MOSTLY: f64 = 0.8;

const PAGE_BYTES: f64 = 4096.0;

const L2: CeilingKind = CeilingKind::Bandwidth(Level::Cache(2));
const L3: CeilingKind = CeilingKind::Bandwidth(Level::Cache(3));
const MEMORY: CeilingKind = CeilingKind::Bandwidth(Level::Memory);

/// What the rules know about a row.
pub struct Evidence<'a> {
    /// Its ceilings, the nearest first.
    pub ceilings: &'a [Ceiling],
    pub mix: &'a InstructionMix,
    /// The machine's widest vectors.
    pub widest: Option<Width>,
    /// A region has none of this.
    pub code: Option<CodeEvidence<'a>>,
}

/// What is known only about a loop, or about a function's code outside its loops.
#[derive(Clone, Copy)]
pub struct CodeEvidence<'a> {
    pub counts: &'a Counts,
    pub time: &'a Time,
    pub line_bytes: f64,
    /// Its traffic between the last-level cache and memory.
    pub last_cache: CacheTraffic,
    /// The lines that it writes to memory, by evictions or non-temporal stores.
    pub written_lines: f64,
    pub instructions_per_cycle: f64,
    /// Whether its function does most of its FLOPs with vectors.
    pub is_in_vectorised_function: bool,
    /// Its part with most time.
    pub hottest: &'a Code,
    pub is_loop: bool,
    pub is_in_libm: bool,
    /// The model of its time, if windows have given one.
    pub causes: Option<&'a Causes<'a>>,
}

/// The L1 misses whose stride is half a cache line or more.
struct LongStrides {
    /// The stride in bytes that has the most misses.
    main_stride: u64,
    misses: f64,
}

fn verdict(kind: VerdictKind, title: &str, text: String) -> Option<Finding> {
    Some(Finding::new(kind, title, text))
}

/// Ends a rule without a verdict, through `?`, unless the condition holds.
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// Whether much of some code is arithmetic, on at most 128 bits.
pub fn is_narrow_arithmetic(counts: &Counts) -> bool {
    let narrow = [Width::Scalar, Width::Bits128].map(|it| counts.mix.of_width(it).instructions);
    let all = counts.mix.instructions();
    narrow[0] + narrow[1] >= MOSTLY * all && all >= 0.25 * counts.instructions
}

fn has_irregular_misses(counts: &Counts) -> bool {
    counts.irregular_misses() >= FREQUENT_MISSES * counts.instructions
}

impl Evidence<'_> {
    /// Applies the rules. A cause comes before its effect, and otherwise the surest verdict is first.
    pub fn verdicts(&self) -> Vec<Finding> {
        if let Some(causes) = self.causes().filter(|it| it.is_vague) {
            return causes.findings();
        }
        if !is_plausible(self.ceilings) && (!self.ceilings.is_empty() || self.causes().is_none()) {
            return Vec::new();
        }
        // Avoidable memory costs explain several of the limits, which are then not reported.
        let waste = self.conflict().or_else(|| self.strided());
        let mut stalls = self.causes().map(Causes::findings).unwrap_or_default();
        if waste.is_some() {
            stalls.retain(|it| it.kind != VerdictKind::Latency);
        }
        let is_explained = waste.is_some() || !stalls.is_empty();
        let unless_explained = |verdict: Option<Finding>| verdict.filter(|_| !is_explained);
        let limit = (self.memory_bound().filter(|_| waste.is_none()))
            .or_else(|| self.unoptimised())
            .or_else(|| self.division_bound())
            .or_else(|| unless_explained(self.chain().or_else(|| self.scalar())))
            .or_else(|| self.compute_bound())
            .or_else(|| unless_explained(self.cache_bound().or_else(|| self.memory_limited())));
        let limit = limit.or_else(|| unless_explained(self.spills()));
        // A chain and a busy divider are often there only because the loop is scalar.
        let is_scalar_too = limit
            .iter()
            .chain(&stalls)
            .all(|it| matches!(it.kind, VerdictKind::Chain | VerdictKind::DivisionBound));
        let scalar =
            self.scalar().filter(|it| is_scalar_too && waste.is_none() && it.saving.is_some());
        let write_allocate =
            unless_explained(self.write_allocate()).filter(|_| !self.is_core_bound());
        let mut causes = Vec::from_iter(
            waste.into_iter().chain(scalar).chain(stalls).chain(limit).chain(write_allocate),
        );
        if causes.is_empty() {
            causes.extend(self.latency().or_else(|| self.unexplained()));
        }
        self.imbalance().into_iter().chain(causes).collect()
    }

    fn causes(&self) -> Option<&Causes<'_>> {
        self.code?.causes
    }

    /// The share of the time that loading this many fewer lines into each cache would save. The model leaves out
    /// how such lines hold the core up, so what it cannot explain is saved too.
    fn saving_without_waste(&self, lines: impl Fn(CacheTraffic) -> f64) -> Option<f64> {
        let (causes, caches) = (self.causes()?, self.code?.counts.caches);
        Some(
            (1.0 - causes.prediction.seconds_moving_less(|index| lines(caches[index]))
                / causes.seconds)
                .max(0.0),
        )
    }

    /// The highest percentage that the row reaches of any of these ceilings.
    fn reached(&self, kinds: &[CeilingKind]) -> f64 {
        let among = self.ceilings.iter().filter(|it| kinds.iter().any(|&kind| it.kind == kind));
        among.map(|ceiling| ceiling.reached).fold(0.0, f64::max)
    }

    fn reached_beyond_l1(&self) -> f64 {
        self.reached(&[L2, L3, MEMORY])
    }

    /// Whether the row is far below every ceiling, and retires few instructions per cycle.
    fn stalls(&self) -> bool {
        self.ceilings.first().is_some_and(|nearest| nearest.reached < FAR_BELOW)
            && self.code.is_some_and(|code| code.instructions_per_cycle < STALLING_IPC)
    }

    fn uses_widest_vectors(&self) -> bool {
        self.mix.main_width() == self.widest
    }

    fn long_strides(&self) -> Option<LongStrides> {
        let CodeEvidence { counts, line_bytes, .. } = self.code?;
        let long = counts.strided_misses.range(line_bytes as u64 / 2..);
        let (&main_stride, _) = long.clone().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
        Some(LongStrides { main_stride, misses: long.map(|(_, misses)| misses).sum() })
    }

    fn memory_bound(&self) -> Option<Finding> {
        let Ceiling { name, reached, .. } = self.ceilings.iter().find(|it| it.kind == MEMORY)?;
        require(*reached >= SATURATED || *reached >= AT_MEMORY_ROOF && !self.is_core_bound())?;
        let (title, consequence) = match *reached >= SATURATED {
            true => {
                ("memory-bound, at the roof", "so only reducing the memory traffic makes it faster")
            }
            false => ("memory-bound", "and loops with several streams seldom get more"),
        };
        let text = format!(
            "It draws {reached:.0}% of the {name}, {consequence}. Try loop fusion, cache blocking or smaller data types."
        );
        verdict(VerdictKind::MemoryBound, title, text)
    }

    fn is_core_bound(&self) -> bool {
        self.causes().is_some_and(|it| it.prediction.in_core_seconds() >= CORE_BOUND * it.seconds)
    }

    fn memory_limited(&self) -> Option<Finding> {
        let Ceiling { kind, name, reached } = self.ceilings.first()?;
        require(
            self.code.is_some()
                && *kind == MEMORY
                && *reached >= SIGNIFICANT
                && !self.is_core_bound(),
        )?;
        let text = format!(
            "It draws {reached:.0}% of the {name}, and less of every other ceiling. Reduce the memory traffic. Fewer concurrent data streams may also help, because hardware prefetchers follow them better."
        );
        verdict(VerdictKind::MemoryLimited, "probably memory-bound, below the roof", text)
    }

    fn cache_bound(&self) -> Option<Finding> {
        let Ceiling { kind, name, reached } = self.ceilings.first()?;
        let CeilingKind::Bandwidth(Level::Cache(level)) = kind.known()? else { return None };
        require(*reached >= AT_ROOF)?;
        let remedy = match level {
            1 => "Keep more values in registers, for example by register blocking".into(),
            _ => format!("Try cache blocking for L{}", level - 1),
        };
        let text = format!(
            "It draws {reached:.0}% of the {name}, so only reducing the L{level} traffic makes it faster. {remedy}."
        );
        verdict(VerdictKind::CacheBound, &format!("L{level}-bound, at the roof"), text)
    }

    fn compute_bound(&self) -> Option<Finding> {
        let reached = self.reached(&[CeilingKind::Arithmetic]);
        require(reached >= AT_ROOF)?;
        let remedy = match self.uses_widest_vectors() {
            true => "It already uses the widest vectors, so only fewer operations make it faster",
            false => {
                "Use wider SIMD instructions, for example by building it or its library with -march=native"
            }
        };
        let text = format!("The floating-point units are {reached:.0}% busy. {remedy}.");
        verdict(VerdictKind::ComputeBound, "compute-bound, at the roof", text)
    }

    fn unoptimised(&self) -> Option<Finding> {
        let counts = self.code?.counts;
        require(!counts.uses_last_registers)?;
        let share = counts.frame_accesses / (counts.loads + counts.stores);
        require(share >= 0.4 && counts.frame_accesses >= 0.15 * counts.instructions)?;
        require(self.mix.main_width().is_none_or(|width| width == Width::Scalar))?;
        // Optimisation does not shorten the wait for a cache miss.
        require(!(self.stalls() && has_irregular_misses(counts)))?;
        let text = format!(
            "{:.0}% of its loads and stores access loop counters and pointers on the stack, although it has registers to spare. Build with -O2 or -O3.",
            100.0 * share
        );
        verdict(VerdictKind::Unoptimised, "built without optimisation", text)
    }

    fn spills(&self) -> Option<Finding> {
        let (CodeEvidence { counts, is_loop, .. }, causes) = (self.code?, self.causes()?);
        let share = (counts.frame_accesses + counts.stack_accesses) / counts.instructions;
        require(is_loop && counts.uses_last_registers && self.is_core_bound())?;
        let saving = causes.saving(causes.prediction.seconds_executing(1.0 - share));
        require(share.min(saving) >= MIN_SAVING)?;
        let text = format!(
            "It has run out of registers, and {:.0}% of its instructions access integers and pointers on the stack. Split the loop so that each part uses fewer arrays and sums, or give the arrays one layout, so that they share an index.",
            100.0 * share
        );
        Some(Finding::new(VerdictKind::Spills, "register spills", text).saving(saving.min(share)))
    }

    fn division_bound(&self) -> Option<Finding> {
        let reached = self.reached(&[CeilingKind::Division]);
        require(
            self.code.is_some() && reached >= SIGNIFICANT && reached >= self.reached_beyond_l1(),
        )?;
        let vectors = if self.uses_widest_vectors() { "" } else { ", or use wider vectors" };
        let text = format!(
            "Divisions and square roots keep the divider busy for {reached:.0}% of the time. Do fewer of them, for example by multiplying by a reciprocal{vectors}."
        );
        verdict(VerdictKind::DivisionBound, "division-bound", text)
    }

    fn chain(&self) -> Option<Finding> {
        let Ceiling { kind, reached, .. } = self.ceilings.first()?;
        require(self.causes().is_none() && *kind == CeilingKind::Chain && *reached >= SIGNIFICANT)?;
        let text = format!(
            "Each iteration needs a result of the previous one, as in a reduction. This loop-carried dependency alone takes at least {reached:.0}% of the time. Use several accumulators, or allow the compiler to reorder the operations."
        );
        verdict(VerdictKind::Chain, "bound by the latency of a dependency chain", text)
    }

    /// Gives either `scalar` or `remainder`, depending on the code around it.
    fn scalar(&self) -> Option<Finding> {
        let code = self.code?;
        let (all, scalar) =
            (self.mix.instructions(), self.mix.of_width(Width::Scalar).instructions);
        let is_busy = self.reached(&[CeilingKind::Arithmetic]) >= FAR_BELOW
            || code.instructions_per_cycle >= STALLING_IPC;
        let is_busy = is_busy || self.is_core_bound();
        let computes = self.reached_beyond_l1() < SIGNIFICANT || self.is_core_bound();
        require(
            is_narrow_arithmetic(code.counts)
                && (scalar >= MOSTLY * all || code.hottest.trial.is_some())
                && computes
                && is_busy
                && self.widest != Some(Width::Scalar),
        )?;
        let per_element = "scalar function, called for each element";
        if code.is_in_libm {
            let text = "This libm function computes one value per call. A vector math library such as libmvec or SLEEF computes several.";
            return verdict(VerdictKind::Scalar, per_element, text.into());
        }
        // A function may have several loops, of which only some are vectorised.
        if code.is_in_vectorised_function
            && scalar >= MOSTLY * all
            && code.hottest.entry.is_none_or(|it| it.trips < MAX_REMAINDER_TRIPS)
        {
            let text = "This code is scalar, but most of its function is vectorised. If it is the remainder of a vector loop, make that loop's trip count a multiple of the vector length.";
            return verdict(
                VerdictKind::Remainder,
                "scalar code beside a vector loop",
                text.into(),
            );
        }
        if !code.is_loop {
            let text = "The function's arithmetic is scalar, and is not in a loop of its own. Let the compiler inline the function, so that it can vectorise the caller's loop.";
            return verdict(VerdictKind::Scalar, per_element, text.into());
        }
        let is_single = self.mix.flops_of(Precision::Single) > self.mix.flops_of(Precision::Double);
        let precision = if is_single { Precision::Single } else { Precision::Double };
        let lanes = self.widest?.lanes(precision);
        let saving = |used: f64| {
            self.causes().map(|it| it.saving(it.prediction.seconds_executing(used / lanes)))
        };
        if scalar < MOSTLY * all {
            let cure = code
                .hottest
                .trial
                .as_ref()?
                .cure
                .clone()
                .filter(|it| !it.contains(Flags::NO_OPENMP))?;
            let price =
                if cure.contains(Flags::FAST_MATH) { " That changes the rounding." } else { "" };
            let text =
                format!("Its vectors have only 128 bits. With {cure} GCC makes wider ones.{price}");
            let finding =
                Finding::new(VerdictKind::Scalar, "narrow vectors in a compute-bound loop", text);
            return Some(
                finding.saving(saving(Width::Bits128.lanes(precision))).cured_by(Some(cure)),
            );
        }
        let Obstacle { text, is_removable, flags, .. } =
            obstacle::find(self.causes().map(|it| it.prediction), code.hottest, lanes);
        let text = format!(
            "{:.0}% of its arithmetic instructions are scalar. {text}",
            100.0 * scalar / all
        );
        let finding =
            Finding::new(VerdictKind::Scalar, "scalar code in a compute-bound loop", text);
        Some(finding.saving(saving(1.0).filter(|_| is_removable)).cured_by(flags))
    }

    fn write_allocate(&self) -> Option<Finding> {
        let CodeEvidence { last_cache, written_lines, .. } = self.code?;
        // A line that is not written back soon may be about to be reused.
        let avoidable = last_cache.write_allocated_lines.min(last_cache.evicted_lines);
        let all = last_cache.loaded_lines + written_lines;
        require(self.reached(&[MEMORY]) >= SIGNIFICANT && avoidable >= 0.12 * all)?;
        let text = format!(
            "{:.0}% of its memory traffic is write-allocates, which load cache lines that it then overwrites completely. Non-temporal stores would avoid them, and reduce the traffic by a factor of {:.2}.",
            100.0 * avoidable / all,
            all / (all - avoidable)
        );
        let saving =
            self.causes().map(|it| it.saving(it.prediction.seconds_loading_less(avoidable)));
        require(saving.is_none_or(|it| it >= MIN_STORE_SAVING))?;
        Some(
            Finding::new(VerdictKind::WriteAllocate, "write-allocate traffic", text).saving(saving),
        )
    }

    fn strided(&self) -> Option<Finding> {
        let CodeEvidence { counts, line_bytes, .. } = self.code?;
        let LongStrides { main_stride, misses } = self.long_strides()?;
        let used = counts.access_bytes / (counts.l1_misses() * line_bytes);
        let wastes_lines = used <= 0.4 && self.reached_beyond_l1() >= MISSES_MATTER;
        // Hardware prefetchers stay within a page, so the core waits for each such miss.
        let crosses_pages = main_stride as f64 >= PAGE_BYTES
            && used < 1.0
            && misses >= FREQUENT_MISSES * counts.instructions
            && (self.stalls() || self.causes().is_some_and(Causes::waits_for_misses));
        require((wastes_lines || crosses_pages) && misses >= 0.5 * counts.l1_misses())?;
        let text = format!(
            "It accesses memory with a stride of {}{}, and uses at most {:.0}% of the data in the cache lines that it loads. Try loop interchange, cache blocking, or a data layout with unit stride, such as a structure of arrays.",
            format_bytes(main_stride),
            if crosses_pages { ", so each access goes to another page" } else { "" },
            100.0 * used
        );
        let needed = used * counts.l1_misses();
        let saving = self.saving_without_waste(|cache| cache.loaded_lines - needed);
        Some(Finding::new(VerdictKind::Strided, "strided access", text).saving(saving))
    }

    fn conflict(&self) -> Option<Finding> {
        let [l1, l2, _] = self.code?.counts.caches;
        let share_if_costly = |cache: CacheTraffic, next_level: CeilingKind| {
            let share = cache.conflict_misses / cache.loaded_lines;
            (share >= 0.5 && self.reached(&[next_level, MEMORY]) >= MISSES_MATTER).then_some(share)
        };
        let (level, share) = match share_if_costly(l2, L3) {
            Some(share) => ("L2", share),
            None => ("L1", share_if_costly(l1, L2)?),
        };
        let stride =
            self.long_strides().map(|it| it.main_stride).filter(|stride| stride % 512 == 0);
        let cause = match stride {
            Some(stride) => format!("its stride of {} maps them to only a few cache sets. Pad that array dimension by one cache line", format_bytes(stride)),
            None => "its arrays lie a multiple of a large power of two apart, so they map to the same cache sets. Pad a dimension, or offset the arrays".into(),
        };
        let text = format!(
            "{:.0}% of its {level} misses are conflict misses. The cache is large enough for those lines, but {cause}.",
            100.0 * share.min(1.0)
        );
        let saving = self.saving_without_waste(|cache| cache.conflict_misses);
        Some(Finding::new(VerdictKind::Conflict, "conflict misses", text).saving(saving))
    }

    /// Both runs must show the imbalance. Dynamically scheduled work differs between the runs, and
    /// times alone may differ for other reasons.
    fn imbalance(&self) -> Option<Finding> {
        let CodeEvidence { counts, time, .. } = self.code?;
        let threads = counts.instructions_by_slot.len();
        let max_over_mean = |amounts: Vec<f64>| {
            amounts.iter().copied().fold(0.0, f64::max) * threads as f64
                / amounts.iter().sum::<f64>()
        };
        let work = max_over_mean(counts.instructions_by_slot.values().copied().collect());
        let seconds = max_over_mean(time.by_thread.values().copied().collect());
        require(work >= 1.25 && seconds >= 1.2 && time.by_thread.len() > 1)?;
        // A runtime such as Go's moves work among more threads than run at once, and none of them sets the pace.
        require(time.by_thread.values().any(|&own| own >= MIN_PACE_SHARE * time.seconds()))?;
        // Estimated work comes from the samples, so their noise must not explain it.
        require(
            counts.errors.is_none()
                || seconds - 1.0 > 3.0 * (threads as f64 / time.sum.samples as f64).sqrt(),
        )?;
        require(counts.mix.flops() + counts.l1_misses() >= MIN_WORK * counts.instructions)?;
        let text = format!(
            "The busiest of its {threads} threads does {work:.2} times the mean work. Between threads, use a cyclic or dynamic schedule. Between ranks, change the domain decomposition."
        );
        Some(
            Finding::new(VerdictKind::Imbalance, "load imbalance", text)
                .saving(1.0 - 1.0 / seconds),
        )
    }

    /// The model of the core gives this verdict where there is one.
    fn latency(&self) -> Option<Finding> {
        let CodeEvidence { counts, instructions_per_cycle, causes, .. } = self.code?;
        require(causes.is_none() && self.stalls() && has_irregular_misses(counts))?;
        let text = format!(
            "It retires only {instructions_per_cycle:.2} instructions per cycle, and {:.0}% of its loads and stores miss L1 at irregular addresses. Improve the locality, prefetch in software, or keep more independent loads in flight.",
            100.0 * (counts.irregular_misses() / (counts.loads + counts.stores)).min(1.0)
        );
        verdict(VerdictKind::Latency, "waits for cache misses", text)
    }

    fn unexplained(&self) -> Option<Finding> {
        let text = match self.causes() {
            Some(causes) => format!(
                "The model explains only {:.0}% of its time, and no cause that eaves can detect explains the rest.",
                100.0 * (1.0 - causes.unexplained_share()?)
            ),
            None => {
                // A prefetched stream waits for its level's bandwidth, even if other access patterns get more.
                require(self.stalls() && self.reached_beyond_l1() < MISSES_MATTER)?;
                format!(
                    "It retires only {:.2} instructions per cycle, far below every ceiling. Stalls are diagnosed only where a report from windows has a predicted time.",
                    self.code?.instructions_per_cycle
                )
            }
        };
        verdict(VerdictKind::Unexplained, "cause unknown", text)
    }
}
