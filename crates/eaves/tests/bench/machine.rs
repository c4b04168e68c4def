//! Tests the machine file that `eaves machine` writes, and its cache.

use std::path::Path;

use eaves_testkit::{Ran, allowed_cpus, in_repository, run};

use crate::{eaves, items, number};

/// Runs a command on one CPU, which keeps the time short on a large machine, with a cache in `dir`.
fn on_one_cpu_in(dir: &Path, command: &str, args: &[&str]) -> Ran {
    let mut taskset = std::process::Command::new("taskset");
    taskset.args(["-c", &allowed_cpus()[0].to_string(), env!("CARGO_BIN_EXE_eaves"), command]);
    run(taskset.env("EAVES_CACHE", dir.join("cache")).current_dir(dir).args(args))
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_first_report_measures_its_roofs_only_and_a_model_measures_the_rest() {
    use eaves_machine::{MachineFile, Operation, Roofline};
    use eaves_result::{Level, Precision, Width};

    let dir = tempfile::tempdir().unwrap();
    let eaves = |command, args: &[&str]| on_one_cpu_in(dir.path(), command, args).succeeded();
    let cached = || {
        eaves("machine", &["--show", "-o", "shown.toml"]);
        MachineFile::load(&dir.path().join("shown.toml")).unwrap()
    };
    let roofs_of_a_report = |file: &MachineFile| {
        let roofline = Roofline::new(file);
        let mut roofs = vec![roofline.arithmetic_latency()];
        roofs.extend([Operation::Load, Operation::Store].map(|it| roofline.throughput(it)));
        for precision in Precision::BOTH {
            for width in [Width::Scalar, roofline.widest().unwrap()] {
                roofs.push(roofline.arithmetic_throughput(precision, width, None));
                let divider = [Operation::Div, Operation::Sqrt];
                roofs.extend(divider.map(|it| roofline.throughput_at(it, precision, width)));
            }
        }
        for level in [Level::Cache(1), Level::Memory] {
            roofs.push(roofline.measured_bandwidth(level, 1));
            roofs.push(roofline.measured_read_bandwidth(level, 1));
        }
        roofs
    };

    const FIRST_TIME: &str = "measuring this machine's ceilings";
    assert!(eaves("report", &["--", "true"]).stderr.contains(FIRST_TIME));
    assert!(!eaves("report", &["--", "true"]).stderr.contains(FIRST_TIME));
    let roofs = cached();
    assert!(!roofs_of_a_report(&roofs).contains(&None), "{:?}", roofs_of_a_report(&roofs));
    assert!(roofs.notes.concat().contains("Only the ceilings"));

    let triad = in_repository("tests/programs/model/triad.c");
    eaves("model", &[triad.to_str().unwrap(), "-D", "N=1000", "--incore", "counts"]);
    let complete = cached();
    assert!(
        !complete.transfers.is_empty() && complete.instructions.len() > roofs.instructions.len()
    );
    assert!(!complete.notes.concat().contains("Only the ceilings"));
}

#[test]
fn a_measured_file_is_cached_reads_back_the_same_and_is_corrected_where_it_is_wrong() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("node.toml");
    let on_one_cpu = |command, args: &[&str]| on_one_cpu_in(dir.path(), command, args);
    let machine = |args: &[&str]| on_one_cpu("machine", args);
    let missing = machine(&["--show"]);
    assert!(missing.status == 1 && missing.stderr.contains("not been measured"), "{missing:?}");

    let summary = machine(&["-o", file.to_str().unwrap()]).succeeded().stdout;
    assert!(summary.contains("a roofline uses those marked *"), "{summary}");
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

    // A thousandth of the memory's bandwidth is less than any host has, however busy it is.
    let slowed = |line: &str| match line.contains("\"MEM\", kernel") {
        true => line.replace("MB/s", "kB/s").replace("GB/s", "MB/s") + "\n",
        false => line.to_owned() + "\n",
    };
    let slow = text.lines().map(slowed).collect::<String>() + "# An edit.\n";
    let in_cache = Path::new(summary.lines().find_map(|it| it.strip_prefix("file: ")).unwrap());
    [&file, in_cache].iter().for_each(|path| std::fs::write(path, &slow).unwrap());
    let triad = in_repository("tests/programs/model/triad.c");
    let model = [triad.to_str().unwrap(), "-D", "N=1000", "--incore", "counts"];
    on_one_cpu("model", &[&model[..], &["--machine", file.to_str().unwrap()]].concat()).succeeded();
    on_one_cpu("model", &model).succeeded();
    let corrected = machine(&["--show", "--json"]).succeeded().stdout_json();
    let last_rate = |file: &serde_json::Value| {
        number(&items(&file["bandwidths"]).last().unwrap()["bytes_per_second"])
    };
    assert!(last_rate(&corrected) > last_rate(&cached) / 30.0);
    for untouched in [file, in_cache.with_extension("toml.before-update")] {
        assert_eq!(std::fs::read_to_string(untouched).unwrap(), slow);
    }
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
