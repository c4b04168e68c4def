//! What limits a row, in plain words. Each rule has its evidence, and without that nothing is said.
//! docs/report.md lists the thresholds.

use eaves_shared_counts::Width;
use eaves_text::units::format_bytes;

use crate::counts::{Counts, Mix, main_width};
use crate::pieces::Time;
use crate::roofs::is_plausible;
use crate::{Ceiling, Verdict};

/// Percentages of a ceiling. No one kernel's mix of loads and stores reaches the best bandwidth.
const AT_MEMORY_ROOF: f64 = 55.0;
const AT_ROOF: f64 = 70.0;
const IN_PLAY: f64 = 40.0;
const FAR_BELOW: f64 = 30.0;
/// In instructions a cycle.
const STALLING_BELOW: f64 = 1.1;
/// Misses below this share of the caches' and memory's bandwidth cost too little to name.
const MISSES_MATTER: f64 = 8.0;
/// For each instruction.
const FREQUENT_MISSES: f64 = 0.02;

/// With fewer FLOPs and misses than this for each instruction, threads may only be spinning.
const LEAST_WORK: f64 = 0.001;

const PAGE_BYTES: f64 = 4096.0;

/// What only a loop or a function has.
pub struct Detail<'a> {
    pub counts: &'a Counts,
    pub time: &'a Time,
    pub line_bytes: f64,
    /// The index of the last cache.
    pub last_level: usize,
    pub instructions_per_cycle: f64,
    /// Whether its function does most of its FLOPs with vectors.
    pub is_beside_vectors: bool,
    pub is_loop: bool,
    pub is_in_libm: bool,
    /// Of the whole run: the lines written to memory, the time in the kernel, and its page faults.
    pub all_written: f64,
    pub kernel_seconds: f64,
    pub page_faults: f64,
}

pub struct Evidence<'a> {
    pub ceilings: &'a [Ceiling],
    pub mix: &'a Mix,
    pub widest: Option<Width>,
    pub detail: Option<Detail<'a>>,
}

fn verdict(kind: &str, title: &str, text: String) -> Option<Verdict> {
    Some(Verdict { kind: kind.into(), title: title.into(), text })
}

fn misses_at_random(counts: &Counts) -> bool {
    counts.irregular_misses() >= FREQUENT_MISSES * counts.instructions
}

impl Evidence<'_> {
    /// The cause before its effect, and the surest first.
    pub fn verdicts(&self) -> Vec<Verdict> {
        if !is_plausible(self.ceilings) {
            return Vec::new();
        }
        let waste = self.conflicts().or_else(|| self.strides()).or_else(|| self.first_touch());
        let limit = (self.memory_roof().filter(|_| waste.is_none()))
            .or_else(|| self.unoptimised())
            .or_else(|| self.division())
            .or_else(|| self.chain().filter(|_| waste.is_none()))
            .or_else(|| self.scalar().filter(|_| waste.is_none()))
            .or_else(|| self.arithmetic_roof())
            .or_else(|| {
                self.cache_roof().or_else(|| self.below_memory_roof()).filter(|_| waste.is_none())
            });
        let allocates = self.write_allocates().filter(|_| waste.is_none());
        let found = [self.imbalance(), waste, limit, allocates];
        let unexplained = found[1..].iter().all(Option::is_none);
        found.into_iter().flatten().chain(self.latency().filter(|_| unexplained)).collect()
    }

    fn reached(&self, kinds: &[&str]) -> f64 {
        let among = self.ceilings.iter().filter(|it| kinds.contains(&it.kind.as_str()));
        among.map(|it| it.reached).fold(0.0, f64::max)
    }

    fn beyond_l1(&self) -> f64 {
        self.reached(&["l2", "l3", "mem"])
    }

    fn memory_roof(&self) -> Option<Verdict> {
        let memory = self.ceilings.iter().find(|it| it.kind == "mem");
        let Ceiling { name, reached, .. } = memory.filter(|it| it.reached >= AT_MEMORY_ROOF)?;
        let text = format!(
            "It draws {reached:.0}% of the {name}, so only less traffic helps: fuse loops, block for a cache, or use smaller types."
        );
        verdict("memory-bound", "memory-bound, at the roof", text)
    }

    fn below_memory_roof(&self) -> Option<Verdict> {
        self.detail.as_ref()?;
        let nearest = self.ceilings.first().filter(|it| it.kind == "mem" && it.reached >= IN_PLAY);
        let Ceiling { name, reached, .. } = nearest?;
        let text = format!(
            "It draws {reached:.0}% of the {name}, and less of every other ceiling. Less traffic helps, and so may fewer streams at once, which prefetchers follow better."
        );
        verdict("memory-limited", "probably memory-bound, below the roof", text)
    }

    fn cache_roof(&self) -> Option<Verdict> {
        let is_cache = |it: &&Ceiling| ["l1", "l2", "l3"].contains(&it.kind.as_str());
        let Ceiling { kind, name, reached } =
            self.ceilings.first().filter(is_cache).filter(|it| it.reached >= AT_ROOF)?;
        let remedy = if kind == "l1" {
            "keep more values in registers"
        } else {
            "block for the level above"
        };
        let text = format!(
            "It draws {reached:.0}% of the {name}, so only less traffic there helps: {remedy}."
        );
        verdict("cache-bound", &format!("{}-bound, at the roof", kind.to_uppercase()), text)
    }

    fn arithmetic_roof(&self) -> Option<Verdict> {
        let reached = Some(self.reached(&["arithmetic"])).filter(|&it| it >= AT_ROOF)?;
        let remedy = match main_width(self.mix) == self.widest {
            true => "only fewer operations help",
            false => "the next step is wider vectors, with -march=native for one",
        };
        let text = format!("Its arithmetic units are {reached:.0}% busy, so {remedy}.");
        verdict("compute-bound", "compute-bound, at the roof", text)
    }

    fn unoptimised(&self) -> Option<Verdict> {
        let counts = self.detail.as_ref()?.counts;
        let share = counts.frame_accesses / (counts.loads + counts.stores);
        let is_scalar = main_width(self.mix).is_none_or(|width| width == Width::Scalar);
        // Optimising does not shorten the wait for a miss.
        let waits = self.stalls() && misses_at_random(counts);
        (share >= 0.4
            && counts.frame_accesses >= 0.15 * counts.instructions
            && is_scalar
            && !waits)
            .then_some(())?;
        let text = format!(
            "{:.0}% of its loads and stores are of counters and pointers that it keeps on the stack. Build with -O2 or -O3; if it was, the loop needs more registers than there are.",
            100.0 * share
        );
        verdict("unoptimised", "probably built without optimisation", text)
    }

    fn division(&self) -> Option<Verdict> {
        self.detail.as_ref()?;
        let reached = Some(self.reached(&["division"]))
            .filter(|&it| it >= IN_PLAY && it >= self.beyond_l1())?;
        let vectors =
            if main_width(self.mix) == self.widest { "" } else { ", or use wider vectors" };
        let text = format!(
            "Divisions and square roots keep the divider busy for {reached:.0}% of its time. Do fewer, such as by multiplying with a reciprocal{vectors}."
        );
        verdict("division-bound", "division-bound", text)
    }

    fn chain(&self) -> Option<Verdict> {
        let nearest = self.ceilings.first().filter(|it| it.kind == "chain");
        let reached = nearest.map(|it| it.reached).filter(|&it| it >= IN_PLAY)?;
        let text = format!(
            "Each iteration needs a result of the last, as in one sum, and that chain alone takes at least {reached:.0}% of its time. Keep several sums, or let the compiler reorder them."
        );
        verdict("chain", "bound by the latency of a dependency chain", text)
    }

    fn scalar(&self) -> Option<Verdict> {
        let detail = self.detail.as_ref()?;
        let all: f64 = self.mix.as_flattened().iter().map(|part| part.instructions).sum();
        let scalar: f64 =
            self.mix.iter().map(|widths| widths[Width::Scalar as usize].instructions).sum();
        let is_busy = self.reached(&["arithmetic"]) >= FAR_BELOW
            || detail.instructions_per_cycle >= STALLING_BELOW;
        let computes = all >= 0.25 * detail.counts.instructions && self.beyond_l1() < IN_PLAY;
        (scalar >= 0.8 * all && computes && is_busy && self.widest != Some(Width::Scalar))
            .then_some(())?;
        if detail.is_in_libm || !detail.is_loop && !detail.is_beside_vectors {
            let text = match detail.is_in_libm {
                true => {
                    "This mathematical function takes one number a call. A vector library such as libmvec or SLEEF takes several."
                }
                false => {
                    "Its arithmetic is scalar, and outside any loop of its own. Let the compiler inline it, so that the caller's loop can be vectorised."
                }
            };
            return verdict("scalar", "scalar code, called for each element", text.into());
        }
        if detail.is_beside_vectors {
            let text = "It is scalar, in a function that is mostly vectorised. If it is what a vector loop leaves over, make that loop's length a multiple of the vector's.";
            return verdict("remainder", "scalar code beside a vector loop", text.into());
        }
        let text = format!(
            "{:.0}% of its arithmetic is scalar, and neither the caches nor memory hold it back. Vectorise it: let the compiler use this processor's vectors (-O3 -march=native, for GCC), and ask it why it does not.",
            100.0 * scalar / all
        );
        verdict("scalar", "scalar code in a compute-bound loop", text)
    }

    fn write_allocates(&self) -> Option<Verdict> {
        let Detail { counts, last_level, line_bytes, .. } = *self.detail.as_ref()?;
        // A line that is not written to memory soon may be about to be used again.
        let lines = counts.allocated[last_level].min(counts.evicted[last_level]);
        let all = counts.loaded[last_level]
            + counts.evicted[last_level]
            + counts.streamed_bytes / line_bytes;
        (self.reached(&["mem"]) >= IN_PLAY && lines >= 0.12 * all).then_some(())?;
        let text = format!(
            "{:.0}% of its memory traffic loads lines that it only overwrites. Non-temporal stores would save that, a factor of {:.2} in traffic.",
            100.0 * lines / all,
            all / (all - lines)
        );
        verdict("write-allocate", "write-allocates", text)
    }

    /// The stride of a line or more that has the most L1 misses, and the misses of all such.
    fn long_strides(&self) -> Option<(u64, f64)> {
        let detail = self.detail.as_ref()?;
        let long = || detail.counts.regular_misses.range(detail.line_bytes as u64 / 2..);
        Some((*long().max_by(|a, b| a.1.total_cmp(b.1))?.0, long().map(|(_, misses)| misses).sum()))
    }

    fn strides(&self) -> Option<Verdict> {
        let (Detail { counts, line_bytes, .. }, (stride, misses)) =
            (self.detail.as_ref()?, self.long_strides()?);
        let used = counts.access_bytes / (counts.loaded[0] * line_bytes);
        let wastes_lines = used <= 0.4 && self.beyond_l1() >= MISSES_MATTER;
        // Prefetchers stay within a page, so each such miss is waited for.
        let crosses_pages = stride as f64 >= PAGE_BYTES
            && used < 1.0
            && misses >= FREQUENT_MISSES * counts.instructions
            && self.stalls();
        ((wastes_lines || crosses_pages) && misses >= 0.5 * counts.loaded[0]).then_some(())?;
        let text = format!(
            "It steps through memory {} at a time{}, and uses at most {:.0}% of the lines that it loads. Interchange the loops, block them, or store the data so that neighbours are used together.",
            format_bytes(stride),
            if crosses_pages { ", each time to another page" } else { "" },
            100.0 * used
        );
        verdict("strided", "strided access", text)
    }

    /// Whether it is far below every ceiling, and gets few instructions done.
    fn stalls(&self) -> bool {
        self.ceilings.first().is_some_and(|nearest| nearest.reached < FAR_BELOW)
            && self.detail.as_ref().is_some_and(|it| it.instructions_per_cycle < STALLING_BELOW)
    }

    fn conflicts(&self) -> Option<Verdict> {
        let counts = self.detail.as_ref()?.counts;
        let share = |level: usize| counts.conflict_misses[level] / counts.loaded[level];
        let matters = |level: usize| self.reached(&[["l2", "l3"][level], "mem"]) >= MISSES_MATTER;
        let level = (0..2).rfind(|&level| share(level) >= 0.5 && matters(level))?;
        let power_of_two =
            self.long_strides().map(|(stride, _)| stride).filter(|stride| stride % 512 == 0);
        let why = match power_of_two {
            Some(stride) => format!("its stride of {} maps them to few sets. Pad that dimension by a line", format_bytes(stride)),
            None => "its arrays lie a multiple of a large power of two apart. Pad a dimension, or offset the arrays".into(),
        };
        let text = format!(
            "{:.0}% of its L{} misses are for lines that the cache had room for, but {why}.",
            100.0 * share(level).min(1.0),
            level + 1
        );
        verdict("conflict", "conflict misses", text)
    }

    /// Both runs must show it: work that is handed out dynamically differs between them, and
    /// times alone may differ for other reasons.
    fn imbalance(&self) -> Option<Verdict> {
        let Detail { counts, time, .. } = self.detail.as_ref()?;
        let over_mean = |amounts: Vec<f64>, threads: usize| {
            amounts.iter().copied().fold(0.0, f64::max) * threads as f64
                / amounts.iter().sum::<f64>()
        };
        let threads = counts.instructions_by_seat.len();
        let work = over_mean(counts.instructions_by_seat.values().copied().collect(), threads);
        let seconds = over_mean(time.by_thread.values().copied().collect(), threads);
        let works = counts.flops() + counts.loaded[0] >= LEAST_WORK * counts.instructions;
        (work >= 1.25 && seconds >= 1.2 && time.by_thread.len() > 1 && works).then_some(())?;
        let text = format!(
            "The busiest of its {threads} threads does {work:.2} times the mean work. Spread it evenly: within a process by a cyclic or dynamic schedule, and among ranks by dividing the data otherwise."
        );
        verdict("imbalance", "threads out of balance", text)
    }

    fn first_touch(&self) -> Option<Verdict> {
        let Detail {
            counts,
            time,
            last_level,
            kernel_seconds,
            page_faults,
            line_bytes,
            all_written,
            ..
        } = *self.detail.as_ref()?;
        let written = counts.evicted[last_level] + counts.streamed_bytes / line_bytes;
        let fills = counts.allocated[last_level].max(written) >= 0.3 * counts.loaded[last_level];
        let is_regular = counts.regular_misses.values().sum::<f64>() >= 0.8 * counts.loaded[0];
        // Huge pages make few faults, and then only the loop's slowness tells.
        let has_faults = page_faults * PAGE_BYTES >= 0.8 * written * line_bytes;
        let is_slow = self.ceilings.first()?.reached < FAR_BELOW;
        let is_in_kernel = kernel_seconds >= 0.5 * time.sum.cpu_seconds && (has_faults || is_slow);
        let is_below_roof =
            self.reached(&["mem"]) >= 2.0 && self.ceilings[0].reached < AT_MEMORY_ROOF;
        // The kernel's time is the whole run's, so the row must have a fair part in its cause.
        (written > 0.1 * all_written && fills && is_regular && is_in_kernel && is_below_roof)
            .then_some(())?;
        let text = format!(
            "It writes to memory in order, and the run spent {kernel_seconds:.2} s in the kernel. If these pages are new, reuse them, or ask for huge pages."
        );
        verdict("first-touch", "probably page faults", text)
    }

    fn latency(&self) -> Option<Verdict> {
        let Detail { counts, instructions_per_cycle, .. } = *self.detail.as_ref()?;
        let nearest = self.ceilings.first()?.reached;
        self.stalls().then_some(())?;
        let irregular = counts.irregular_misses();
        let is_scattered = misses_at_random(counts);
        // A stream that the prefetchers follow waits for its level, though that could do more.
        (is_scattered || self.beyond_l1() < MISSES_MATTER || irregular >= 0.5 * counts.loaded[0])
            .then_some(())?;
        let why = match is_scattered {
            true => format!(
                "{:.0}% of its loads and stores miss L1 at irregular addresses. Keep more of them in flight, prefetch, or improve locality",
                100.0 * (irregular / (counts.loads + counts.stores)).min(1.0)
            ),
            false => "Look for a chain in which each operation waits for the last, such as one sum, or for branches that are hard to predict".into(),
        };
        let text = format!(
            "It reaches {nearest:.0}% of its nearest ceiling, at {instructions_per_cycle:.2} instructions a cycle. {why}."
        );
        verdict("latency", "far below every roof: probably latency", text)
    }
}
