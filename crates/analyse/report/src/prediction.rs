//! Predicts a row's time with the ECM model, from its snippets and its traffic.

use std::collections::BTreeMap;

use eaves_ecm::core::{Cycles, Simulation, Stall, simulate};
use eaves_ecm::{Ecm, InCoreTime, LinkTraffic, Processor, TrafficOrigin};
use eaves_machine::{MachineFile, Pipeline};
use eaves_profile::snippets::Instruction;
use eaves_profile::{Counts, Measure, Profile};
use eaves_result::{Level, Problem};
use indexmap::IndexMap;

use crate::ceilings::Ceilings;
use crate::events::{self, Events};
use crate::figures::NO_REMEDY;
use crate::place;

/// Code needs this many steps in the snippets, and a row this share of its instructions in such code.
const MIN_STEPS: f64 = 200.0;
const MIN_COVERAGE: f64 = 0.8;
const MAX_UNKNOWN_SHARE: f64 = 0.01;
/// The error bounds of the traffic may lengthen a prediction by this factor.
const MAX_TRAFFIC_DOUBT: f64 = 1.5;

static NO_SNIPPETS: Problem = Problem::fixed(
    "the windows kept too little of this code's trace to predict its time",
    "let the program run for longer, or report on this part alone with --region",
);
static VAGUE_TRAFFIC: Problem = Problem::fixed(
    "the code's traffic is too uncertain to predict its time",
    "let the program run for longer",
);
static UNKNOWN_INSTRUCTIONS: Problem = Problem::fixed(
    "the model of the core lacks the costs of x87 and of microcoded instructions",
    NO_REMEDY,
);
static OTHER_CACHES: Problem = Problem::fixed(
    "the machine file lacks some of the simulated caches, or their bandwidths",
    "run `eaves machine`",
);

/// What the predictions of all rows have in common.
pub struct Predictor<'a> {
    pub profile: &'a Profile,
    processor: Processor,
    pub simulation: Simulation,
    events: Vec<Events>,
    members: BTreeMap<usize, Vec<usize>>,
}

/// An instruction of a row.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub index: usize,
    pub instruction: &'a Instruction,
    pub events: &'a Events,
    /// The executions in the run that one step in the snippets stands for.
    pub weight: f64,
}

/// The model of one row. Its times are CPU times, summed over the threads.
pub struct Prediction<'a> {
    pub predictor: &'a Predictor<'a>,
    pub members: Vec<Member<'a>>,
    cycles: Cycles,
    traffic: Vec<LinkTraffic>,
    /// The time of its memory traffic at the bandwidth that its cores share.
    saturated_seconds: f64,
}

impl<'a> Predictor<'a> {
    pub fn new(profile: &'a Profile, machine: &MachineFile) -> Result<Self, &'static Problem> {
        let levels = profile.simulation.as_ref().map(|it| it.caches.len());
        let processor =
            Processor::new(machine.clone()).ok().filter(|it| Some(it.caches.len()) == levels);
        let processor = processor.ok_or(&OTHER_CACHES)?;
        let simulation = simulate(&profile.snippets, &processor)?;
        Ok(Self {
            profile,
            processor,
            simulation,
            events: events::count(profile),
            members: events::by_code(profile),
        })
    }

    /// `parts` are the row's code, each with its instructions in the row.
    pub fn predict(
        &'a self,
        parts: &[(usize, f64)],
        counts: &Counts,
        cores: f64,
        ceilings: &Ceilings<'_>,
    ) -> Result<Prediction<'a>, &'static Problem> {
        let (mut members, mut cycles) = (Vec::new(), Cycles::default());
        for (code, instructions) in parts {
            let own = || self.members.get(code).into_iter().flatten().copied();
            let steps: f64 = own().map(|index| self.simulation.cycles[index].steps).sum();
            for index in own().filter(|_| steps >= MIN_STEPS) {
                let (instruction, weight) =
                    (&self.profile.snippets.instructions[index], instructions / steps);
                members.push(Member { index, instruction, events: &self.events[index], weight });
                cycles.add_scaled(&self.simulation.cycles[index], weight);
            }
        }
        if cycles.steps == 0.0 || cycles.steps < MIN_COVERAGE * counts.instructions {
            return Err(&NO_SNIPPETS);
        }
        if cycles.unknown_steps > MAX_UNKNOWN_SHARE * cycles.steps {
            return Err(&UNKNOWN_INSTRUCTIONS);
        }
        cycles.add_scaled(&cycles.clone(), counts.instructions / cycles.steps - 1.0);
        let traffic = self.traffic(counts);
        let bytes =
            traffic.last().map_or(0.0, LinkTraffic::total) * self.processor.line_bytes as f64;
        let saturated_seconds =
            ceilings.bandwidth(Level::Memory, cores).map_or(0.0, |it| cores * bytes / it);
        let prediction =
            Prediction { predictor: self, members, cycles, traffic, saturated_seconds };
        prediction.ecm(cycles.all, &prediction.traffic).ok_or(&OTHER_CACHES)?;
        let most = prediction.traffic.iter().enumerate().map(|(level, own)| {
            let factor = 1.0 + counts.error_per_instruction(Measure::Lines(level)).unwrap_or(0.0);
            LinkTraffic { loaded: factor * own.loaded, written: factor * own.written, ..*own }
        });
        let slowest = prediction.seconds_with(cycles.all, &Vec::from_iter(most));
        (slowest <= MAX_TRAFFIC_DOUBT * prediction.seconds())
            .then_some(prediction)
            .ok_or(&VAGUE_TRAFFIC)
    }

    pub fn pipeline(&self) -> Pipeline {
        self.processor.file.pipeline.unwrap_or_default()
    }

    /// An instruction's file and line, or else its module and address.
    pub fn location(&self, instruction: usize) -> String {
        let Instruction { source, code, address, .. } =
            &self.profile.snippets.instructions[instruction];
        match (&source.file, source.line, self.profile.code[*code].function) {
            (Some(file), Some(line), _) => {
                format!("{}:{line}", file.rsplit('/').next().unwrap_or(file))
            }
            (.., Some(function)) => {
                format!("{}+{address:#x}", place::module_of(self.profile, function).file_name())
            }
            _ => format!("{address:#x}"),
        }
    }

    fn traffic(&self, counts: &Counts) -> Vec<LinkTraffic> {
        let Processor { caches, line_bytes, .. } = &self.processor;
        let link = |index: usize| {
            let own = counts.caches[index];
            // What goes to a victim cache is dirty no more often than it was when it left the level above.
            let written = match caches.get(index + 1).is_some_and(|next| next.victim) && index > 0 {
                true => own.evicted_lines.min(counts.caches[index - 1].evicted_lines),
                false => own.evicted_lines,
            };
            let streamed = if index + 1 == caches.len() {
                counts.non_temporal_bytes / *line_bytes as f64
            } else {
                0.0
            };
            let victims = own.evicted_lines - written;
            LinkTraffic {
                loaded: own.loaded_lines,
                written: written + streamed,
                victims,
                origin: TrafficOrigin::Simulated,
            }
        };
        (0..caches.len()).map(link).collect()
    }
}

impl Prediction<'_> {
    fn clock_hertz(&self) -> f64 {
        self.predictor.processor.file.clock_hertz
    }

    fn ecm(&self, in_core: f64, traffic: &[LinkTraffic]) -> Option<Ecm> {
        let loading = self.cycles.loading.min(in_core);
        let in_core = InCoreTime { overlap: in_core, non_overlap: loading, reading: Some(loading) };
        Ecm::new(&self.predictor.processor, in_core, traffic, self.clock_hertz()).ok()
    }

    fn seconds_with(&self, in_core: f64, traffic: &[LinkTraffic]) -> f64 {
        let memory = |traffic: &[LinkTraffic]| traffic.last().map_or(0.0, LinkTraffic::total);
        let saturated = self.saturated_seconds * memory(traffic) / memory(&self.traffic).max(1.0);
        self.ecm(in_core, traffic).map_or(0.0, |it| it.cycles / self.clock_hertz()).max(saturated)
    }

    pub fn seconds(&self) -> f64 {
        self.seconds_with(self.cycles.all, &self.traffic)
    }

    pub fn seconds_without(&self, stall: Stall) -> f64 {
        self.seconds_with(self.cycles.without[stall as usize], &self.traffic)
    }

    pub fn in_core_seconds(&self) -> f64 {
        self.cycles.all / self.clock_hertz()
    }

    /// The time if its instructions took only this share of their time, and formed no chain.
    pub fn seconds_executing(&self, share: f64) -> f64 {
        let Cycles { unstalled, without, .. } = self.cycles;
        let stalls = (without[Stall::Chain as usize] - unstalled).max(0.0);
        let loading = Cycles { loading: share * self.cycles.loading, ..self.cycles };
        let leaner = Prediction {
            members: Vec::new(),
            cycles: loading,
            traffic: self.traffic.clone(),
            ..*self
        };
        leaner.seconds_with(share * unstalled + stalls, &self.traffic)
    }

    /// The time without the waits for misses, and without this many of the lines that each cache loads and later evicts.
    pub fn seconds_moving_less(&self, saved_lines: impl Fn(usize) -> f64) -> f64 {
        self.seconds_with_less(saved_lines, |own, share| LinkTraffic {
            written: share * own.written,
            ..own
        })
    }

    /// The same, if the lines are still written.
    pub fn seconds_loading_less(&self, saved_lines: f64) -> f64 {
        self.seconds_with_less(|_| saved_lines, |own, _| own)
    }

    fn seconds_with_less(
        &self,
        saved_lines: impl Fn(usize) -> f64,
        reduce: impl Fn(LinkTraffic, f64) -> LinkTraffic,
    ) -> f64 {
        let reduced = self.traffic.iter().enumerate().map(|(index, own)| {
            let share = (1.0 - saved_lines(index) / own.loaded.max(1.0)).clamp(0.0, 1.0);
            let (loaded, victims) = (share * own.loaded, share * own.victims);
            reduce(LinkTraffic { loaded, victims, ..*own }, share)
        });
        self.seconds_with(self.cycles.without[Stall::Latency as usize], &Vec::from_iter(reduced))
    }

    /// Divides the predicted time among its reasons. A level has the time that its traffic adds to all before it.
    pub fn parts(&self) -> IndexMap<String, f64> {
        let Cycles { all, unstalled, without, .. } = self.cycles;
        let mut savings = without.map(|it| (all - it).max(0.0));
        savings[Stall::Latency as usize] =
            (savings[Stall::Latency as usize] - savings[Stall::Tlb as usize]).max(0.0);
        // Stalls overlap, so each gets a share of their joint time in proportion to what curing it alone saves.
        let saved: f64 = savings.iter().sum();
        let stalled = if saved > 0.0 { (all - unstalled).max(0.0) } else { 0.0 };
        let stalls = Stall::ALL
            .into_iter()
            .zip(savings)
            .map(|(stall, own)| (part_name(stall).into(), stalled * own / saved.max(1.0)));
        let mut parts: IndexMap<String, f64> =
            [("execution".into(), all - stalled)].into_iter().chain(stalls).collect();
        let mut totals = self.ecm(all, &self.traffic).map(|it| it.by_level).unwrap_or_default();
        totals.last_mut().into_iter().for_each(|it| *it = self.seconds() * self.clock_hertz());
        for (index, pair) in totals.windows(2).enumerate() {
            let level: Level = self.predictor.processor.level(index + 1);
            parts.insert(eaves_result::Named::name(level).into(), pair[1] - pair[0]);
        }
        parts.values_mut().for_each(|it| *it /= self.clock_hertz());
        parts
    }
}

fn part_name(stall: Stall) -> &'static str {
    match stall {
        Stall::Chain => "chain",
        Stall::Misprediction => "mispredicted",
        Stall::FailedForwarding => "store-forwarding",
        Stall::Latency => "latency",
        Stall::Tlb => "tlb",
    }
}
