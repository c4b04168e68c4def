//! Fuzz targets for what users type: small files, and the values of command-line options.

use std::hint::black_box;
use std::path::Path;
use std::sync::LazyLock;

use eaves_kernel::{BuildOptions, Kernel, Settings, Target};
use eaves_likwid::commands::bench::{assembly, ptt::Ptt};
use eaves_likwid::sets::{Constants, EventSet};
use eaves_result::{Architecture, Isa, Precision};
use eaves_text::{decode_typed, units};
use eaves_topo::{IdSet, Machine, Root};

use super::accepted;

pub const LIKWID_GROUPS: &[&str] = &[
    "SHORT a\nREQUIRE_NOHT\nEVENTSET\nFIXC0 INSTR_RETIRED_ANY # b\nPMC0:EDGEDETECT X_Y\n\nMETRICS\n\
     Rate [MHz] 1.E-06 * (FIXC0 - PMC0:EDGEDETECT)/time\n# of sockets num_sockets/inverseClock\nLONG\nc",
    "INSTR_RETIRED_ANY:FIXC0,A_B:PMC1:THRESHOLD=0x2",
];

pub const WORDS: &[&str] = &[
    "1.5 MiB",
    "20ms",
    "2.3GHz",
    "0-3,8",
    "0x1f",
    "S0:100kB:2:1:2-0:S1:8,1:M0",
    "interleave:0-1",
    "cpu/event=0xb7,umask=1,inv/k",
    "L2_RQSTS:MISS:c=2:u",
    "cpu3 100 50 25 7000 800 15 10 900",
    "12 (a) b) R 1 2 3",
];

pub fn formula(input: &[u8]) -> Option<()> {
    let text = decode_typed(input);
    let formula = eaves_formula::Formula::parse(&text, |name| {
        Ok::<_, std::convert::Infallible>(name.len() as f64)
    });
    let formula = formula.inspect_err(|error| assert!(text.is_char_boundary(error.offset)));
    let formula = accepted(formula)?;
    black_box((formula.evaluate(|&value| value), formula.weights()));
    Some(())
}

pub fn group(input: &[u8]) -> Option<()> {
    for metric in accepted(eaves_count::Group::parse("G", None, input))?.metrics {
        assert!(metric.value(|name| Some(name.len() as f64)).is_none_or(f64::is_finite));
    }
    Some(())
}

pub fn table(input: &[u8]) -> Option<()> {
    let mut tables = eaves_pmu::Tables::new(&[]).unwrap();
    tables.add("own.toml".into(), decode_typed(input));
    let table = accepted(tables.get("own"))?;
    black_box((table.example(), table.quantities().flat_map(|it| table.caveats(it)).count()));
    Some(())
}

pub fn kernel(input: &[u8]) -> Option<()> {
    let precision = Precision::BOTH[input.len() % 2];
    let settings = Settings { precision, line_bytes: 64, defines: Vec::new() };
    let kernel = accepted(Kernel::parse("k", "k", &decode_typed(input), &settings))?;
    black_box((kernel.work(), kernel.cached_bytes(1000), kernel.reference(3, 2, |_, _| 1.0)));
    let choice = input.iter().map(|&byte| usize::from(byte)).sum::<usize>();
    let isa = Isa::all().nth(choice % Isa::all().count())?;
    let arch = isa.arch().unwrap_or([Architecture::X86_64, Architecture::Aarch64][choice / 16 % 2]);
    let build = BuildOptions {
        target: Target { arch, isa, sve_bytes: 32 },
        variant: kernel.default_variant(),
        non_temporal: choice % 7 == 0,
        iterations: 1003,
        shifts: vec![0; kernel.arrays.len()],
    };
    black_box(accepted(kernel.build(&build)));
    Some(())
}

pub fn ptt(input: &[u8]) -> Option<()> {
    black_box(assembly::text(&accepted(Ptt::parse(Path::new("k.ptt"), &decode_typed(input)))?));
    Some(())
}

pub fn likwid_group(input: &[u8]) -> Option<()> {
    let text = decode_typed(input);
    let set = accepted(EventSet::of_file("G", "G", &text));
    let set = set.or_else(|| accepted(EventSet::of_string(&text)))?;
    let counts = vec![Some(2.0); set.counters.len()];
    black_box(
        set.metrics.iter().flat_map(|it| it.evaluate(&counts, &Constants::default())).sum::<f64>(),
    );
    Some(())
}

pub fn hosts(input: &[u8]) -> Option<()> {
    let hosts = accepted(eaves_mpi::hosts::parse("hosts", &decode_typed(input)))?;
    assert!((1..=eaves_mpi::hosts::MAX_HOSTS).contains(&hosts.len()));
    // The host names become arguments of an MPI launcher.
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    assert!(hosts.iter().all(|it| !it.name.starts_with('-') && it.name.bytes().all(is_plain)));
    Some(())
}

pub fn cpus(input: &[u8]) -> Option<()> {
    static MACHINE: LazyLock<Machine> = LazyLock::new(|| {
        let snapshot = include_bytes!("../../../tests/data/stored/1/snapshot.json");
        Machine::read(&Root::of_snapshot(Path::new(""), snapshot).unwrap()).unwrap()
    });
    let cpus = accepted(MACHINE.select(&decode_typed(input)))?.cpus;
    assert!(!cpus.is_empty() && cpus.iter().all(|&cpu| MACHINE.limits.allowed.contains(cpu)));
    Some(())
}

/// Fuzzes the parsers of option values and of lines of `/proc`.
pub fn words(input: &[u8]) -> Option<()> {
    let text = decode_typed(input);
    let amounts = ["B", "B/s", "FLOP/s", "Hz", "s"].map(|unit| units::parse(&text, unit).ok());
    assert!(amounts.iter().flatten().all(|amount| *amount > 0.0 && amount.is_finite()));
    let ids = accepted(text.parse::<IdSet>());
    assert!(ids.iter().all(|ids| ids.to_string().parse().as_ref() == Ok(ids)));
    let understood = [
        amounts.iter().any(Option::is_some),
        ids.is_some(),
        units::parse_bytes(&text).is_ok(),
        text.parse::<eaves_bench::WorkgroupText>().is_ok(),
        text.parse::<eaves_control::freq::Speed>().is_ok(),
        text.parse::<eaves_pin::MemoryPolicy>().is_ok(),
        text.parse::<eaves_pin::SkipMask>().is_ok(),
        eaves_pmu::split_list(&text).all(|event| eaves_pmu::check_syntax(event).is_ok()),
        !eaves_topo::Ticks::parse(&text).is_empty(),
        eaves_sys::os::Stat::parse(input).and_then(|stat| stat.parent()).is_some(),
    ];
    understood.contains(&true).then_some(())
}
