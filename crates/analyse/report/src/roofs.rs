//! The least time that some work takes on a machine, by each of its ceilings.

use eaves_machine::{Bandwidth, Instruction, MachineFile, Peak};
use eaves_result::{Figure, Origin, Problem};
use eaves_result::{Level, Precision};
use eaves_shared_counts::Width;

use crate::counts::{Arithmetic, Mix, lanes, main_width};
use crate::sheet::{NO_REMEDY, Sheet};
use crate::vector_width::width_of;
use crate::{Ceiling, Document, LEVELS, MachineNote, Roofs};
use eaves_result::Simulation;

/// Ceilings are measured, and times sampled. Beyond this, more than noise is wrong.
const ABOVE_THE_ROOF: f64 = 1.3;

/// Below both this intensity at L1 and this share of a bandwidth, a row's speed depends on what the
/// roofline leaves out.
const LEAST_INTENSITY: f64 = 0.002;
const LEAST_TRAFFIC: f64 = 0.25;

pub static NO_MACHINE: Problem = Problem::fixed(
    "there is no machine file for the ceilings",
    "give a file from `eaves machine` to --machine",
);
static NO_CEILINGS: Problem = Problem::fixed(
    "the machine file has no ceilings for this work or this many cores",
    "give a file from `eaves machine` to --machine",
);
static ABOVE: Problem = Problem::fixed(
    "it ran faster than a ceiling allows, so the simulated traffic, the ceiling or the second run's work is not this run's",
    "check that both runs do the same work, and measure the machine again while it is idle",
);

static NOT_ARITHMETIC: Problem = Problem::fixed(
    "it does next to no floating-point arithmetic and is not near a bandwidth, so no roof says how fast it could be",
    NO_REMEDY,
);

/// Whether a row with these ceilings is where they allow.
pub fn is_plausible(ceilings: &[Ceiling]) -> bool {
    ceilings.first().is_some_and(|nearest| nearest.reached <= 100.0 * ABOVE_THE_ROOF)
}

pub struct Ceilings {
    machine: MachineFile,
    /// The same, with the bandwidths of traffic towards the core alone. A loop that only loads
    /// cannot reach what others do in both directions at once.
    inwards: MachineFile,
}

/// What is known of a row's work.
pub struct Work<'a> {
    pub mix: &'a Mix,
    /// Instructions that load, and that store.
    pub accesses: Option<[f64; 2]>,
    /// Arithmetic instructions of which each waits for the last.
    pub links: f64,
    /// The part of each level's traffic that goes towards the core, by the level's name in figures.
    pub inwards: &'a [(String, f64)],
    pub cores: f64,
    pub seconds: Figure,
}

impl Ceilings {
    pub fn new(mut machine: MachineFile, simulation: Option<&Simulation>) -> Self {
        // The peaks of the other ISAs would pass for the machine's.
        if machine.peaks.iter().any(|peak| width_of(&machine, &peak.isa).is_none()) {
            machine.peaks.clear();
        }
        let has_victim_l3 = simulation.is_some_and(Simulation::has_victim_l3);
        // A kernel with write-allocates loads a line for each that it reads or writes.
        let loads_all =
            |row: &Bandwidth| row.traffic_bytes_per_second.is_some() || row.kernel == "load";
        let mut inwards = machine.clone();
        inwards.bandwidths.retain(loads_all);
        inwards.bandwidths.iter_mut().for_each(|row| row.traffic_bytes_per_second = None);
        for row in &mut machine.bandwidths {
            match row.level {
                // There is no write-allocate between registers and L1.
                Level::Cache(1) => row.traffic_bytes_per_second = None,
                // Each line that L2 loads pushes one out, and the simulation counts both.
                Level::Cache(3) if has_victim_l3 && loads_all(row) => {
                    row.traffic_bytes_per_second = Some(2.0 * row.bytes_per_second);
                }
                _ => {}
            }
        }
        Self { machine, inwards }
    }

    pub fn clock_hertz(&self) -> f64 {
        self.machine.clock_hertz
    }

    /// Threads beyond the cores share them.
    fn at_cores(&self, cores: f64, roof: impl Fn(u32) -> Option<f64>) -> Option<f64> {
        let cores = cores.clamp(1.0, self.machine.topology.cores.into());
        let (below, above) = (roof(cores.floor() as u32)?, roof(cores.ceil() as u32)?);
        Some(below + (above - below) * cores.fract())
    }

    /// `level` is its name in figures.
    fn bandwidth(&self, rows: &MachineFile, level: &str, cores: f64) -> Option<f64> {
        let level = level
            .strip_prefix('l')
            .and_then(|number| number.parse().ok())
            .map_or(Level::Memory, Level::Cache);
        self.at_cores(cores, |cores| rows.bandwidth_roof(level, cores))
    }

    /// How many times one core's arithmetic these cores do.
    fn scaling(&self, cores: f64) -> f64 {
        let peak = |cores| {
            Precision::BOTH.iter().find_map(|&precision| self.machine.peak_roof(precision, cores))
        };
        let measured = self.at_cores(cores, peak).zip(peak(1)).map(|(all, one)| all / one);
        measured.unwrap_or(cores.clamp(1.0, self.machine.topology.cores.into()))
    }

    fn peaks(&self, precision: usize, width: Width) -> impl Iterator<Item = &Peak> {
        let fits = move |it: &&Peak| {
            it.cores == 1
                && it.precision == Precision::BOTH[precision]
                && width_of(&self.machine, &it.isa) == Some(width)
        };
        self.machine.peaks.iter().filter(fits)
    }

    pub fn widest(&self) -> Option<Width> {
        Width::ALL
            .into_iter()
            .rfind(|&width| (0..2).any(|precision| self.peaks(precision, width).next().is_some()))
    }

    /// Of one core, for the instructions that pass the test.
    fn per_second(&self, operation: &str, fits: impl Fn(&Instruction) -> bool) -> Option<f64> {
        let rows =
            self.machine.instructions.iter().filter(|it| it.operation == operation && fits(it));
        Some(rows.map(|it| it.per_cycle).reduce(f64::max)? * self.machine.clock_hertz)
    }

    /// The seconds until the result of the quickest arithmetic instruction is there.
    fn least_latency(&self) -> Option<f64> {
        let is_quick = |it: &&Instruction| ["add", "mul", "fma"].contains(&it.operation.as_str());
        let cycles =
            self.machine.instructions.iter().filter(is_quick).filter_map(|it| it.latency_cycles);
        Some(cycles.reduce(f64::min)? / self.machine.clock_hertz)
    }

    /// One core's seconds for adds, multiplies and FMAs, and for the divider.
    fn arithmetic_seconds(
        &self,
        part: &Arithmetic,
        precision: usize,
        width: Width,
    ) -> [Option<f64>; 2] {
        let per_second = |mixes: &[(&str, f64)]| {
            let rate = |peak: &Peak| {
                Some(peak.flops_per_second / mixes.iter().find(|it| it.0 == peak.mix)?.1)
            };
            Some(
                self.peaks(precision, width).filter_map(rate).reduce(f64::max)?
                    / lanes(precision, width),
            )
        };
        // With each mix's FLOPs per lane and instruction.
        let any = per_second(&[("fma", 2.0), ("fma+add", 1.5), ("mul+add", 1.0)]);
        let fused = per_second(&[("fma", 2.0)]).map_or(0.0, |rate| part.fused / rate);
        let same = |it: &Instruction| {
            it.precision == Precision::BOTH[precision]
                && width_of(&self.machine, &it.isa) == Some(width)
        };
        let divider =
            [("div", part.divisions), ("sqrt", part.roots)].into_iter().filter(|it| it.1 > 0.0);
        let divider =
            divider.map(|(operation, count)| Some(count / self.per_second(operation, same)?));
        [any.map(|rate| fused.max(part.instructions / rate)), divider.sum()]
    }

    /// The same for a whole mix: as it is, or with its lanes packed into vectors of one width.
    fn mix_seconds(&self, mix: &Mix, packed: Option<Width>) -> [Option<f64>; 2] {
        let mut sums = [Some(0.0); 2];
        for (precision, widths) in mix.iter().enumerate() {
            for (width, part) in
                Width::ALL.into_iter().zip(widths).filter(|(_, part)| part.instructions > 0.0)
            {
                let target = packed.unwrap_or(width);
                let packing = lanes(precision, width) / lanes(precision, target);
                let seconds = self.arithmetic_seconds(part, precision, target);
                for (sum, seconds) in sums.iter_mut().zip(seconds) {
                    *sum = sum.zip(seconds).map(|(sum, seconds)| sum + packing * seconds);
                }
            }
        }
        sums
    }

    /// Gives the ceilings, the nearest first, and adds the speed-up that is left to the sheet, which
    /// has the row's FLOPs and traffic. No ceilings if one of those is missing.
    pub fn apply(&self, work: &Work<'_>, sheet: &mut Sheet) -> Vec<Ceiling> {
        let (ceilings, speedup) = match self.ceilings(work, sheet) {
            Ok((ceilings, speedup)) => (ceilings, speedup),
            Err(cause) => (Vec::new(), Figure::Unavailable(cause)),
        };
        sheet.put("speedup_left", speedup);
        ceilings
    }

    fn ceilings(
        &self,
        work: &Work<'_>,
        sheet: &Sheet,
    ) -> Result<(Vec<Ceiling>, Figure), &'static Problem> {
        let known =
            |figure: Figure| figure.value().ok_or_else(|| figure.cause().unwrap_or(&NO_CEILINGS));
        let (seconds, scaling) = (known(work.seconds)?, self.scaling(work.cores));
        sheet.get("flops").map(known).transpose()?;
        let (mut least, mut origin) = (Vec::new(), work.seconds.origin().max(Origin::Measured));
        for (level, name) in LEVELS {
            let Some(bytes) = sheet.get(&format!("{level}_bytes")) else { continue };
            origin = origin.max(bytes.origin());
            let bytes = known(bytes)?;
            // A machine file may lack a cache whose share was too small to measure.
            let inwards = work.inwards.iter().find(|it| it.0 == level).and_then(|(_, bytes)| {
                Some(bytes / self.bandwidth(&self.inwards, level, work.cores)?)
            });
            match self.bandwidth(&self.machine, level, work.cores).map(|rate| bytes / rate) {
                Some(both) => least.push(match inwards.filter(|&it| it > 1.05 * both) {
                    Some(inwards) => (level, format!("{name} {}", Ceiling::OF_READS), inwards),
                    None => (level, format!("{name} bandwidth"), both),
                }),
                None if level == "mem" => return Err(&NO_CEILINGS),
                None => {}
            }
        }
        let on_all_cores = |seconds: Option<f64>| seconds.map(|seconds| seconds / scaling);
        let packed = self.mix_seconds(work.mix, self.widest()).map(on_all_cores);
        let best =
            least.iter().map(|it| it.2).chain(packed.into_iter().flatten()).fold(0.0, f64::max);
        if let Some(width) = main_width(work.mix) {
            let [arithmetic, division] = self.mix_seconds(work.mix, None).map(on_all_cores);
            packed[0].ok_or(&NO_CEILINGS)?;
            let width = ["scalar", "128-bit", "256-bit", "512-bit"][width as usize];
            least.extend(
                arithmetic.map(|seconds| ("arithmetic", format!("{width} arithmetic"), seconds)),
            );
            least
                .extend(division.map(|seconds| ("division", format!("{width} division"), seconds)));
        }
        if let Some([loads, stores]) = work.accesses {
            let seconds =
                |operation, count: f64| Some(count / self.per_second(operation, |_| true)?);
            let seconds =
                seconds("load", loads).into_iter().chain(seconds("store", stores)).reduce(f64::max);
            least.extend(
                on_all_cores(seconds)
                    .map(|seconds| ("accesses", "load and store ports".into(), seconds)),
            );
        }
        let chain = self.least_latency().map(|seconds| work.links * seconds / work.cores.max(1.0));
        // A loop that beats its chain has overlapped the end of one with the start of the next.
        let chain = chain.filter(|&least| least <= ABOVE_THE_ROOF * seconds);
        least.extend(chain.map(|seconds| ("chain", "a dependency chain".into(), seconds)));
        least.retain(|it| it.2 > 0.0);
        least.sort_by(|a, b| b.2.total_cmp(&a.2));
        let nearest = least.first().filter(|_| seconds > 0.0).ok_or(&NOT_ARITHMETIC)?.2;
        let computes =
            sheet.value("flops") > Some(LEAST_INTENSITY * sheet.value("l1_bytes").unwrap_or(0.0));
        let speedup = match () {
            () if nearest > ABOVE_THE_ROOF * seconds => Figure::Unavailable(&ABOVE),
            () if !computes && best < LEAST_TRAFFIC * seconds => {
                Figure::Unavailable(&NOT_ARITHMETIC)
            }
            () => Figure::new((seconds / best).max(1.0), origin),
        };
        let ceiling = |(kind, name, least): (&str, _, f64)| Ceiling {
            kind: kind.into(),
            name,
            reached: 100.0 * least / seconds,
        };
        Ok((least.into_iter().map(ceiling).collect(), speedup))
    }

    /// Adds the roofs for the rows that the document has, and gives each row the nearest of them.
    pub(crate) fn describe(&self, document: &mut Document) {
        let MachineFile { name, origin, .. } = &self.machine;
        document.machine = Some(MachineNote { name: name.clone(), origin: origin.clone() });
        let rows = || {
            document
                .regions
                .iter()
                .chain(&document.loops)
                .filter(|row| row.value("flop_rate").is_some_and(|it| it > 0.0))
        };
        let most = self.machine.topology.cores;
        let counts: std::collections::BTreeSet<u32> = rows()
            .map(|row| (row.value("cores").unwrap_or(1.0).round() as u32).clamp(1, most))
            .chain(rows().next().is_none().then_some(1))
            .collect();
        let flops = |figure| rows().filter_map(|row| row.value(figure)).sum::<f64>();
        let (double, single) = (flops("flops_dp"), flops("flops_sp"));
        let used = [double * 100.0 >= single, single * 100.0 > double];
        document.roofs = counts.into_iter().map(|cores| self.roofs(cores, used)).collect();
    }

    fn roofs(&self, cores: u32, precisions: [bool; 2]) -> Roofs {
        let mut peaks = indexmap::IndexMap::new();
        for (precision, label) in
            ["DP", "SP"].into_iter().enumerate().filter(|&(index, _)| precisions[index])
        {
            let best = |width: Option<Width>, fits: fn(&Peak) -> bool| {
                self.peaks(precision, width?)
                    .filter(|it| fits(it))
                    .map(|it| it.flops_per_second)
                    .reduce(f64::max)
            };
            let peak = best(self.widest(), |_| true);
            let lower = |rate: Option<f64>| rate.filter(|&rate| Some(rate * 1.1) < peak);
            let fused = lower(best(self.widest(), |it| it.mix == "fma"));
            let scalar = lower(best(Some(Width::Scalar), |_| true));
            for (name, rate) in [("peak", peak), ("FMA-only", fused), ("scalar", scalar)] {
                peaks.extend(
                    rate.map(|rate| (format!("{label} {name}"), rate * self.scaling(cores.into()))),
                );
            }
        }
        let [bandwidths, read_bandwidths] = [&self.machine, &self.inwards].map(|rows| {
            let of = |&(level, _): &(&str, _)| {
                Some((level.into(), self.bandwidth(rows, level, cores.into())?))
            };
            LEVELS.iter().filter_map(of).collect()
        });
        Roofs { cores, peaks, bandwidths, read_bandwidths }
    }
}
