//! Reproduces the figures of Hager's analysis of the Himeno benchmark, and of the textbook triad.

use crate::{HASWELL, assert_near, lines, model, only_loop};

const HIMENO: &str = "examples/himeno.c --function relax";

#[test]
fn himeno_moves_23_17_and_15_lines_in_both_layouts() {
    for layout in ["", "-D SHORT_INDEX_LAST"] {
        let on = |cores| {
            only_loop(&format!(
                "{HIMENO} {HASWELL} -D N=505 {layout} --incore 43,42 --cores {cores}"
            ))
        };
        let one = on(1);
        assert_eq!(
            (lines(&one), &one["unit_iterations"], &one["flops_per_iteration"]),
            ([23.0, 17.0, 15.0], &16.into(), &34.into())
        );
        assert_eq!([lines(&on(2)), lines(&on(7))], [[23.0, 17.0, 17.0]; 2]);
        let outer = &one["layer_conditions"][1]["levels"][2];
        assert_near(
            &(outer["needed_bytes"].as_f64().unwrap() / outer["capacity_bytes"].as_f64().unwrap())
                .into(),
            0.89,
            0.005,
        );
        // 16 layers of N² floats fill 17.5 MiB at N = 535.5, and the boundary rows are not touched.
        assert_near(&outer["holds_up_to"][0]["value"], 535.5, 1.0);
    }
}

#[test]
fn himeno_takes_the_published_cycles() {
    for (options, cycles, tolerance, cores) in [
        ("--incore 43,42", 189.0, 0.5, 3),
        ("--incore 54.5,46 -D SHORT_INDEX_LAST", 193.0, 0.5, 3),
        ("--incore 377,370", 516.7, 0.1, 6),
    ] {
        let it = only_loop(&format!("{HIMENO} {HASWELL} -D N=505 {options}"));
        assert_near(&it["ecm"]["cycles"], cycles, tolerance);
        assert_eq!(it["saturation_cores"], cores);
        assert_near(&it["scaling"][2]["memory_cycles"], 89.0, 0.05);
    }
    let text = model(&format!("{HIMENO} {HASWELL} -D N=505 --incore 43,42")).succeeded().stdout;
    assert!(text.contains("{43 ‖ 42 | 34.2 | 34 | 78.5} cy"), "{text}");
}

#[test]
fn the_simulator_sees_himeno_collapse_at_512() {
    let scan =
        model(&format!("{HIMENO} {HASWELL} --incore 43,42 --simulate --sweep N=505,512 --json"))
            .succeeded()
            .stdout_json();
    let [usual, collapsed] = [0, 1].map(|point| lines(&scan["sweep"]["points"][point]));
    // Sets fill unevenly, so L1 keeps a part of the rows that do not all fit.
    assert!(
        (20.0..23.5).contains(&usual[0])
            && (usual[1] - 17.0).abs() < 0.5
            && (14.9..17.1).contains(&usual[2]),
        "{usual:?}"
    );
    assert!(collapsed[0] > 1.4 * usual[0] && collapsed[1] > 1.4 * usual[1], "{collapsed:?}");
}

#[test]
fn a_triad_in_l1_takes_8_4_and_2_cycles() {
    for (machine, cycles, flops) in
        [("westmere-ep", 8.0, 12e9), ("ivybridge-ep", 4.0, 24e9), ("haswell-ep-2695v3", 2.0, 48e9)]
    {
        let it = only_loop(&format!(
            "tests/programs/model/triad.c -D N=1000 --machine {machine} --incore counts --clock 3GHz"
        ));
        assert_eq!(
            (&it["ecm"]["cycles"], &it["prediction"]["flops_per_second"]),
            (&cycles.into(), &flops.into())
        );
    }
}
