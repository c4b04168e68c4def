//! Tests the selection of loops, the refusals, and the output formats.

use crate::{HASWELL, LOOPS, SHAPES, lines, model, only_loop};

const QUICK: &str = "--incore counts";

#[test]
fn any_line_of_a_nest_chooses_it() {
    for line in [16, 17, 18] {
        let it = only_loop(&format!("{LOOPS} --line {line} -D m=9999 -D n=9999 {HASWELL} {QUICK}"));
        assert_eq!(
            (&it["function"], &it["line"], lines(&it)),
            (&"star".into(), &16.into(), [5.0, 5.0, 3.0])
        );
    }
}

#[test]
fn the_advised_block_restores_the_condition() {
    let sizes = format!("-D n=20000 {HASWELL} {QUICK}");
    let plain = only_loop(&format!("examples/jacobi.f90 -f sweep {sizes}"));
    // Four rows of doubles in 32 KiB, less the lines at their ends.
    let width = plain["layer_conditions"][0]["levels"][0]["block"]["value"].as_i64().unwrap();
    assert!((1010..=1024).contains(&width), "{width}");
    let blocked = |width| {
        lines(&only_loop(&format!(
            "examples/jacobi.f90 -f SWEEP_IN_BLOCKS -D width={width} {sizes}"
        )))[0]
    };
    assert_eq!((lines(&plain)[0], blocked(width), blocked(1030)), (5.0, 3.0, 5.0));
}

#[test]
fn what_is_not_modelled_is_named_with_its_remedy() {
    let all = model(&format!("{LOOPS} -D n=999 {HASWELL} {QUICK}")).succeeded().stdout;
    assert!(
        all.contains("loops.c:12: the loop at line 11 is not modelled: an indirect access")
            && all.contains("eaves report"),
        "{all}"
    );
    let rootless = model(&format!("{LOOPS} -D n=999 --machine thunderx2-cn9980 {QUICK}")).stdout;
    assert!(
        rootless.contains("In-core n/a: the machine file has no instruction row for sqrt"),
        "{rootless}"
    );
    let none = model(&format!("{LOOPS} -f star -D nn=5 {HASWELL}"));
    assert!(
        none.status == 1
            && none.stdout.contains("give -D n=… -D m=…")
            && none.stdout.contains("does not use nn"),
        "{none:?}"
    );
}

#[test]
fn cores_help_only_as_far_as_the_loop_allows() {
    let on = |function: &str, cores| {
        only_loop(&format!("{SHAPES} -f {function} {HASWELL} --incore 80,1 --cores {cores}"))
    };
    for (function, speedup, cause) in
        [("recurrence", 1.0, "depend on each other"), ("two_threads", 2.0, "asks for 2")]
    {
        let it = on(function, 7);
        crate::assert_near(&it["prediction"]["cycles"], 80.0 / speedup, 1e-9);
        assert!(it["notes"].to_string().contains(cause), "{it:#}");
    }
    let cyclic = model(&format!("{SHAPES} -f cyclic {HASWELL} {QUICK} --cores 2"));
    assert!(cyclic.status == 1 && cyclic.stdout.contains("at least 8 iterations"), "{cyclic:?}");
    assert_eq!(on("cyclic", 1)["scaling"].as_array().unwrap().len(), 1);
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    for (words, status, cause) in [
        (format!("{LOOPS} {HASWELL} -f stars"), 2, "did you mean star?"),
        (format!("{LOOPS} {HASWELL} --line 2"), 2, "innermost loops start at lines 6, 11, 17, 28"),
        (format!("{LOOPS} {HASWELL} --cores 29"), 2, "more than the 28"),
        (format!("{LOOPS} {HASWELL} --cores 0"), 2, "--cores"),
        (format!("{LOOPS} {HASWELL} -D n 5"), 2, "-D n=5"),
        (format!("{LOOPS} {HASWELL} -D n=-5"), 2, "-D n=-5 cannot be used"),
        (format!("{LOOPS} {HASWELL} -D n=3.5"), 2, "-D n=3.5 cannot be used"),
        (format!("examples/himeno.c {HASWELL} -D N=3.5"), 2, "-D N=3.5 cannot be used"),
        (format!("{LOOPS} {HASWELL} --incore 3"), 2, "such as 43,42"),
        (format!("{LOOPS} {HASWELL} --sweep n=10..20"), 1, "choose one with --line"),
        (format!("{LOOPS} {HASWELL} -f star -D m=1e7 -D n=1e7 --validate {QUICK}"), 1, "memory"),
        (format!("{LOOPS} --machine haswell"), 2, "did you mean haswell-ep-2695v3?"),
        (format!("missing.c {HASWELL}"), 1, "cannot read missing.c"),
        (format!("rustfmt.toml {HASWELL}"), 1, "found no loop"),
    ] {
        let ran = model(&words);
        assert!(ran.status == status && ran.stderr.contains(cause), "{words}: {ran:?}");
    }
}

#[test]
fn write_backs_show_at_every_size_that_leaves_a_cache() {
    // The sizes go from just beyond L2 to far beyond any memory. Three lines come in, and one goes out.
    let words = format!(
        "tests/programs/model/triad.c {HASWELL} {QUICK} --simulate --sweep N=30001,3000001,1e12 --json"
    );
    for point in model(&words).succeeded().stdout_json()["sweep"]["points"].as_array().unwrap() {
        let link = &point["traffic"][if point["value"] == 30001 { "L2-L3" } else { "L3-MEM" }];
        crate::assert_near(&link["written"], 1.0, 0.02);
        assert_eq!(link["origin"], "simulated");
    }
}

#[test]
fn kerncrafts_files_are_read_as_they_are() {
    let it = only_loop(
        "tests/programs/model/triad.c -D N=1e8 --machine tests/data/kerncraft-machine.yml --incore 1,1",
    );
    // Four lines at the 15 GB/s of a copy and 2 GHz, and 1.5 cycles for each of three loads.
    crate::assert_near(&it["ecm"]["transfers"][2], 4.0 * 64.0 * 2.0 / 15.0 + 4.5, 1e-9);
}

#[test]
fn names_stay_text_in_pictures_and_tables() {
    let directory = tempfile::tempdir().unwrap();
    let (source, picture) = (directory.path().join("<b>&,.c"), directory.path().join("out.svg"));
    std::fs::write(
        &source,
        "\u{feff}double a[N];\r\nfor (int i = 0; i < N; i++)\r\n\ta[i] *= 2;\r\n",
    )
    .unwrap();
    for more in
        ["-D N=1e7", "-D N=1e7 --energy", "--sweep N=10..1e7", "-D N=1e7 --sweep cores=1..8"]
    {
        let words = format!(
            "'{}' --machine sandybridge-ep-2680 {QUICK} {more} --svg {} --csv",
            source.display(),
            picture.display()
        );
        let table = model(&words).succeeded().stdout;
        let last =
            csv::Reader::from_reader(table.as_bytes()).into_records().last().unwrap().unwrap();
        assert_eq!((&last[0], &last[12]), (source.to_str().unwrap(), "2"));
        let svg = std::fs::read_to_string(&picture).unwrap();
        assert!(
            roxmltree::Document::parse(&svg)
                .unwrap()
                .descendants()
                .any(|node| node.text().is_some_and(|text| text.contains("<b>&,.c:2")))
        );
    }
}
