//! Tests what `eaves sdk install --likwid` installs, and compares its headers with Debian's.

use std::collections::BTreeSet;
use std::process::Command;

use eaves_testkit::{in_repository, need_software, need_tool, run};

use super::{PREFIX, build, build_with_prefix, in_prefix, install, real_library};

fn exports(library: impl AsRef<std::ffi::OsStr>) -> BTreeSet<String> {
    let listed = run(Command::new("nm").args(["-D", "--defined-only", "-j"]).arg(library));
    listed.succeeded().stdout.lines().map(String::from).collect()
}

#[test]
fn every_command_answers_to_its_name() {
    let names = "topology pin perfctr bench mpirun powermeter setFrequencies features memsweeper perfscope genTopoCfg";
    for name in names.split(' ') {
        let version = run(Command::new(in_prefix(&format!("bin/likwid-{name}"))).arg("-v"));
        assert!(version.succeeded().stdout.starts_with(&format!("likwid-{name} -- Version 5.")));
    }
}

#[test]
fn a_prefix_that_holds_likwid_is_left_alone() {
    for name in ["bin/likwid-pin", "lib/liblikwid.so.5.3", "include/likwid.h"] {
        let prefix = tempfile::tempdir().unwrap();
        let theirs = prefix.path().join(name);
        std::fs::create_dir(theirs.parent().unwrap()).unwrap();
        std::fs::write(&theirs, "theirs").unwrap();
        let ran = run(&mut install(prefix.path()));
        assert!(ran.status == 1 && ran.stderr.contains(name) && ran.stdout.is_empty(), "{ran:?}");
        assert_eq!(std::fs::read(theirs).unwrap(), b"theirs");
    }
}

#[test]
fn an_installed_eaves_can_install_over_itself_with_no_fortran_compiler() {
    let prefix = tempfile::tempdir().unwrap();
    run(install(prefix.path()).env("FC", "false")).succeeded();
    let mut again = Command::new(prefix.path().join("bin/eaves"));
    again.args(["sdk", "install", "--likwid", "."]).current_dir(&prefix).env("FC", "no-such-fc");
    assert!(run(&mut again).succeeded().stderr.contains("no-such-fc does not run"));
    run(Command::new(prefix.path().join("bin/likwid-pin")).arg("-v")).succeeded();
}

#[test]
fn structs_constants_and_signatures_are_those_of_debians_header() {
    need_software!(real_library().is_some(), "likwid");
    let (theirs, ours) = (exports(real_library().unwrap()), exports(in_prefix("lib/liblikwid.so")));
    // Those two serve LIKWID's own commands.
    assert_eq!(Vec::from_iter(theirs.difference(&ours)), ["_loadData", "luaopen_liblikwid"]);

    // These return a status since 5.3 or 5.4, which older callers ignore.
    let newer = ["affinity_init", "perfmon_init_maps"];
    let is_declared = |name: &&String| !name.ends_with('_') && !name.starts_with("perfgroup_");
    let shared =
        theirs.intersection(&ours).filter(is_declared).filter(|it| !newer.contains(&it.as_str()));
    let functions =
        format!("-DFUNCTIONS={}", String::from_iter(shared.map(|it| format!("TYPE({it})"))));
    let own_flags = format!("{functions} -DEAVES_LIKWID_OWN_BSTRING");
    let [expected, found] = [
        build("c++", "layout.cpp", &functions),
        build_with_prefix("c++", "layout.cpp", &own_flags),
    ]
    .map(|program| run(&mut Command::new(&program)).succeeded().stdout);
    assert!(expected.contains("\nperfmon_getResult FdiiiE\n"));
    assert_eq!(found, expected);
}

#[test]
fn the_headers_are_clean_in_either_order_in_c_and_cpp() {
    for (language, standard) in [("c", "c99"), ("c++", "c++98"), ("c++", "c++20")] {
        for header in ["include/likwid.h", "include/likwid-marker.h"] {
            let mut check = Command::new("cc");
            check.args(
                "-fsyntax-only -Wall -Wextra -Wpedantic -Werror -DLIKWID_PERFMON -x".split(' '),
            );
            check.args([language, &format!("-std={standard}"), "-include", &in_prefix(header)]);
            run(check
                .arg("-I")
                .arg(in_prefix("include"))
                .arg(in_repository("tests/programs/likwid/gpu.c")))
            .succeeded();
        }
    }
}

#[test]
fn cmake_finds_it_as_likwid() {
    need_tool!("cmake");
    let project = tempfile::tempdir().unwrap();
    let lists = format!(
        "cmake_minimum_required(VERSION 3.13)\nproject(p C)\nfind_package(likwid REQUIRED COMPONENTS marker)\n\
         add_executable(app {:?})\ntarget_link_libraries(app likwid::likwid pthread)\n",
        in_repository("tests/programs/likwid/marked.c")
    );
    std::fs::write(project.path().join("CMakeLists.txt"), lists).unwrap();
    let mut build = Command::new("sh");
    build.args(["-c", "cmake . >&2 && make >&2 && ./app"]).current_dir(&project);
    let ran = run(build.env("CMAKE_PREFIX_PATH", &*PREFIX)).succeeded();
    assert!(ran.stderr.contains("eaves: likwid_markerInit: markers are off"), "{ran:?}");
}
