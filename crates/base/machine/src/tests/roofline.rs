//! Checks the roofs against values that can be worked out on paper.

use eaves_result::Level::{Cache, Memory};
use eaves_result::Precision::{Double, Single};
use eaves_result::Width;

use crate::{LineTraffic, MachineFile, Mix, Operation, Roofline};

/// A copy loads two lines for each one that it writes back.
const COPY: LineTraffic = LineTraffic { loaded: 2.0, written: 1.0 };

/// A machine with the given rows. It has two NUMA nodes of four cores, and runs at 2 GHz.
fn machine(rows: &str) -> MachineFile {
    let cache = |level| format!("{{ level = {level}, size = '1 MiB', line = '64 B', cores = 1 }}");
    let text = format!(
        "name = 'test'\nclock = '2 GHz'\ncaches = [{}]\n{rows}\n\
         topology = {{ sockets = 1, numa_nodes = 2, cores = 8, threads_per_core = 1 }}",
        [1, 2, 3].map(cache).join(", "),
    );
    MachineFile::parse("test", &text).unwrap()
}

const PEAKS: &str = "peaks = [
  { isa = 'scalar', precision = 'double', mix = 'mul+add', cores = 1, rate = '8 GFLOP/s' },
  { isa = 'avx2', precision = 'double', mix = 'fma', cores = 1, rate = '32 GFLOP/s' },
  { isa = 'avx2', precision = 'double', mix = 'fma+add', cores = 1, rate = '48 GFLOP/s' },
  { isa = 'avx2', precision = 'double', mix = 'fma+add', cores = 4, rate = '120 GFLOP/s' },
  { isa = 'avx2', precision = 'single', mix = 'fma', cores = 1, rate = '64 GFLOP/s' },
  { isa = 'avx2', precision = 'single', mix = 'fma', cores = 4, rate = '224 GFLOP/s' },
]";

const BANDWIDTHS: &str = "bandwidths = [
  { level = 'L1', kernel = 'copy', cores = 1, rate = '100 GB/s', traffic = '150 GB/s' },
  { level = 'L3', kernel = 'load', cores = 1, rate = '30 GB/s' },
  { level = 'L3', kernel = 'copy', cores = 1, rate = '32 GB/s', traffic = '48 GB/s' },
  { level = 'L3', kernel = 'update', cores = 1, rate = '50 GB/s' },
  { level = 'MEM', kernel = 'load', cores = 1, rate = '10 GB/s' },
  { level = 'MEM', kernel = 'load', cores = 4, rate = '24 GB/s' },
  { level = 'MEM', kernel = 'copy', cores = 4, rate = '14 GB/s', traffic = '21 GB/s' },
]";

#[test]
fn the_peak_is_measured_or_else_scales_perfectly() {
    let file = machine(PEAKS);
    let roofline = Roofline::new(&file);
    // Three cores would reach 3 × 48, but four reach only 120.
    let peaks = [1, 2, 3, 4, 8].map(|cores| roofline.peak(Double, cores).unwrap());
    assert_eq!(peaks, [48e9, 2.0 * 48e9, 120e9, 120e9, 8.0 * 48e9]);
    assert_eq!(roofline.measured_peak(Double, 8), None);
    assert_eq!(roofline.at_clock(1e9).peak(Double, 4), Some(60e9));
}

#[test]
fn without_peaks_the_instructions_give_the_peak() {
    let file = machine(
        "instructions = [
          { operation = 'fma', isa = 'avx2', precision = 'double', lanes = 4, per_cycle = 2, latency = 4 },
          { operation = 'add', isa = 'sse', precision = 'single', lanes = 4, per_cycle = 1, latency = 3 },
          { operation = 'mul', isa = 'sse', precision = 'single', lanes = 4, per_cycle = 2 },
        ]",
    );
    let roofline = Roofline::new(&file);
    assert_eq!(roofline.peak(Double, 3), Some(2.0 * 4.0 * 2.0 * 2e9 * 3.0));
    assert_eq!(roofline.peak(Single, 1), Some((4.0 + 8.0) * 2e9));
    assert_eq!(roofline.throughput(Operation::Mul), Some(2.0 * 2e9));
    assert_eq!(roofline.throughput_at(Operation::Mul, Single, Width::Bits256), None);
    assert_eq!(roofline.arithmetic_latency(), Some(3.0 / 2e9));
}

#[test]
fn each_width_and_mix_has_its_own_peak() {
    let file = machine(PEAKS);
    let roofline = Roofline::new(&file);
    assert_eq!(roofline.widest(), Some(Width::Bits256));
    assert_eq!(roofline.core_peak(Double, Width::Scalar, None), Some(8e9));
    assert_eq!(roofline.core_peak(Double, Width::Bits256, Some(Mix::Fma)), Some(32e9));
    let throughput = |mix| roofline.arithmetic_throughput(Double, Width::Bits256, mix);
    assert_eq!(throughput(None), Some(48e9 / 1.5 / 4.0));
    assert_eq!(throughput(Some(Mix::Fma)), Some(32e9 / 2.0 / 4.0));
}

#[test]
fn scaling_one_core_gives_the_peak_in_double_precision() {
    let file = machine(PEAKS);
    let roofline = Roofline::new(&file);
    let one_core = roofline.core_peak(Double, Width::Bits256, None).unwrap();
    for cores in 1..=8 {
        let scaled = one_core * roofline.core_scaling(cores.into());
        assert_eq!(Some(scaled), roofline.peak(Double, cores), "{cores}");
    }
    // Halfway between 96 and 120, over 48.
    assert_eq!(roofline.core_scaling(2.5), 108.0 / 48.0);
    assert_eq!([0.5, 16.0].map(|cores| roofline.core_scaling(cores)), [1.0, 8.0]);
}

#[test]
fn scaling_compares_peaks_of_the_same_precision() {
    let mut file = machine(PEAKS);
    file.peaks.retain(|peak| peak.cores == 1 || peak.precision == Single);
    assert_eq!(Roofline::new(&file).core_scaling(4.0), 224.0 / 64.0);
}

#[test]
fn sve_is_as_wide_as_the_file_says_and_else_there_is_no_peak() {
    let widest = |lanes: Option<u32>| {
        let peak = |isa| {
            format!(
                "{{ isa = '{isa}', precision = 'double', mix = 'fma', cores = 1, rate = '40 GFLOP/s' }}"
            )
        };
        let fma = lanes.map_or(String::new(), |lanes| {
            format!("{{ operation = 'fma', isa = 'sve', precision = 'double', lanes = {lanes}, per_cycle = 2 }}")
        });
        let rows = format!("peaks = [{}, {}]\ninstructions = [{fma}]", peak("neon"), peak("sve"));
        Roofline::new(&machine(&rows)).widest()
    };
    assert_eq!(
        [Some(2), Some(4), Some(8), None].map(widest),
        [Some(Width::Bits128), Some(Width::Bits256), Some(Width::Bits512), None]
    );
}

#[test]
fn write_allocates_count_beyond_l1_and_victims_on_request() {
    let file = machine(BANDWIDTHS);
    let roofline = Roofline::new(&file);
    assert_eq!(roofline.measured_bandwidth(Cache(1), 1), Some(100e9));
    assert_eq!(roofline.measured_bandwidth(Cache(3), 1), Some(50e9));
    assert_eq!(roofline.measured_read_bandwidth(Cache(3), 1), Some(32e9));
    let with_victims = roofline.counting_l3_victims(true);
    assert_eq!(with_victims.measured_bandwidth(Cache(3), 1), Some(2.0 * 32e9));
}

#[test]
fn caches_follow_the_clock_and_memory_does_not() {
    let file = machine(BANDWIDTHS);
    let slow = Roofline::new(&file).at_clock(1e9);
    assert_eq!(slow.bandwidth_for(Cache(3), 1, COPY), Some(25e9));
    assert_eq!(slow.bandwidth_for(Memory, 1, COPY), Some(10e9));
}

#[test]
fn memory_scales_between_core_counts_and_then_by_nodes() {
    let file = machine(BANDWIDTHS);
    let roofline = Roofline::new(&file);
    let measured = |cores| roofline.measured_bandwidth(Memory, cores);
    // Halfway between 2 × 10 and the limit of 24.
    assert_eq!(roofline.at_mean_cores(2.5, measured), Some(22e9));
    assert_eq!(measured(8), None);
    assert_eq!(roofline.bandwidth_for(Memory, 8, COPY), Some(2.0 * 21e9));
}

#[test]
fn a_link_gives_the_bandwidth_that_was_not_measured() {
    let file = machine(
        "transfers = [
          { level = 'L2', rate = '32 B/cy', duplex = true },
          { level = 'L3', rate = '16 B/cy' },
          { level = 'MEM', rate = '40 GB/s' },
        ]",
    );
    let bandwidth = |level, cores| Roofline::new(&file).bandwidth_for(level, cores, COPY);
    // The duplex link moves three lines in the time of two.
    assert_eq!(bandwidth(Cache(2), 2), Some(32.0 * 2e9 * 2.0 * 1.5));
    assert_eq!(bandwidth(Cache(3), 2), Some(16.0 * 2e9 * 2.0));
    assert_eq!([2, 8].map(|cores| bandwidth(Memory, cores)), [Some(40e9), Some(80e9)]);
}

#[test]
fn a_saturated_duplex_link_has_the_measured_bandwidth_in_each_direction() {
    let link = "transfers = [{ level = 'MEM', rate = 'saturated', duplex = true }]";
    let file = machine(&format!("{BANDWIDTHS}\n{link}"));
    assert_eq!(Roofline::new(&file).bandwidth_for(Memory, 4, COPY), Some(24e9 * 1.5));
}
