//! Tests `likwid-pin`, including that it has none of the known faults of LIKWID's own.

use eaves_testkit::{allowed_cpus, need_hardware};

use crate::{Home, cpus_in_order};

#[test]
fn arguments_streams_and_status_are_the_programs() {
    let home = Home::new();
    let ran = home.run("echo in | likwid-pin -c N:0 sh -c 'cat; echo \"$1\"; exit 7' - 'a b'");
    assert_eq!((ran.status, ran.stdout.as_str()), (7, "in\na b\n"));
    assert!(ran.stderr.contains("threads go to CPUs") && !ran.stderr.contains('\x1b'));
    let quiet = home.run("likwid-pin -q -c N:0 -- sh -c 'kill -SEGV $$'");
    assert_eq!((quiet.status, quiet.stderr.as_str()), (139, ""));
    assert_eq!(home.output("OMP_NUM_THREADS=2,1 likwid-pin printenv OMP_NUM_THREADS"), "2,1\n");
    home.refuses("likwid-pin -c N:0 ./absent", "no such program");
}

#[test]
fn no_part_of_an_expression_and_no_flag_is_dropped() {
    let home = Home::new();
    for list in ["0,9999", "0-9999", "E:N:9999", "S0:0@S99:0", "''", "0,,1"] {
        home.refuses(&format!("likwid-pin -c {list} touch ran"), "bad CPU expression");
    }
    home.refuses("likwid-pin -c S:balanced touch ran", "balanced and cbalanced are not supported");
    home.refuses("likwid-pin -s xyz touch ran", "-s xyz");
    home.refuses("likwid-pin -p -i", "-i has no effect with -p");
    home.refuses("likwid-pin --nope touch ran", "option --nope");
}

#[test]
fn under_a_narrow_mask_lists_count_within_it_and_domains_keep_to_it() {
    let cpus = allowed_cpus();
    need_hardware!(cpus.len() > 1, "two CPUs");
    let (home, last) = (Home::new(), cpus[cpus.len() - 1].to_string());
    for list in ["0", "$B"] {
        assert_eq!(home.output(&format!("taskset -c $B likwid-pin -c {list} -p")).trim(), last);
    }
    let domains = home.output("taskset -c $B likwid-pin -p");
    let lists: Vec<_> = domains.lines().filter_map(|line| line.strip_prefix('\t')).collect();
    assert!(lists.len() > 3 && lists.iter().all(|it| it.is_empty() || *it == last), "{domains}");
}

#[test]
fn static_openmp_programs_and_lone_main_threads_are_pinned() {
    need_hardware!(allowed_cpus().len() > 1, "two CPUs");
    let home = Home::new();
    let built = eaves_testkit::compile("gcc", "placement/openmp.c", &["-fopenmp", "-static"]);
    let [first, second, ..] = &cpus_in_order(&home)[..] else { unreachable!() };
    let masks = home.output(&format!("likwid-pin -c N:1,0 {} | sort", built.path.display()));
    assert_eq!(masks, format!("omp0 {second}\nomp1 {first}\n"));
    let lone = home.output("likwid-pin -c N:1,0 grep Cpus_allowed_list /proc/self/status");
    assert_eq!(lone, format!("Cpus_allowed_list:\t{second}\n"));
    let variables = home.output("likwid-pin -c N:1,0 printenv LIKWID_HWTHREADS OMP_NUM_THREADS");
    assert_eq!(variables, format!("{second},{first}\n2\n"));
}
