//! Checks the models against results that can be worked out on paper.

use eaves_ecm::{Ecm, LinkTraffic, Processor, TrafficOrigin};
use eaves_machine::{MachineFile, Pipeline};
use eaves_source::{Nest, Options, Source};
use proptest::prelude::*;

use crate::energy::Energy;
use crate::incore::{InCore, estimate};
use crate::roofline::roofs;
use crate::scaling::{ScalingPoint, TeamTraffic};
use crate::team::{Team, WorkSharing};
use crate::traffic::{AccessPattern, simulate};
use crate::work::Work;

fn nest(text: &str) -> Nest {
    nest_with(text, &[])
}

fn nest_with(text: &str, flags: &[String]) -> Nest {
    let source = Source::parse(
        "x.c".as_ref(),
        text,
        &Options { defines: &[], include_directories: &[], flags, predefined: &String::new },
    )
    .unwrap();
    source.functions().flat_map(|it| source.nests(it, &source.given)).next().unwrap().nest.unwrap()
}

fn bundled(name: &str) -> Processor {
    Processor::new(MachineFile::load(name.as_ref()).unwrap()).unwrap()
}

fn haswell() -> Processor {
    bundled("haswell-ep-2695v3")
}

fn traffic(text: &str, processor: &Processor, cores: u32) -> Vec<LinkTraffic> {
    let nest = nest(text);
    AccessPattern::of(&nest, 64).traffic(processor, cores, Work::of(&nest, 64).unit)
}

fn totals(lines: &[LinkTraffic]) -> Vec<f64> {
    lines.iter().map(|it| (it.total() * 100.0).round() / 100.0).collect()
}

const SQUARES: &str = "double a[20000][20000], b[20000][20000], x[20000], s;";
const BOTH: &str = "for (int i = 2; i < 19998; i++) for (int j = 2; j < 19998; j++)";
const STAR: &str = "b[i][j] = a[i-1][j] + a[i][j-1] + a[i][j+1] + a[i+1][j];";

#[test]
fn traffic_is_what_counting_streams_gives() {
    // A row has 160 kB, so L2 holds one and L3 a hundred. A column has 1.28 MB of lines.
    for (statement, expected) in [
        (STAR, [5.0, 5.0, 3.0]),
        ("s += a[i][j];", [1.0; 3]),
        ("a[i][j] *= s;", [2.0; 3]),
        ("b[i][j] = x[i] * a[i][j];", [3.0; 3]),
        ("b[i][j] = x[j] * a[i][j];", [4.0, 4.0, 3.0]),
        // Each store has a line of its own, which is loaded and written back.
        ("b[j][i] = a[i][j];", [17.0, 17.0, 3.0]),
    ] {
        assert_eq!(
            totals(&traffic(&format!("{SQUARES} {BOTH} {statement}"), &haswell(), 1)),
            expected,
            "{statement}"
        );
    }
    // Each record spans two lines, and only one of them is touched.
    let records = "struct { double x, v, rest[14]; } p[9000000]; for (int i = 0; i < 9000000; i++) p[i].x += p[i].v;";
    assert_eq!(totals(&traffic(records, &haswell(), 1)), [16.0; 3]);
    assert_eq!(
        totals(&traffic(
            &format!("{SQUARES} for (int j = 0; j < 20000; j++) s += x[j];"),
            &haswell(),
            1
        )),
        [1.0, 0.0, 0.0]
    );
}

#[test]
fn blocking_shows_its_gain_and_a_narrow_block_its_cost() {
    let blocked = |width| {
        let loops = format!(
            "for (int jj = 8; jj < 19992; jj += {width}) for (int i = 1; i < 19999; i++) for (int j = jj; j < MIN(jj + {width}, 19992); j++)"
        );
        totals(&traffic(&format!("{SQUARES} {loops} {STAR}"), &haswell(), 1))[0]
    };
    // A row of 16 takes two lines of b in and out, two of a, and one more on each side.
    assert_eq!([2000, 800, 16].map(blocked), [5.0, 3.0, 4.0]);
}

#[test]
fn a_victim_cache_takes_every_line_and_overlap_follows_the_machine() {
    let triad = "double a[1<<27], b[1<<27], c[1<<27], d[1<<27]; for (int i = 0; i < 1<<27; i++) a[i] = b[i] + c[i] * d[i];";
    let cycles = |name| {
        let (processor, in_core) = (bundled(name), InCore::given(2.0, 3.0, 4));
        let lines = traffic(triad, &processor, 1);
        assert_eq!(totals(&lines), [5.0, 8.0, 5.0]);
        Ecm::new(&processor, in_core.time(), &lines, processor.file.clock_hertz).unwrap().by_level
    };
    // L1-L2 moves 5 lines at 64 B/cy, and L2-L3 moves 4 each way at 16 B/cy. The times add up.
    assert_eq!(cycles("skylake-sp-6148")[..3], [3.0, 8.0, 24.0]);
    // L1-L2 loads 4 lines at 32 B/cy while it stores, and L2-L3 moves 8 at 24 B/cy. They overlap.
    let zen = cycles("zen2-epyc-7452");
    assert_eq!(zen[..3], [3.0, 8.0, 8.0 * (64.0 / 24.0)]);
    assert!((zen[3] - (5.0 * 64.0 * 2.35 / 34.65 + 4.0 * 0.585 + 2.57)).abs() < 1e-9);
}

#[test]
fn a_full_duplex_memory_link_hides_the_write_backs_in_every_model() {
    let copy = nest("double a[1<<27], b[1<<27]; for (int i = 0; i < 1<<27; i++) a[i] = b[i];");
    for (rate, duplex, lines) in [
        ("saturated", false, 3.0),
        ("saturated", true, 2.0),
        ("32 GB/s", false, 3.0),
        ("32 GB/s", true, 2.0),
    ] {
        // At 2 GHz and 32 GB/s, a line takes 4 cycles.
        let measured = r#"{ level = "MEM", kernel = "load", cores = 8, rate = "32 GB/s" }"#;
        let text = format!(
            r#"name = "x"
            clock = "2 GHz"
            topology = {{ sockets = 1, numa_nodes = 1, cores = 8, threads_per_core = 1 }}
            caches = [{{ level = 1, size = "32 KiB", line = "64 B", ways = 8, cores = 1 }}]
            bandwidths = [{}]
            transfers = [{{ level = "MEM", rate = "{rate}", duplex = {duplex}, store = 5 }}]"#,
            if rate == "saturated" { measured } else { "" }
        );
        let processor = Processor::new(MachineFile::parse("", &text).unwrap()).unwrap();
        let traffic = AccessPattern::of(&copy, 64).traffic(&processor, 8, 8);
        let (in_core, team) = (InCore::given(1.0, 1.0, 4), WorkSharing::of(&copy).team(8));
        let ecm = Ecm::new(&processor, in_core.time(), &traffic, 2e9).unwrap();
        let point = ScalingPoint::new(&processor, &in_core, &traffic, team, 2e9).unwrap();
        let roof = &roofs(&processor, &Work::of(&copy, 64), &traffic, 8, 2e9)[0];
        let roof_cycles = (8.0 * 2e9 / roof.iterations_per_second).round();
        assert_eq!(
            [ecm.transfers[0], point.cycles, roof_cycles],
            [4.0 * lines + 5.0, 4.0 * lines, 4.0 * lines],
            "{rate}, {duplex}"
        );
    }
}

#[test]
fn a_recurrence_costs_its_latencies() {
    let in_core = |body: &str| {
        let nest =
            nest(&format!("double a[999], s, c, t, y; for (int i = 1; i < 999; i++) {{ {body} }}"));
        estimate(&nest, &Work::of(&nest, 64), &haswell()).unwrap().overlap
    };
    // On Haswell an add takes 3 cycles, and an FMA 5.
    assert_eq!(in_core("s += a[i] * c;"), 8.0 * 3.0);
    assert_eq!(in_core("a[i] += c * a[i-1];"), 8.0 * 5.0);
    assert_eq!(in_core("y = a[i] - c; t = s + y; c = (t - s) - y; s = t;"), 8.0 * 4.0 * 3.0);
}

#[test]
fn counts_reorder_the_arithmetic_only_where_a_compiler_may() {
    for (pragma, statement, flags, cycles) in [
        // On Haswell one add of 4 lanes starts in each cycle, and so does one store.
        ("", "s += a[i];", "-O3", 8.0 * 3.0),
        ("", "s += a[i];", "-ffast-math", 2.0),
        ("#pragma omp simd reduction(+: s)", "s += a[i];", "-O3", 2.0),
        ("", "a[i] /= s;", "-ffast-math", 2.0),
    ] {
        let text =
            format!("double a[999], s;\n{pragma}\nfor (int i = 0; i < 999; i++) {statement}");
        let nest = nest_with(&text, &[flags.into()]);
        let in_core = estimate(&nest, &Work::of(&nest, 64), &haswell()).unwrap();
        assert_eq!(in_core.overlap, cycles, "{text} {flags}");
    }
}

#[test]
fn counts_know_integer_chains() {
    // A product takes 3 cycles, and a shift, a sum or an xor 1.
    for (statement, cycles) in [
        ("h = h * 1000003 ^ w[i];", 3.0 + 1.0),
        ("h = h * 31 + w[i];", 1.0 + 1.0 + 1.0),
        ("h ^= h << 13; h ^= h >> 7; w[i] = h;", 4.0),
        ("c = c * 77 + w[i];", 3.0 + 1.0),
        ("h ^= w[i];", 0.0),
        ("c += w[i];", 0.0),
    ] {
        let nest = nest(&format!(
            "unsigned long w[999], h; unsigned char c; for (int i = 0; i < 999; i++) {{ {statement} }}"
        ));
        let in_core = estimate(&nest, &Work::of(&nest, 64), &haswell()).unwrap();
        assert_eq!(in_core.dependency, Some(8.0 * cycles), "{statement}");
    }
}

#[test]
fn counts_follow_what_a_compiler_makes_of_the_arithmetic() {
    let in_core = |body: &str| {
        let nest = nest(&format!(
            "double a[999], b[999], c[10], s; for (int i = 0; i < 980; i++) {{ {body} }}"
        ));
        let work = Work::of(&nest, 64);
        (
            (estimate(&nest, &work, &haswell()).unwrap().overlap * 10.0).round() / 10.0,
            work.all_flops(),
        )
    };
    // Haswell stores one vector in a cycle, and divides one in 1 / 0.036.
    assert_eq!(in_core("b[i] = a[i] / 2.0;"), (2.0, 1.0));
    assert_eq!(in_core("b[i] = a[i] / 3.0;"), (55.6, 1.0));
    // A running sum that is stored waits for each add.
    assert_eq!(in_core("s += a[i]; b[i] = s;"), (24.0, 1.0));
    // Every ten iterations have a scalar square root and a division, of 14 cycles each.
    let filter = "s = 0; for (int k = 0; k < 10; k++) s += c[k] * a[i + k]; b[i] = 1 / sqrt(s);";
    assert_eq!(in_core(filter), (22.5, 2.2));
}

#[test]
fn a_strided_column_maps_to_only_some_cache_sets() {
    let in_l1 = |length: u32| {
        let text = format!(
            "double a[400][{length}], s; for (int j = 0; j < {length}; j++) for (int i = 0; i < 400; i++) s += a[i][j];"
        );
        let simulated = simulate(&nest(&text), &haswell(), 1, 8, 1).unwrap()[0].total();
        let analytic = traffic(&text, &haswell(), 1)[0].total();
        assert!((analytic - simulated).abs() < 0.05, "{analytic} against {simulated}");
        analytic.round()
    };
    // L1 has 512 lines. Rows of 50 lines reach half of them, and rows of 51 all.
    assert_eq!([400, 408].map(in_l1), [8.0, 1.0]);
}

fn shared(directive: &str, loops: &str) -> Nest {
    nest(&format!(
        "double a[4000][900], b[4000][900];\n#pragma omp parallel for {directive}\n{loops}"
    ))
}

#[test]
fn a_team_is_as_fast_as_its_busiest_thread() {
    let rows = |count| {
        format!("for (int i = 0; i < {count}; i++) for (int j = 0; j < 900; j++) a[i][j] = 0;")
    };
    let triangle = "for (int i = 0; i < 896; i++) for (int j = 0; j < i; j++) a[i][j] = 0;";
    for (directive, loops, working, speedup) in [
        ("", rows(4000), 4, 4.0),
        ("", rows(3), 3, 3.0),
        ("", rows(5), 4, 2.5),
        ("collapse(2)", rows(5), 4, 4.0),
        ("num_threads(2)", rows(4000), 2, 2.0),
        ("schedule(static, 3000)", rows(4000), 2, 4.0 / 3.0),
        // The last quarter of a triangle has 1 - (3/4)² of it.
        ("", triangle.into(), 4, 16.0 / 7.0),
        ("schedule(dynamic)", triangle.into(), 4, 4.0),
    ] {
        let team = WorkSharing::of(&shared(directive, &loops)).team(4);
        assert!(
            team.working == working && (team.speedup - speedup).abs() < 0.02,
            "{directive} {loops}: {team:?}"
        );
    }
    let column = "for (int j = 0; j < 900; j++) a[0][j] = 0;";
    let least = |directive| WorkSharing::of(&shared(directive, column)).false_sharing(64);
    assert_eq!(
        ["", "schedule(static, 7)", "schedule(static, 8)"].map(least),
        [None, Some(8), None]
    );
}

#[test]
fn each_chunk_loads_its_own_halo() {
    let loops = "for (int i = 1; i < 3997; i++) for (int j = 0; j < 896; j++) b[i][j] = a[i-1][j] + a[i][j] + a[i+1][j];";
    let mut without_l3 = haswell();
    without_l3.caches.truncate(2);
    for (chunk, expected) in [(1.0, 5.0), (4.0, 3.5), (999.0, 3.0)] {
        // A chunk of c rows reads c + 2 rows of a into its own L2.
        let nest = shared(&format!("schedule(static, {chunk})"), loops);
        let analytic = AccessPattern::of(&nest, 64).traffic(&haswell(), 4, 8)[1].total();
        let simulated = simulate(&nest, &without_l3, 4, 8, 4).unwrap()[1].total();
        assert!(
            [analytic, simulated].iter().all(|it| (it - expected).abs() < 0.06),
            "{chunk}: {analytic}, {simulated}"
        );
    }
}

#[test]
fn a_write_back_takes_time_from_the_loads() {
    let mut zen = bundled("zen2-epyc-7452");
    zen.file.transfers[0].store_cycles = 1.5;
    let in_core = InCore { reading: Some(9.0), ..InCore::given(2.0, 10.0, 4) };
    let lines = |written| LinkTraffic {
        loaded: written,
        written,
        victims: 0.0,
        origin: TrafficOrigin::Analytic,
    };
    let ecm = Ecm::new(&zen, in_core.time(), &[lines(2.0), lines(0.0), lines(0.0)], 2e9).unwrap();
    assert_eq!(ecm.by_level, [10.0, 12.0, 12.0, 12.0]);
}

#[test]
fn least_energy_is_where_calculus_puts_it() {
    let mut processor = bundled("sandybridge-ep-2680");
    let power = processor.file.power.as_mut().unwrap();
    (power.base, power.core) = ([24.0, 0.0, 0.0], [1.0, 0.0, 1.0]);
    let in_core = InCore::given(10.0, 1.0, 4);
    let energy = |loaded| {
        let lines =
            vec![
                LinkTraffic { loaded, written: 0.0, victims: 0.0, origin: TrafficOrigin::Analytic };
                3
            ];
        Energy::new(
            &processor,
            &in_core,
            &(1..=8)
                .map(|cores| TeamTraffic {
                    team: Team { cores, working: cores, speedup: cores.into() },
                    lines: lines.clone(),
                })
                .collect::<Vec<_>>(),
            1e9,
        )
        .unwrap()
    };
    // Without traffic, E ∝ (24 + n + n f²) / (n f), which for 8 cores is least at f = 2.
    let best = energy(0.0).least_energy;
    assert_eq!((best.cores, best.clock_hertz, best.watts, best.joules), (8, 2e9, 64.0, 40.0));
    // With heavy traffic, cores beyond the saturation point only cost energy.
    let streaming = energy(8.0);
    assert!(streaming.least_energy.cores < 8 && streaming.least_energy.clock_hertz < 2e9);
    assert!((streaming.fastest.seconds - 8.0 * 64.0 / 39.7).abs() < 1e-9);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, ..eaves_testkit::seeded() })]

    /// The two methods share no code. Near the limit of a layer condition, the simulated traffic lies
    /// between the analytic figures for either side.
    #[test]
    fn analysis_and_simulation_agree_on_random_stencils(
        length in 40..900i64, fields in 1..4i64, step in 1..3i64, points in proptest::collection::vec((-2..3i64, -2..3i64), 1..5),
    ) {
        let terms: Vec<String> = points.iter().map(|(row, column)| format!("a[i+({row})][j+({column})][0]")).collect();
        let text = format!(
            "double a[400][{length}][{fields}], b[400][{length}]; for (int i = 2; i < 398; i++) for (int j = 2; j < {length}-2; j += {step}) b[i][j] = {};",
            terms.join(" + ")
        );
        let with_l1 = |bytes| {
            let mut processor = haswell();
            processor.caches.truncate(1);
            (processor.caches[0].bytes, processor.caches[0].ways) = (bytes, Some(64));
            processor
        };
        let simulated = simulate(&nest(&text), &with_l1(16384), 1, 8 / step as u32, 8).unwrap()[0];
        let [least, most] = [19000, 13000].map(|bytes| traffic(&text, &with_l1(bytes), 1)[0].total());
        prop_assert_eq!(simulated.origin, TrafficOrigin::Simulated);
        prop_assert!((0.94 * least..=1.06 * most).contains(&simulated.total()), "{least} to {most}, not {simulated:?}: {text}");
    }
}

#[test]
fn a_triangle_has_the_mean_traffic_of_its_rows() {
    // L1 holds the rows of `x` up to 2,048 elements, and those have a quarter of the iterations.
    let text = "double a[4096][4096], x[4096], s; for (int i = 0; i < 4096; i++) for (int j = 0; j <= i; j++) s += a[i][j] * x[j];";
    let lines = traffic(text, &haswell(), 1)[0].total();
    assert!((lines - 1.75).abs() < 0.05, "{lines}");
}

#[test]
fn a_column_pays_for_each_page_that_no_tlb_holds() {
    let mut processor = haswell();
    let pipeline = Pipeline {
        tlb_refills: 0.5,
        tlb_entries: 2048.0,
        strided_walks: 0.1,
        ..Pipeline::default()
    };
    processor.file.pipeline = Some(pipeline);
    let cycles = |rows: u32| {
        let text = format!(
            "double a[{rows}][4096], s; for (int j = 0; j < 4096; j++) for (int i = 0; i < {rows}; i++) s += a[i][j];"
        );
        crate::translation::cycles(&nest(&text), &processor, 1, 8).unwrap().round()
    };
    assert_eq!([50, 1000, 3000].map(cycles), [0.0, 16.0, 80.0]);
}

#[test]
fn hits_add_their_exposed_share_to_the_time_of_memory() {
    let mut processor = bundled("zen2-epyc-7452");
    let lines = traffic(&format!("{SQUARES} {BOTH} a[i][j] *= s;"), &processor, 1);
    let memory = |processor: &Processor, loads| {
        Ecm::new(processor, InCore::given(1.0, loads, 4).time(), &lines, 2e9).unwrap().transfers[2]
    };
    let plain = memory(&processor, 6.0);
    let link = processor.file.transfers.last_mut().unwrap();
    (link.exposed, link.overlaps) = (0.5, true);
    assert_eq!([6.0, 1e6].map(|loads| memory(&processor, loads)), [plain + 3.0, 2.0 * plain]);
}
