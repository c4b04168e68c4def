//! Tests of integer dependency chains and of complex arithmetic.

use std::process::Command;

use eaves_testkit::{in_repository, need_hardware, need_tool, run};

use crate::{HASWELL, lines, model, only_loop};

const COMPLEX: &str = "tests/programs/model/complex.c";

#[test]
fn an_integer_chain_takes_the_latencies_of_its_instructions() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("llvm-mca");
    need_tool!("gcc");
    let directory = tempfile::tempdir().unwrap();
    let zen_3 = directory.path().join("zen3.toml");
    let zen_2 = std::fs::read_to_string(in_repository("machines/zen2-epyc-7452.toml")).unwrap();
    std::fs::write(&zen_3, zen_2.replace("znver2", "znver3")).unwrap();
    // On both machines a multiplication takes 3 cycles, a shift, add or xor takes 1, and a move none.
    for machine in [HASWELL, &format!("--machine {}", zen_3.display())] {
        let words = format!(
            "tests/programs/model/chains.c -D n=999 {machine} --cc gcc --incore llvm-mca --json"
        );
        let document = model(&words).succeeded().stdout_json();
        let each = document["loops"].as_array().unwrap().iter();
        let chains: Vec<f64> = each
            .map(|it| {
                it["in_core"]["dependency"].as_f64().unwrap()
                    / it["unit_iterations"].as_f64().unwrap()
            })
            .collect();
        assert_eq!(chains[..4], [3.0 + 1.0, 1.0 + 1.0 + 1.0, 1.0 + 3.0, 4.0], "{machine}");
        // The only loop-carried dependency is the vectorised induction variable.
        assert!(chains[4] <= 0.5, "{machine}: {chains:?}");
    }
}

#[test]
fn complex_flops_are_those_that_run() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("gcc");
    let eaves = || Command::new(env!("CARGO_BIN_EXE_eaves"));
    let sdk = run(eaves().args(["sdk", "--cflags", "--libs"])).succeeded().stdout;
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("complex");
    let mut gcc = Command::new("gcc");
    gcc.arg(in_repository(COMPLEX)).args(["-O1", "-o"]).arg(&program);
    run(gcc.args(shlex::split(&sdk).unwrap())).succeeded();
    let stat = ["stat", "-g", "FLOPS_DP", "--source", "exact", "-m", "--json", "-o", "-", "--"];
    let counted = run(eaves().args(stat).arg(program)).succeeded().stdout_json();

    let modelled = model(&format!("{COMPLEX} -D n=1024 {HASWELL} --incore counts --json"))
        .succeeded()
        .stdout_json();
    let expected = [("add", 2.0), ("multiply_add", 8.0), ("scale", 3.0), ("rotate", 6.0)];
    for (at, (name, flops)) in expected.into_iter().enumerate() {
        let region = counted["regions"].as_array().unwrap().iter().find(|it| it["name"] == name);
        let ran = region.unwrap()["total"]["values"]["flops_dp"].as_f64().unwrap() / 1024.0;
        let predicted = modelled["loops"][at]["flops_per_iteration"].as_f64().unwrap();
        assert_eq!([predicted, ran], [flops; 2], "{name}");
    }
}

#[test]
fn four_complex_doubles_fill_a_line() {
    let it = only_loop(&format!("{COMPLEX} -f add -D n=2e7 {HASWELL} --incore counts"));
    // Two lines are loaded, one is allocated and one is written back.
    assert_eq!(
        (&it["unit_iterations"], &it["work"]["bytes"], lines(&it)),
        (&4.into(), &48.into(), [4.0; 3])
    );
}
