//! Tests that each study gives its points as JSON, CSV, a table, a terminal plot and an SVG chart.

use eaves_testkit::{allowed_cpus, need_hardware, need_software, try_compile};
use serde_json::Value;

use crate::{assert_close, bench, column, items, number};

/// Runs a study in each output format. Returns its JSON, its text, and the labels in its SVG.
fn study(first: &str, others: &str) -> (Value, String, Vec<String>) {
    let picture = tempfile::NamedTempFile::new().unwrap();
    let in_form = |form: &str| bench(first, &format!("{others} --time 1ms {form}")).succeeded();
    let result = in_form(&format!("--json --svg {}", picture.path().display())).stdout_json();
    assert_eq!(in_form("--csv").stdout.lines().count(), 1 + items(&result["points"]).len());
    let svg = std::fs::read_to_string(picture.path()).unwrap();
    assert!(!svg.contains("NaN") && !svg.contains("inf"));
    let document = roxmltree::Document::parse(&svg).unwrap();
    let texts = document
        .descendants()
        .filter(|node| node.has_tag_name("text"))
        .filter_map(|node| node.text());
    (result, in_form("").stdout, texts.map(Into::into).collect())
}

fn two_cpus() -> Option<String> {
    allowed_cpus().get(..2).map(|cpus| format!("{},{}", cpus[0], cpus[1]))
}

#[test]
fn a_sweep_steps_by_equal_ratios_and_marks_the_caches() {
    let (result, text, picture) = study("load", "--sweep --from 4KiB --to 1MiB --points 5 --plain");
    assert_eq!(column(&result, "bytes"), [4096.0, 16_384.0, 65_536.0, 262_144.0, 1_048_576.0]);
    let knows_caches = !items(&result["capacities"]).is_empty();
    assert_eq!(picture.iter().any(|text| text.starts_with("L1 ")), knows_caches);
    assert!(text.contains('┤') && text.contains('┊') == knows_caches, "{text}");
}

#[test]
fn scaling_divides_or_copies_the_working_set() {
    need_hardware!(two_cpus().is_some(), "two CPUs");
    let (result, text, picture) = study(
        "triad",
        &format!("--scale -C {} --size 16KiB --mode copies,shared --plain", two_cpus().unwrap()),
    );
    assert_eq!(column(&result, "threads"), [1.0, 2.0, 1.0, 2.0]);
    assert_eq!(column(&result, "bytes"), [16_384.0, 16_384.0, 16_384.0, 32_768.0]);
    assert_eq!(
        items(&result["saturation"]).iter().map(|each| &each["mode"]).collect::<Vec<_>>(),
        ["shared", "copies"]
    );
    assert!(text.contains("aturate") && picture.contains(&"shared".into()));
}

#[test]
fn a_kernels_name_stays_text_in_the_svg() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("<b>&.kernel");
    std::fs::write(&path, "read a[i]").unwrap();
    assert!(study(path.to_str().unwrap(), "--size 4kB --plain").2[0].starts_with("<b>&: double"));
}

#[test]
fn latency_has_the_tlb_cost_or_says_why_not() {
    let (result, text, _) = study("latency", "--from 4KiB --to 4MiB --points 3");
    assert_eq!(column(&result, "bytes"), [4096.0, 131_072.0, 4_194_304.0]);
    for point in items(&result["points"]) {
        match point["huge_page_seconds"].as_f64() {
            Some(huge) => {
                assert_close(huge + number(&point["tlb_seconds"]), number(&point["seconds"]))
            }
            None => assert!(
                point["tlb_seconds"].is_null()
                    && result["warnings"].to_string().contains("huge pages")
            ),
        }
    }
    assert!(text.contains("TLB cost"));
}

#[test]
fn latency_under_load_starts_with_idle_readers() {
    need_hardware!(two_cpus().is_some(), "two CPUs");
    let (result, ..) = study("latency", &format!("--loaded --size 4MB -C {}", two_cpus().unwrap()));
    let duties = column(&result, "duty");
    assert_eq!(
        (duties[0], duties[duties.len() - 1], column(&result, "bytes_per_second")[0]),
        (0.0, 1.0, 0.0)
    );
}

#[test]
fn c2c_measures_each_pair_once() {
    need_hardware!(two_cpus().is_some(), "two CPUs");
    let cpus: Vec<String> = allowed_cpus().iter().take(3).map(u32::to_string).collect();
    let (result, text, _) = study("c2c", &format!("-C {}", cpus.join(",")));
    assert_eq!(items(&result["points"]).len(), cpus.len() * (cpus.len() - 1) / 2);
    assert!(text.contains("farthest"));
}

#[test]
fn barriers_cover_both_runtimes_and_both_wait_policies() {
    need_hardware!(two_cpus().is_some(), "two CPUs");
    for compiler in ["gcc", "clang"] {
        need_software!(
            try_compile(compiler, "placement/openmp.c", &["-fopenmp"]).is_ok(),
            "the OpenMP of gcc and clang"
        );
    }
    // The user's own settings must not reach the runtimes.
    let mut command = crate::eaves();
    command
        .args(["bench", "barrier", "--time", "1ms", "--json", "-C", &two_cpus().unwrap()])
        .env("OMP_THREAD_LIMIT", "1");
    let result = eaves_testkit::run(&mut command).succeeded().stdout_json();
    let count = |field: &str, value: &str| {
        items(&result["points"]).iter().filter(|point| point[field] == value).count()
    };
    assert_eq!(
        ["spin", "pthreads", "GCC OpenMP", "LLVM OpenMP"].map(|name| count("implementation", name)),
        [1, 1, 6, 6],
        "{result}"
    );
    assert_eq!([count("waiting", "passive"), count("construct", "reduction")], [7, 4]);
}
