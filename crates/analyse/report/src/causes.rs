//! The verdicts that rest on the model of the core: stalls that it has priced, and causes of time that it cannot explain.

use eaves_ecm::core::Stall;
use eaves_machine::Pipeline;
use eaves_profile::snippets::{LineUser, SharedLine};
use eaves_result::Level;

use crate::events::Events;
use crate::finding::Finding;
use crate::kinds::{VerdictKind, level_label};
use crate::prediction::{Member, Prediction};

/// A cure must save this share of a row's time, both as predicted and as measured.
pub const MIN_SAVING: f64 = 0.2;
/// From this unexplained share of the time on, the causes that the model leaves out are looked for.
const MIN_UNEXPLAINED: f64 = 0.5;
/// Taking a line from another core costs far fewer cycles than this, so rarer accesses explain nothing.
const MAX_CYCLES_PER_SHARED_ACCESS: f64 = 1000.0;
const MIN_DENORMAL_STOPS: u32 = 3;

pub struct Causes<'a> {
    pub prediction: &'a Prediction<'a>,
    /// The row's measured CPU time, and its cycles for each instruction.
    pub seconds: f64,
    pub cycles_per_instruction: f64,
    /// The relative error of its instructions, and whether that is too large to give them.
    pub error: f64,
    pub is_vague: bool,
}

impl Causes<'_> {
    pub fn findings(&self) -> Vec<Finding> {
        let unexplained = self.sharing().or_else(|| self.denormals());
        let unexplained = unexplained.map(|it| if self.is_vague { it.saving(None) } else { it });
        let mut stalls = Vec::from_iter(
            Stall::ALL.into_iter().filter(|_| !self.is_vague).filter_map(|it| self.stall(it)),
        );
        // Huge pages are the cheaper cure of the two, so the other is named only for waits that they cannot explain.
        let saving = |stall| self.saving(self.prediction.seconds_without(stall));
        if stalls.iter().any(|it| it.kind == VerdictKind::Tlb)
            && saving(Stall::Latency) - saving(Stall::Tlb) < MIN_SAVING
        {
            stalls.retain(|it| it.kind != VerdictKind::Latency);
        }
        stalls.sort_by(|a, b| b.saving.partial_cmp(&a.saving).unwrap_or(std::cmp::Ordering::Equal));
        unexplained.into_iter().chain(stalls).collect()
    }

    pub fn waits_for_misses(&self) -> bool {
        self.saving(self.prediction.seconds_without(Stall::Latency)) >= MIN_SAVING
    }

    /// Returns `None` if the share is small, or could be at the end of the error bound.
    pub fn unexplained_share(&self) -> Option<f64> {
        let explained = self.prediction.seconds() / self.seconds;
        (1.0 - explained * (1.0 + self.error) >= MIN_UNEXPLAINED).then_some(1.0 - explained)
    }

    /// The share of the row's time that a cure saves, if the model then predicts `cured_seconds`. Time that is
    /// unexplained stays, and a model that is too slow is not believed beyond the measured time.
    pub fn saving(&self, cured_seconds: f64) -> f64 {
        ((self.prediction.seconds().min(self.seconds) - cured_seconds) / self.seconds).max(0.0)
    }

    fn location(&self, instruction: usize) -> String {
        self.prediction.predictor.location(instruction)
    }

    /// The instruction with most of some event in the whole run.
    fn most(&self, count: impl Fn(&Member<'_>) -> f64) -> Option<Member<'_>> {
        let weighted = self.prediction.members.iter().map(|it| (it.weight * count(it), *it));
        weighted
            .filter(|&(count, _)| count > 0.0)
            .max_by(|(a, _), (b, _)| a.total_cmp(b))
            .map(|(_, it)| it)
    }

    /// The place of the instruction with most of an event, and the percentage of its executions that have it.
    fn worst(&self, count: fn(&Events) -> f64) -> Option<(String, f64, &Events)> {
        let Member { index, events, .. } = self.most(|it| count(it.events))?;
        Some((self.location(index), 100.0 * count(events) / events.executions, events))
    }

    fn stall(&self, stall: Stall) -> Option<Finding> {
        let saving = Some(self.saving(self.prediction.seconds_without(stall)))
            .filter(|&it| it >= MIN_SAVING)?;
        let cost = format!("That takes {:.0}% of its time", 100.0 * saving);
        let (kind, title, text) = match stall {
            Stall::Chain => return self.chain(&cost, saving),
            Stall::Misprediction => {
                let (place, percent, _) = self.worst(|it| it.mispredicted)?;
                (
                    VerdictKind::Mispredicted,
                    "mispredicted branches",
                    format!(
                        "The branch at {place} is mispredicted in {percent:.0}% of its executions, more often than any other. {cost}. Sort or group the data so that the outcome repeats, or select the result without a branch."
                    ),
                )
            }
            Stall::FailedForwarding => {
                let (place, _, events) = self.worst(|it| it.blocked)?;
                (
                    VerdictKind::StoreForwarding,
                    "failed store forwarding",
                    format!(
                        "The load at {place} needs more bytes than the store at {} has just written, so it waits until that has reached L1. {cost}. Write and read the data with the same width and alignment, or keep them in registers.",
                        self.location(events.blocker)
                    ),
                )
            }
            Stall::Latency => {
                let (place, percent, events) =
                    self.worst(|it| it.all_misses() + 10.0 * it.misses[3])?;
                let percent = percent.min(100.0 * events.all_misses() / events.executions);
                (
                    VerdictKind::Latency,
                    "waits for cache misses",
                    format!(
                        "The access at {place} misses L1 in {percent:.0}% of its executions, at addresses that prefetchers cannot follow; most of the wait is for {}. {cost}. Improve the locality, prefetch in software, or keep more independent loads in flight.",
                        level_label(self.slowest_level(events))
                    ),
                )
            }
            Stall::Tlb => {
                let (place, percent, _) = self
                    .worst(|it| it.tlb_misses)
                    .filter(|(.., it)| it.tlb_misses >= MIN_SAVING * it.all_misses())?;
                (
                    VerdictKind::Tlb,
                    "TLB misses",
                    format!(
                        "The access at {place} misses the TLB in {percent:.0}% of its executions, because its data are spread over too many small pages. {cost}. Use huge pages: madvise(MADV_HUGEPAGE), or GLIBC_TUNABLES=glibc.malloc.hugetlb=1 for memory from malloc."
                    ),
                )
            }
        };
        // Where a hypervisor maps huge pages with small ones, they only shorten the walks.
        let Pipeline { page_walk, huge_page_walk, .. } = self.prediction.predictor.pipeline();
        let curable =
            if stall == Stall::Tlb { (1.0 - huge_page_walk / page_walk).max(0.0) } else { 1.0 };
        Some(Finding::new(kind, title, text).saving(curable * saving))
    }

    /// Each level is taken to be four times as slow as the one before.
    fn slowest_level(&self, events: &Events) -> Level {
        let levels =
            self.prediction.predictor.profile.simulation.as_ref().map_or(1, |it| it.caches.len());
        let wait = |missed: &usize| events.misses[*missed] * 4f64.powi(*missed as i32);
        let missed = (1..=levels).max_by(|a, b| wait(a).total_cmp(&wait(b))).unwrap_or(levels);
        if missed == levels { Level::Memory } else { Level::Cache(missed as u32 + 1) }
    }

    fn chain(&self, cost: &str, saving: f64) -> Option<Finding> {
        let simulation = &self.prediction.predictor.simulation;
        let waiting = |it: &Member<'_>| {
            simulation.recurrences[it.index].map_or(0.0, |_| simulation.cycles[it.index].all)
        };
        let recurrence = simulation.recurrences[self.most(waiting)?.index]?;
        let place = self.location(recurrence.first);
        let text = match recurrence.is_through_array {
            true => format!(
                "Each iteration loads an element that an earlier one has stored, and computes from it at {place}. {cost}. Work on several independent rows at once, or change the order of the elements, as by colouring."
            ),
            false => format!(
                "Each iteration needs the previous one's result at {place}. {cost}. If this is a reduction, use several accumulators, or let the compiler reorder it. Otherwise interleave several independent chains."
            ),
        };
        Some(
            Finding::new(VerdictKind::Chain, "bound by the latency of a dependency chain", text)
                .saving(saving),
        )
    }

    fn sharing(&self) -> Option<Finding> {
        let unexplained = self.unexplained_share()?;
        let is_own =
            |user: &LineUser| self.prediction.members.iter().any(|it| it.index == user.instruction);
        let frequency =
            |line: &SharedLine| line.users.iter().map(|it| it.frequency).fold(1.0, f64::min);
        let lines = self.prediction.predictor.profile.snippets.shared_lines.iter();
        let line = lines
            .filter(|it| it.users.iter().any(is_own))
            .max_by(|a, b| frequency(a).total_cmp(&frequency(b)))?;
        let cycles = unexplained * self.cycles_per_instruction / frequency(line);
        (cycles <= MAX_CYCLES_PER_SHARED_ACCESS).then_some(())?;
        let [first, second] = line.users.each_ref().map(|it| {
            let verb = if it.writes { "writes" } else { "reads" };
            format!(
                "thread {} {verb} its byte {} at {}",
                it.thread,
                it.offset,
                self.location(it.instruction)
            )
        });
        let name = line.variable.as_ref().map_or(String::new(), |it| format!(" in `{it}`"));
        let (kind, title, remedy) = match line.is_false {
            true => (
                VerdictKind::FalseSharing,
                "false sharing",
                "They use different bytes, so give each thread's data a line of its own, with padding or alignas(64), or sum in a local variable",
            ),
            false => (
                VerdictKind::TrueSharing,
                "true sharing",
                "They use the same bytes, so let each thread work on a copy, and combine the copies seldom",
            ),
        };
        let text = format!(
            "Two threads keep taking the cache line {:#x}{name} from each other: {first}, and {second}. Most of its time has no other explanation. {remedy}.",
            line.address
        );
        Some(Finding::new(kind, title, text).saving(unexplained))
    }

    fn denormals(&self) -> Option<Finding> {
        let unexplained = self.unexplained_share()?;
        let instructions = || self.prediction.members.iter().map(|it| it.instruction);
        let (stops, found) = instructions()
            .fold((0, 0), |(stops, found), it| (stops + it.inspections, found + it.denormals));
        (found >= MIN_DENORMAL_STOPS && 4 * found >= stops).then_some(())?;
        let place = self.location(self.most(|it| it.instruction.denormals.into())?.index);
        let text = format!(
            "Its arithmetic had denormal numbers at {found} of {stops} inspections, mostly at {place}, and most of its time has no other explanation. Rescale the data, or flush denormals to zero with _MM_SET_FLUSH_ZERO_MODE and _MM_SET_DENORMALS_ZERO_MODE, which changes the smallest results."
        );
        Some(Finding::new(VerdictKind::Denormals, "denormal numbers", text).saving(unexplained))
    }
}
