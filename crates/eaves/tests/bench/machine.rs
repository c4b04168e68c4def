//! `eaves machine`: the file, and its cache.

use eaves_testkit::{allowed_cpus, in_repository, run};

use crate::{eaves, items, number};

#[test]
fn a_measured_file_is_cached_and_reads_back_the_same() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("node.toml");
    // One CPU keeps the time short on a large machine.
    let machine = |args: &[&str]| {
        let mut command = std::process::Command::new("taskset");
        command.args([
            "-c",
            &allowed_cpus()[0].to_string(),
            env!("CARGO_BIN_EXE_eaves"),
            "machine",
        ]);
        run(command.env("EAVES_CACHE", dir.path().join("cache")).args(args))
    };
    let missing = machine(&["--show"]);
    assert!(missing.status == 1 && missing.stderr.contains("not been measured"), "{missing:?}");

    let summary = machine(&["-o", file.to_str().unwrap()]).succeeded().stdout;
    assert!(summary.contains("a roofline takes those marked *"), "{summary}");
    let text = std::fs::read_to_string(&file).unwrap();
    assert!(text.starts_with("# ") && text.contains("\nschema = 1\n"));
    let cached = machine(&["--show", "--json"]).succeeded().stdout_json();
    assert_eq!(
        cached,
        machine(&["--show", file.to_str().unwrap(), "--json"]).succeeded().stdout_json()
    );

    let isas =
        run(eaves().args(["list", "kernels", "--json"])).succeeded().stdout_json()["isas"].clone();
    for (isa, precision) in items(&isas).iter().flat_map(|isa| [(isa, "double"), (isa, "single")]) {
        assert!(
            items(&cached["peaks"])
                .iter()
                .any(|peak| peak["isa"] == *isa && peak["precision"] == precision),
            "{isa}"
        );
    }
    let in_memory = |kernel: &str| {
        let row = items(&cached["bandwidths"])
            .iter()
            .find(|row| row["level"] == "MEM" && row["kernel"] == kernel)
            .unwrap();
        row["traffic_bytes_per_second"]
            .as_f64()
            .map(|traffic| (100.0 * traffic / number(&row["bytes_per_second"])).round())
    };
    assert_eq!(
        ["copy", "triad", "copy-nt", "update"].map(in_memory),
        [Some(150.0), Some(125.0), None, None]
    );
}

#[test]
fn a_file_of_the_first_schema_is_shown_and_a_mistake_has_its_line() {
    let example = in_repository("tests/data/machine-schema-1.toml");
    let shown = run(eaves().args(["machine", "--show"]).arg(&example)).succeeded().stdout;
    assert!(
        shown.contains("Example: 1 socket, 8 cores at 2.500 GHz") && shown.contains("* 60.0"),
        "{shown}"
    );

    let edited = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&edited, std::fs::read_to_string(example).unwrap().replace("80 ns", "80"))
        .unwrap();
    let refusal = run(eaves().args(["machine", "--show"]).arg(edited.path()));
    assert!(refusal.status == 1 && refusal.stderr.contains(":27:"), "{refusal:?}");
}
