//! A machine with round numbers, and a profile of one loop that takes one second on it.

use eaves_machine::MachineFile;
use eaves_profile::{
    Arithmetic, Code, CodeKind, Counts, Function, Module, Profile, Sample, SampledTime, Sampling,
    Usage,
};
use eaves_result::{Ending, Precision, SimulatedCache, Simulation, Width};

use crate::{Document, Row, analyse};

pub const LINE_BYTES: f64 = 64.0;
pub const CLOCK: f64 = 2e9;
/// One core's bandwidths in B/s.
pub const L1_BANDWIDTH: f64 = 128e9;
pub const L2_BANDWIDTH: f64 = 64e9;
pub const L3_BANDWIDTH: f64 = 32e9;
pub const MEMORY_BANDWIDTH: f64 = 16e9;
pub const MEMORY_READ_BANDWIDTH: f64 = 12.8e9;
/// One core's instructions per second, at either width.
pub const ARITHMETIC_RATE: f64 = 2.0 * CLOCK;
pub const DIVISION_RATE: f64 = CLOCK / 4.0;
pub const LOAD_RATE: f64 = 2.0 * CLOCK;
pub const STORE_RATE: f64 = CLOCK;
/// The steps of a dependency chain per second.
pub const CHAIN_RATE: f64 = CLOCK / 4.0;

const MACHINE: &str = "
name = 'round'
clock = '2 GHz'
topology = { sockets = 1, numa_nodes = 1, cores = 4, threads_per_core = 1 }
caches = [
    { level = 1, size = '64 KiB', line = '64 B', cores = 1 },
    { level = 2, size = '1 MiB', line = '64 B', cores = 1 },
    { level = 3, size = '16 MiB', line = '64 B', cores = 1 },
]
peaks = [
    { isa = 'scalar', precision = 'double', mix = 'fma', cores = 1, rate = '8 GFLOP/s' },
    { isa = 'avx2', precision = 'double', mix = 'fma', cores = 1, rate = '32 GFLOP/s' },
    { isa = 'avx2', precision = 'double', mix = 'fma', cores = 4, rate = '128 GFLOP/s' },
]
instructions = [
    { operation = 'add', isa = 'scalar', precision = 'double', lanes = 1, per_cycle = 2, latency = 4 },
    { operation = 'div', isa = 'scalar', precision = 'double', lanes = 1, per_cycle = 0.25 },
    { operation = 'div', isa = 'avx2', precision = 'double', lanes = 4, per_cycle = 0.25 },
    { operation = 'load', isa = 'avx2', precision = 'double', lanes = 4, per_cycle = 2 },
    { operation = 'store', isa = 'avx2', precision = 'double', lanes = 4, per_cycle = 1 },
    { operation = 'integer-load', isa = 'scalar', precision = 'double', lanes = 1, per_cycle = 2 },
    { operation = 'integer-store', isa = 'scalar', precision = 'double', lanes = 1, per_cycle = 1 },
]
bandwidths = [
    { level = 'L1', kernel = 'load', cores = 1, rate = '128 GB/s' },
    { level = 'L2', kernel = 'load', cores = 1, rate = '64 GB/s' },
    { level = 'L3', kernel = 'load', cores = 1, rate = '32 GB/s' },
    { level = 'MEM', kernel = 'load', cores = 1, rate = '12.8 GB/s' },
    { level = 'MEM', kernel = 'update', cores = 1, rate = '16 GB/s' },
    { level = 'MEM', kernel = 'load', cores = 4, rate = '19.2 GB/s' },
    { level = 'MEM', kernel = 'update', cores = 4, rate = '24 GB/s' },
]
";

pub fn machine() -> MachineFile {
    MachineFile::parse("round", MACHINE).unwrap()
}

/// A profile that a test changes. Its loop retires two instructions per cycle, and starts with no
/// arithmetic and no traffic, so each test sees only the resources that it adds.
pub struct Case {
    pub profile: Profile,
    pub machine: MachineFile,
}

impl Case {
    pub fn new() -> Self {
        let cache = |level| SimulatedCache {
            level,
            bytes: 4096 << (4 * level),
            ways: 8,
            cores: 1,
            write_allocate: true,
            victim: false,
        };
        let caches = (1..=3).map(cache).collect();
        let kernel = Function {
            symbol: Some("kernel".into()),
            was_instrumented: true,
            ..Function::default()
        };
        let profile = Profile {
            command: Vec::new(),
            exit: Ending { code: Some(0), signal: None },
            usage: Usage { user_seconds: 1.0, ..Usage::default() },
            warnings: Vec::new(),
            omissions: Default::default(),
            was_interrupted: false,
            same_work: true,
            skips_waiting: true,
            runs: 2,
            windows: None,
            ranks_on_host: 1.0,
            simulation: Some(Simulation {
                machine: "round".into(),
                line_bytes: 64,
                caches,
                sampled: false,
            }),
            missing_counts: None,
            sampling: Ok(Sampling { busy_seconds: 1.0, ..Sampling::default() }),
            modules: vec![Module { path: "/bin/app".into() }],
            functions: vec![kernel],
            code: Vec::new(),
            data: Default::default(),
            snippets: Default::default(),
            sources: Default::default(),
            regions: Vec::new(),
            cpus: Vec::new(),
        };
        let mut case = Self { profile, machine: machine() };
        case.add_loop();
        case.counts().instructions = 2.0 * CLOCK;
        case.set_threads(&[1.0]);
        case
    }

    /// Adds an empty loop to the same function.
    pub fn add_loop(&mut self) -> &mut Counts {
        let code = Code::new(CodeKind::Loop { depth: 0, iterations: 1e6 });
        self.profile.code.push(Code { function: Some(0), ..code });
        &mut self.profile.code.last_mut().unwrap().counts
    }

    pub fn counts(&mut self) -> &mut Counts {
        &mut self.profile.code[0].counts
    }

    pub fn sampling(&mut self) -> &mut Sampling {
        self.profile.sampling.as_mut().unwrap()
    }

    /// Gives each thread its CPU time in the loop. The busiest one sets the elapsed time.
    pub fn set_threads(&mut self, seconds: &[f64]) {
        let sample = |(thread, &cpu_seconds)| {
            let time = SampledTime { samples: 1000, cpu_seconds, wall_seconds: 0.0 };
            Sample { code: 0, thread, time }
        };
        self.sampling().samples = (0..).zip(seconds).map(sample).collect();
    }

    /// Gives a cache traffic with the level beyond it, half of it in each direction. L1 is cache 0.
    pub fn set_traffic(&mut self, cache: usize, bytes: f64) {
        let traffic = &mut self.counts().caches[cache];
        traffic.loaded_lines = bytes / 2.0 / LINE_BYTES;
        traffic.evicted_lines = traffic.loaded_lines;
    }

    pub fn set_memory_traffic(&mut self, share: f64) {
        self.set_traffic(2, share * MEMORY_BANDWIDTH);
    }

    /// Gives the loop this many double-precision additions.
    pub fn set_additions(&mut self, width: Width, instructions: f64) -> &mut Arithmetic {
        let arithmetic = &mut self.counts().mix[(Precision::Double, width)];
        *arithmetic = additions(width, instructions);
        arithmetic
    }

    pub fn report(&self) -> Document {
        analyse(&self.profile, Some(&self.machine))
    }

    pub fn row(&self) -> Row {
        self.report().loops.swap_remove(0)
    }
}

pub fn additions(width: Width, instructions: f64) -> Arithmetic {
    let flops = instructions * width.lanes(Precision::Double);
    Arithmetic { instructions, flops, ..Arithmetic::default() }
}

#[track_caller]
pub fn assert_close(found: Option<f64>, expected: f64) {
    assert!(
        found.is_some_and(|it| (it / expected - 1.0).abs() < 1e-9),
        "{found:?} is not {expected}"
    );
}
