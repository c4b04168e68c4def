//! The roofs of a machine: its peak FLOP rates and the bandwidth of each level, at any core count.
//!
//! `eaves model` and `eaves report` both take their roofs from here, and differ only in what they
//! know. The model may set the clock, and knows the direction of each cache line. A report knows the
//! vector width of each instruction, counts evictions into a victim cache, and has a mean core count.

use eaves_result::{Level, Precision, Width};

use crate::file::{Bandwidth, Instruction, MachineFile, Peak};
use crate::names::{Kernel, Mix, Operation};
use crate::transfer::Rate;

/// The roofs that a machine file gives. Rates are for all the given cores together.
#[derive(Debug, Clone, Copy)]
pub struct Roofline<'a> {
    file: &'a MachineFile,
    clock_hertz: f64,
    counts_l3_victims: bool,
    /// The peaks that can be told apart by vector width. If one ISA's width is unknown there are
    /// none, because the peaks of the other ISAs would be mistaken for the machine's.
    peaks_by_width: &'a [Peak],
}

/// The cache lines that a loop moves between a level and the one above it, in any unit of work.
#[derive(Debug, Clone, Copy)]
pub struct LineTraffic {
    /// The lines that are loaded, including write-allocates.
    pub loaded: f64,
    /// The dirty lines that are written back.
    pub written: f64,
}

impl LineTraffic {
    pub fn total(self) -> f64 {
        self.loaded + self.written
    }

    pub(crate) fn written_share(self) -> f64 {
        self.written / self.total().max(f64::MIN_POSITIVE)
    }
}

/// A rate that was measured on some number of cores.
#[derive(Clone, Copy)]
struct Measurement {
    cores: u32,
    rate: f64,
}

impl<'a> Roofline<'a> {
    /// The roofs at the file's own clock, for traffic that consists of loads and write-backs.
    pub fn new(file: &'a MachineFile) -> Self {
        let has_widths = file.peaks.iter().all(|peak| file.vector_width(&peak.isa).is_some());
        Self {
            file,
            clock_hertz: file.clock_hertz,
            counts_l3_victims: false,
            peaks_by_width: if has_widths { &file.peaks } else { &[] },
        }
    }

    /// The roofs at another core clock. Arithmetic and caches follow the clock, and memory does not.
    pub fn at_clock(self, clock_hertz: f64) -> Self {
        Self { clock_hertz, ..self }
    }

    /// Sets whether the traffic that is compared with L3's roof includes the clean lines that L2
    /// evicts into a victim L3.
    pub fn counting_l3_victims(self, counts_l3_victims: bool) -> Self {
        Self { counts_l3_victims, ..self }
    }

    pub fn file(&self) -> &'a MachineFile {
        self.file
    }

    fn clock_ratio(&self) -> f64 {
        self.clock_hertz / self.file.clock_hertz
    }

    /// Evaluates a roof for a fractional number of cores, by linear interpolation. Threads beyond the
    /// machine's cores add nothing.
    pub fn at_mean_cores(&self, cores: f64, roof: impl Fn(u32) -> Option<f64>) -> Option<f64> {
        let cores = self.usable(cores);
        let (below, above) = (roof(cores.floor() as u32)?, roof(cores.ceil() as u32)?);
        Some(below + (above - below) * cores.fract())
    }

    fn usable(&self, cores: f64) -> f64 {
        cores.clamp(1.0, self.file.topology.cores.into())
    }
}

/// The roofs of arithmetic.
impl Roofline<'_> {
    /// The highest FLOP/s among the file's peaks. Returns `None` beyond their largest core count.
    pub fn measured_peak(&self, precision: Precision, cores: u32) -> Option<f64> {
        Some(highest_peak(&self.file.peaks, precision, cores)? * self.clock_ratio())
    }

    /// The highest FLOP/s of any ISA and mix. Where it was not measured, it is one core's times the
    /// number of cores. A file without peaks gives one core's through its instruction throughputs.
    pub fn peak(&self, precision: Precision, cores: u32) -> Option<f64> {
        self.measured_peak(precision, cores).or_else(|| {
            let peaks = self.file.peaks.iter().filter(|peak| is_single_core(peak, precision));
            let one_core = highest(peaks.map(|peak| peak.flops_per_second))
                .or_else(|| self.peak_from_instructions(precision))?;
            Some(one_core * f64::from(cores) * self.clock_ratio())
        })
    }

    /// One core's FLOP/s at the file's clock: of its FMAs, or else of additions beside multiplications.
    fn peak_from_instructions(&self, precision: Precision) -> Option<f64> {
        let elements_per_cycle = |operation| {
            let rows = self.instructions(operation).filter(|row| row.precision == precision);
            highest(rows.map(|row| row.per_cycle * f64::from(row.lanes)))
        };
        let flops_per_cycle = match elements_per_cycle(Operation::Fma) {
            Some(fmas) => 2.0 * fmas,
            None => elements_per_cycle(Operation::Add)? + elements_per_cycle(Operation::Mul)?,
        };
        Some(flops_per_cycle * self.file.clock_hertz)
    }

    /// The widest vectors for which the file has a single-core peak.
    pub fn widest(&self) -> Option<Width> {
        let peaks = self.peaks_by_width.iter().filter(|peak| peak.cores == 1);
        peaks.filter_map(|peak| self.file.vector_width(&peak.isa)).max_by_key(|&it| it as usize)
    }

    /// One core's highest FLOP/s at one vector width, with the given mix or with any.
    pub fn core_peak(&self, precision: Precision, width: Width, mix: Option<Mix>) -> Option<f64> {
        let rates = self.core_peaks(precision, width, mix).map(|peak| peak.flops_per_second);
        Some(highest(rates)? * self.clock_ratio())
    }

    /// The most arithmetic instructions per second that one core does at one vector width, with the
    /// given mix or with any.
    pub fn arithmetic_throughput(
        &self,
        precision: Precision,
        width: Width,
        mix: Option<Mix>,
    ) -> Option<f64> {
        let lane_rate =
            |peak: &Peak| Some(peak.flops_per_second / peak.mix.known()?.flops_per_lane());
        let lane_rates = self.core_peaks(precision, width, mix).filter_map(lane_rate);
        Some(highest(lane_rates)? / width.lanes(precision) * self.clock_ratio())
    }

    fn core_peaks(
        &self,
        precision: Precision,
        width: Width,
        mix: Option<Mix>,
    ) -> impl Iterator<Item = &Peak> {
        self.peaks_by_width.iter().filter(move |peak| {
            is_single_core(peak, precision)
                && mix.is_none_or(|mix| peak.mix == mix)
                && self.file.vector_width(&peak.isa) == Some(width)
        })
    }

    /// The most instructions per second that one core does of an operation, in any form.
    pub fn throughput(&self, operation: Operation) -> Option<f64> {
        self.highest_throughput(self.instructions(operation))
    }

    /// The same for one precision and vector width.
    pub fn throughput_at(
        &self,
        operation: Operation,
        precision: Precision,
        width: Width,
    ) -> Option<f64> {
        self.highest_throughput(self.instructions(operation).filter(|row| {
            row.precision == precision && self.file.vector_width(&row.isa) == Some(width)
        }))
    }

    fn highest_throughput<'r>(&self, rows: impl Iterator<Item = &'r Instruction>) -> Option<f64> {
        Some(highest(rows.map(|row| row.per_cycle))? * self.clock_hertz)
    }

    /// The lowest latency of any addition, multiplication or FMA, in seconds.
    pub fn arithmetic_latency(&self) -> Option<f64> {
        let basic = [Operation::Add, Operation::Mul, Operation::Fma];
        let rows = basic.into_iter().flat_map(|operation| self.instructions(operation));
        Some(rows.filter_map(|row| row.latency_cycles).reduce(f64::min)? / self.clock_hertz)
    }

    fn instructions(&self, operation: Operation) -> impl Iterator<Item = &Instruction> {
        self.file.instructions.iter().filter(move |row| row.operation == operation)
    }

    /// How many times faster than one core a mean number of cores executes instructions. This one
    /// factor serves for code that mixes precisions, widths, loads and stores. It is that of the peak in
    /// double precision, or else in single precision, or else the number of cores.
    pub fn core_scaling(&self, cores: f64) -> f64 {
        let measured = |precision| {
            let peak = |cores| highest_peak(self.peaks_by_width, precision, cores);
            Some(self.at_mean_cores(cores, peak)? / peak(1)?)
        };
        Precision::BOTH.into_iter().find_map(measured).unwrap_or(self.usable(cores))
    }
}

/// The roofs of bandwidth, in bytes per second.
impl Roofline<'_> {
    /// The most traffic that any kernel had with a level, in both directions together. Returns `None`
    /// beyond the largest core count that was measured.
    pub fn measured_bandwidth(&self, level: Level, cores: u32) -> Option<f64> {
        self.highest_bandwidth(level, cores, |row| {
            Some(match level {
                // There is no write-allocate between registers and L1.
                Level::Cache(1) => row.bytes_per_second,
                // Each line that L2 loads evicts another one into the victim cache.
                Level::Cache(3) if self.counts_l3_victims => {
                    read_rate(row).map_or(row.traffic(), |reads| 2.0 * reads)
                }
                _ => row.traffic(),
            })
        })
    }

    /// The same for the traffic towards the core alone. A loop that only loads cannot reach what
    /// other loops move in both directions at once.
    pub fn measured_read_bandwidth(&self, level: Level, cores: u32) -> Option<f64> {
        self.highest_bandwidth(level, cores, read_rate)
    }

    fn highest_bandwidth(
        &self,
        level: Level,
        cores: u32,
        rate: impl Fn(&Bandwidth) -> Option<f64>,
    ) -> Option<f64> {
        let rows = self.file.bandwidths.iter().filter(|row| row.level == level);
        let measurements =
            rows.filter_map(|row| Some(Measurement { cores: row.cores, rate: rate(row)? }));
        let at_file_clock = at_core_count(measurements, cores)?;
        Some(at_file_clock * if level == Level::Memory { 1.0 } else { self.clock_ratio() })
    }

    /// The bandwidth of a level beyond L1, for a loop whose lines in each direction are known. Where
    /// none was measured, it is the rate of the level's link. A full-duplex link carries the lines of
    /// the less busy direction on top of its rate.
    pub fn bandwidth_for(&self, level: Level, cores: u32, lines: LineTraffic) -> Option<f64> {
        let link = self.file.transfer(level);
        let link_rate = link.and_then(|row| row.rate);
        let duplex_gain = match link.is_some_and(|row| row.has_duplex_rate()) {
            true => lines.total() / lines.loaded.max(lines.written),
            false => 1.0,
        };
        let one_direction = match (self.measured_bandwidth(level, cores), link_rate) {
            // Such a link has the measured bandwidth as its rate.
            (Some(measured), Some(Rate::Saturated)) => measured,
            (Some(measured), _) => return Some(measured),
            (None, _) if level == Level::Memory => {
                let nodes = f64::from(cores) / f64::from(cores.min(self.file.node_cores()));
                self.node_bandwidth(lines)? * nodes
            }
            (None, rate) => rate?.bytes_per_second(self.clock_hertz)? * f64::from(cores),
        };
        Some(one_direction * duplex_gain)
    }

    /// The saturated memory bandwidth of one NUMA node. On a full-duplex link it applies to each
    /// direction.
    pub fn node_bandwidth(&self, lines: LineTraffic) -> Option<f64> {
        let link_rate = self.file.transfer(Level::Memory).and_then(|row| row.rate);
        let given = link_rate.and_then(|rate| rate.bytes_per_second(self.clock_hertz));
        given.or_else(|| self.saturated_bandwidth(lines.written_share()))
    }

    /// The most memory traffic within one NUMA node, among the kernels whose share of write-backs is
    /// nearest to `written_share`.
    pub(crate) fn saturated_bandwidth(&self, written_share: f64) -> Option<f64> {
        let in_node =
            |row: &&Bandwidth| row.level == Level::Memory && row.cores <= self.file.node_cores();
        let rows = self.file.bandwidths.iter().filter(in_node);
        let distance = |row: &Bandwidth| {
            let lines = row.kernel.known()?.lines();
            let traffic = LineTraffic { loaded: lines.loaded, written: lines.written };
            Some((traffic.written_share() - written_share).abs())
        };
        let nearest = rows.clone().filter_map(distance).reduce(f64::min)?;
        highest(rows.filter(|row| distance(row) == Some(nearest)).map(Bandwidth::traffic))
    }
}

/// The rate at which a row's kernel loads lines, if it is known. A kernel with write-allocates loads
/// every line that it reads or writes.
fn read_rate(row: &Bandwidth) -> Option<f64> {
    let loads_every_line = row.traffic_bytes_per_second.is_some() || row.kernel == Kernel::Load;
    loads_every_line.then_some(row.bytes_per_second)
}

fn is_single_core(peak: &Peak, precision: Precision) -> bool {
    peak.cores == 1 && peak.precision == precision
}

fn highest(rates: impl Iterator<Item = f64>) -> Option<f64> {
    rates.reduce(f64::max)
}

fn highest_peak(peaks: &[Peak], precision: Precision, cores: u32) -> Option<f64> {
    let peaks = peaks.iter().filter(|peak| peak.precision == precision);
    at_core_count(peaks.map(|it| Measurement { cores: it.cores, rate: it.flops_per_second }), cores)
}

/// The best rate at a core count. Between two measured counts it is an upper bound: the lower count's
/// rate with perfect scaling, but no more than the higher count's. Beyond the largest there is none.
fn at_core_count(rows: impl Iterator<Item = Measurement> + Clone, cores: u32) -> Option<f64> {
    let best = |count| highest(rows.clone().filter(|row| row.cores == count).map(|row| row.rate));
    let counts = rows.clone().map(|row| row.cores);
    let above = best(counts.clone().filter(|&count| count >= cores).min()?)?;
    let below = counts.filter(|&count| count <= cores).max();
    let scaled = below.and_then(|count| Some(best(count)? * f64::from(cores) / f64::from(count)));
    Some(scaled.map_or(above, |scaled| scaled.min(above)))
}
