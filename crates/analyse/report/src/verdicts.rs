//! The verdict rules: what limits a row, and what to try.
//!
//! Each rule needs its own evidence, and a row without any gets no verdict. `docs/report.md` lists
//! the thresholds.

use eaves_profile::{CacheTraffic, Counts, InstructionMix, Usage};
use eaves_result::{Level, Width};
use eaves_text::units::format_bytes;

use crate::ceilings::is_plausible;
use crate::document::{Ceiling, Verdict};
use crate::kinds::{CeilingKind, VerdictKind};
use crate::totals::Time;

/// The percentage of the memory bandwidth from which a row is memory-bound. It is low because no
/// single mix of loads and stores reaches the best kernel's bandwidth.
const AT_MEMORY_ROOF: f64 = 55.0;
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
    pub is_loop: bool,
    pub is_in_libm: bool,
    /// The lines that the whole run writes to memory.
    pub run_written_lines: f64,
    pub run_usage: Option<Usage>,
}

/// The L1 misses whose stride is half a cache line or more.
struct LongStrides {
    /// The stride in bytes that has the most misses.
    main_stride: u64,
    misses: f64,
}

fn verdict(kind: VerdictKind, title: &str, text: String) -> Option<Verdict> {
    Some(Verdict { kind: kind.into(), title: title.into(), text })
}

/// Ends a rule without a verdict, through `?`, unless the condition holds.
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

fn has_irregular_misses(counts: &Counts) -> bool {
    counts.irregular_misses() >= FREQUENT_MISSES * counts.instructions
}

impl Evidence<'_> {
    /// Applies the rules. A cause comes before its effect, and otherwise the surest verdict is first.
    pub fn verdicts(&self) -> Vec<Verdict> {
        if !is_plausible(self.ceilings) {
            return Vec::new();
        }
        // Avoidable memory costs explain several of the limits, which are then not reported.
        let waste = self.conflict().or_else(|| self.strided()).or_else(|| self.first_touch());
        let unless_wasteful = |verdict: Option<Verdict>| verdict.filter(|_| waste.is_none());
        let limit = unless_wasteful(self.memory_bound())
            .or_else(|| self.unoptimised())
            .or_else(|| self.division_bound())
            .or_else(|| unless_wasteful(self.chain().or_else(|| self.scalar())))
            .or_else(|| self.compute_bound())
            .or_else(|| unless_wasteful(self.cache_bound().or_else(|| self.memory_limited())));
        let write_allocate = unless_wasteful(self.write_allocate());
        let mut causes: Vec<Verdict> =
            [waste, limit, write_allocate].into_iter().flatten().collect();
        if causes.is_empty() {
            causes.extend(self.latency());
        }
        self.imbalance().into_iter().chain(causes).collect()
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

    fn memory_bound(&self) -> Option<Verdict> {
        let Ceiling { name, reached, .. } = self.ceilings.iter().find(|it| it.kind == MEMORY)?;
        require(*reached >= AT_MEMORY_ROOF)?;
        let text = format!(
            "It draws {reached:.0}% of the {name}, so only reducing the memory traffic makes it faster. Try loop fusion, cache blocking or smaller data types."
        );
        verdict(VerdictKind::MemoryBound, "memory-bound, at the roof", text)
    }

    fn memory_limited(&self) -> Option<Verdict> {
        let Ceiling { kind, name, reached } = self.ceilings.first()?;
        require(self.code.is_some() && *kind == MEMORY && *reached >= SIGNIFICANT)?;
        let text = format!(
            "It draws {reached:.0}% of the {name}, and less of every other ceiling. Reduce the memory traffic. Fewer concurrent data streams may also help, because hardware prefetchers follow them better."
        );
        verdict(VerdictKind::MemoryLimited, "probably memory-bound, below the roof", text)
    }

    fn cache_bound(&self) -> Option<Verdict> {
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

    fn compute_bound(&self) -> Option<Verdict> {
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

    fn unoptimised(&self) -> Option<Verdict> {
        let counts = self.code?.counts;
        let share = counts.frame_accesses / (counts.loads + counts.stores);
        require(share >= 0.4 && counts.frame_accesses >= 0.15 * counts.instructions)?;
        require(self.mix.main_width().is_none_or(|width| width == Width::Scalar))?;
        // Optimisation does not shorten the wait for a cache miss.
        require(!(self.stalls() && has_irregular_misses(counts)))?;
        let text = format!(
            "{:.0}% of its loads and stores access loop counters and pointers on the stack. Build with -O2 or -O3. If the build is already optimised, these are register spills: the loop needs more registers than the core has.",
            100.0 * share
        );
        verdict(VerdictKind::Unoptimised, "probably built without optimisation", text)
    }

    fn division_bound(&self) -> Option<Verdict> {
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

    fn chain(&self) -> Option<Verdict> {
        let Ceiling { kind, reached, .. } = self.ceilings.first()?;
        require(*kind == CeilingKind::Chain && *reached >= SIGNIFICANT)?;
        let text = format!(
            "Each iteration needs a result of the previous one, as in a reduction. This loop-carried dependency alone takes at least {reached:.0}% of the time. Use several accumulators, or allow the compiler to reorder the operations."
        );
        verdict(VerdictKind::Chain, "bound by the latency of a dependency chain", text)
    }

    /// Gives either `scalar` or `remainder`, depending on the code around it.
    fn scalar(&self) -> Option<Verdict> {
        let code = self.code?;
        let (all, scalar) =
            (self.mix.instructions(), self.mix.of_width(Width::Scalar).instructions);
        let is_busy = self.reached(&[CeilingKind::Arithmetic]) >= FAR_BELOW
            || code.instructions_per_cycle >= STALLING_IPC;
        let computes =
            all >= 0.25 * code.counts.instructions && self.reached_beyond_l1() < SIGNIFICANT;
        require(scalar >= 0.8 * all && computes && is_busy && self.widest != Some(Width::Scalar))?;
        let per_element = "scalar function, called for each element";
        if code.is_in_libm {
            let text = "This libm function computes one value per call. A vector math library such as libmvec or SLEEF computes several.";
            return verdict(VerdictKind::Scalar, per_element, text.into());
        }
        if code.is_in_vectorised_function {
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
        let text = format!(
            "{:.0}% of its arithmetic instructions are scalar, and neither the caches nor memory limit it. Vectorise the loop: build for this processor (-O3 -march=native with GCC), and if the loop stays scalar, read the compiler's vectorisation report.",
            100.0 * scalar / all
        );
        verdict(VerdictKind::Scalar, "scalar code in a compute-bound loop", text)
    }

    fn write_allocate(&self) -> Option<Verdict> {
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
        verdict(VerdictKind::WriteAllocate, "write-allocate traffic", text)
    }

    fn strided(&self) -> Option<Verdict> {
        let CodeEvidence { counts, line_bytes, .. } = self.code?;
        let LongStrides { main_stride, misses } = self.long_strides()?;
        let used = counts.access_bytes / (counts.l1_misses() * line_bytes);
        let wastes_lines = used <= 0.4 && self.reached_beyond_l1() >= MISSES_MATTER;
        // Hardware prefetchers stay within a page, so the core waits for each such miss.
        let crosses_pages = main_stride as f64 >= PAGE_BYTES
            && used < 1.0
            && misses >= FREQUENT_MISSES * counts.instructions
            && self.stalls();
        require((wastes_lines || crosses_pages) && misses >= 0.5 * counts.l1_misses())?;
        let text = format!(
            "It accesses memory with a stride of {}{}, and uses at most {:.0}% of the data in the cache lines that it loads. Try loop interchange, cache blocking, or a data layout with unit stride, such as a structure of arrays.",
            format_bytes(main_stride),
            if crosses_pages { ", so each access goes to another page" } else { "" },
            100.0 * used
        );
        verdict(VerdictKind::Strided, "strided access", text)
    }

    fn conflict(&self) -> Option<Verdict> {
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
        verdict(VerdictKind::Conflict, "conflict misses", text)
    }

    /// Both runs must show the imbalance. Dynamically scheduled work differs between the runs, and
    /// times alone may differ for other reasons.
    fn imbalance(&self) -> Option<Verdict> {
        let CodeEvidence { counts, time, .. } = self.code?;
        let threads = counts.instructions_by_slot.len();
        let max_over_mean = |amounts: Vec<f64>| {
            amounts.iter().copied().fold(0.0, f64::max) * threads as f64
                / amounts.iter().sum::<f64>()
        };
        let work = max_over_mean(counts.instructions_by_slot.values().copied().collect());
        let seconds = max_over_mean(time.by_thread.values().copied().collect());
        require(work >= 1.25 && seconds >= 1.2 && time.by_thread.len() > 1)?;
        // Estimated work comes from the samples, so their noise must not explain it.
        require(
            counts.errors.is_none()
                || seconds - 1.0 > 3.0 * (threads as f64 / time.sum.samples as f64).sqrt(),
        )?;
        require(counts.mix.flops() + counts.l1_misses() >= MIN_WORK * counts.instructions)?;
        let text = format!(
            "The busiest of its {threads} threads does {work:.2} times the mean work. Between threads, use a cyclic or dynamic schedule. Between ranks, change the domain decomposition."
        );
        verdict(VerdictKind::Imbalance, "load imbalance", text)
    }

    fn first_touch(&self) -> Option<Verdict> {
        let code = self.code?;
        let CodeEvidence { counts, last_cache, written_lines, .. } = code;
        let Usage { kernel_seconds, minor_faults, .. } = code.run_usage?;
        let nearest = self.ceilings.first()?.reached;
        // The kernel's time is the whole run's, so the row must do a fair share of the writes.
        require(written_lines > 0.1 * code.run_written_lines)?;
        require(
            last_cache.write_allocated_lines.max(written_lines) >= 0.3 * last_cache.loaded_lines,
        )?;
        require(counts.strided_misses.values().sum::<f64>() >= 0.8 * counts.l1_misses())?;
        // Huge pages cause few faults, and then only the loop's low speed gives them away.
        let has_faults = minor_faults as f64 * PAGE_BYTES >= 0.8 * written_lines * code.line_bytes;
        require(
            kernel_seconds >= 0.5 * code.time.sum.cpu_seconds
                && (has_faults || nearest < FAR_BELOW),
        )?;
        require(self.reached(&[MEMORY]) >= 2.0 && nearest < AT_MEMORY_ROOF)?;
        let text = format!(
            "It writes to memory sequentially, and the run spent {kernel_seconds:.2} s in the kernel. If the memory is newly allocated, the first touch of each page causes a page fault. Reuse the allocation, or use huge pages."
        );
        verdict(VerdictKind::FirstTouch, "probably page faults", text)
    }

    fn latency(&self) -> Option<Verdict> {
        let CodeEvidence { counts, instructions_per_cycle, .. } = self.code?;
        let nearest = self.ceilings.first()?.reached;
        let (irregular, is_scattered) = (counts.irregular_misses(), has_irregular_misses(counts));
        // A prefetched stream waits for its level's bandwidth, even if other access patterns get more.
        let is_no_stream =
            self.reached_beyond_l1() < MISSES_MATTER || irregular >= 0.5 * counts.l1_misses();
        require(self.stalls() && (is_scattered || is_no_stream))?;
        let cause = match is_scattered {
            true => format!(
                "{:.0}% of its loads and stores miss L1 at irregular addresses. Keep more independent loads in flight, prefetch in software, or improve locality",
                100.0 * (irregular / (counts.loads + counts.stores)).min(1.0)
            ),
            false => {
                "Look for a dependency chain, such as a reduction, or for mispredicted branches"
                    .into()
            }
        };
        let text = format!(
            "It reaches only {nearest:.0}% of its nearest ceiling, at {instructions_per_cycle:.2} instructions per cycle. {cause}."
        );
        verdict(VerdictKind::Latency, "probably latency-bound, far below every roof", text)
    }
}
