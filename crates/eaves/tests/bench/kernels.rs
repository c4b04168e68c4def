//! Tests kernels from files and from the command line, and their assembly listings.

use eaves_testkit::{has_cpu_flag, run};

use crate::{bench, eaves, items, json};

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let dir = tempfile::tempdir().unwrap();
    let plain = "# Smoothing\nt = b[i-1] + b[i+1]\na[i] = 0.5 * t\n";
    let listing = |text: &str| {
        let path = dir.path().join("Smooth.kernel");
        std::fs::write(&path, text).unwrap();
        let result = json(path.to_str().unwrap(), "--asm");
        ["kernel", "per_iteration", "asm"].map(|field| result[field].clone())
    };
    let expected = listing(plain);
    let path = dir.path().join("Smooth.kernel").display().to_string();
    assert_eq!(
        (bench(&path, &format!("--asm -o {path}")).status, std::fs::read_to_string(&path).unwrap()),
        (2, plain.into())
    );
    assert_eq!((&expected[0], &expected[1]["flops"]), (&"smooth".into(), &2.into()));
    for text in [
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        plain.replace(' ', "\t").to_uppercase(),
    ] {
        assert_eq!(listing(&text), expected);
    }
}

#[test]
fn a_users_directory_adds_kernels_and_a_broken_one_is_listed_with_its_position() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("norm.kernel"), "s += a[i] * a[i]").unwrap();
    std::fs::write(dir.path().join("broken.kernel"), "\n\na[i] = )").unwrap();
    let with_path = |args: &[&str]| {
        run(eaves().env("EAVES_KERNEL_PATH", dir.path()).args(args)).succeeded().stdout_json()
    };
    assert_eq!(
        with_path(&["bench", "NORM", "--length", "77", "--passes", "1", "--json"])["points"][0]["kernel"],
        "norm"
    );
    let list = with_path(&["list", "kernels", "--json"]);
    let entry =
        |name: &str| items(&list["kernels"]).iter().find(|entry| entry["name"] == name).unwrap();
    assert_eq!(
        (&entry("norm")["per_iteration"]["flops"], &entry("triad")["per_iteration"]["bytes"]),
        (&2.into(), &32.into())
    );
    assert!(entry("broken")["error"].as_str().unwrap().contains("broken.kernel:3:8"));
}

#[test]
fn a_listing_is_available_for_any_isa() {
    for (options, instruction) in [
        ("--isa sse", "mulpd xmm"),
        ("--isa avx --precision single --nt", "vmovntps"),
        ("--isa AVX2+FMA", "vfmadd231pd ymm"),
        ("--isa avx-512", "vfmadd231pd zmm"),
        ("--isa neon --nt", "stnp q"),
        ("--isa sve", "fmla z"),
    ] {
        let listing = bench("triad", &format!("--asm {options}")).succeeded().stdout;
        assert!(listing.contains(instruction), "{listing}");
    }
}

#[test]
fn the_default_isa_is_the_widest_that_the_kernel_lists() {
    let flags = [
        ("avx512vl", "avx512"),
        ("avx2", "avx2"),
        ("avx", "avx"),
        ("sse4_1", "sse"),
        ("sve", "sve"),
        ("asimd", "neon"),
    ];
    let (_, widest) = flags.into_iter().find(|(flag, _)| has_cpu_flag(flag)).unwrap();
    let point = &json("peakflops", "--size 4kB --passes 1 --asm")["points"][0];
    assert_eq!(point["isa"], widest);
    assert!(items(&point["asm"]).len() > 24);
}

#[test]
fn non_temporal_stores_survive_odd_lengths_and_offsets() {
    for (offset, length) in [(1, 1), (3, 1001), (5, 4099)] {
        let result = json(
            "stream",
            &format!("--nt -w N:1MB:1-a:N:{offset},b:N:2 --length {length} --time 1ms"),
        );
        assert_eq!(result["points"][0]["bytes"], 24 * length);
    }
}

#[test]
fn a_kernel_whose_operands_degenerate_gets_a_warning() {
    let warns = |kernel| {
        bench(kernel, "--size 4kB --passes 1")
            .succeeded()
            .stdout
            .contains("become 0, infinite or NaN")
    };
    assert_eq!([warns("a[i] = a[i] / 3"), warns("divide")], [true, false]);
}

#[test]
fn a_report_shows_its_defines_and_flags_a_single_short_pass() {
    let text = bench("strided", "-D stride=512 --length 2 --passes 1").succeeded().stdout;
    assert!(
        text.contains("-D stride=512")
            && (text.contains("too brief") || text.contains("preempted")),
        "{text}"
    );
}

#[test]
fn long_chains_are_interleaved() {
    let listing = json("t = a[i]; repeat 30 { t = t * t }; b[i] = t", "--asm --isa avx");
    let products =
        items(&listing["asm"]).iter().filter_map(|line| line.as_str()?.strip_prefix("vmulpd "));
    let targets: std::collections::HashSet<_> =
        products.take(8).map(|operands| operands.split(',').next()).collect();
    assert_eq!(targets.len(), 8);
}
