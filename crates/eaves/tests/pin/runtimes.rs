//! Each runtime starts as many workers as there are CPUs, and each worker gets its own.

use std::process::Command;

use eaves_testkit::{
    Built, in_repository, need_software, need_tool, python_with, run, try_compile,
};

use crate::{assert_places, build, list, need_two_cpus, pin, reports, steps};

/// Builds a program, or skips the test if the compiler or a library is missing.
macro_rules! build_with {
    ($what:expr, $compiler:expr, $source:expr, $flags:expr) => {{
        let built = try_compile($compiler, concat!("placement/", $source), $flags);
        need_software!(built.is_ok(), $what);
        built.unwrap()
    }};
}

const TEAM: &str = "omp0=A omp1=B";

fn check_openmp(steps: &Built, nested: &Built) {
    assert_places(pin(&[], steps).args(["say:before", "team"]), "before0=A omp0=A omp1=B");
    assert_places(pin(&[], steps).arg("team").env("OMP_NUM_THREADS", "1"), "omp0=A");
    assert_places(
        pin(&[], steps).args(["team", "start:2", "fork"]),
        "fork0=AB omp0=A omp1=B worker1=B worker2=A",
    );
    assert_places(
        pin(&["--skip", "0x1"], steps).arg("team").env("OMP_NUM_THREADS", "3"),
        "omp0=A omp1=AB omp2=B",
    );
    assert_places(pin(&[], nested).env("OMP_NUM_THREADS", "1,2"), "omp10=A omp11=B");
    assert_places(pin(&[], nested).env("OMP_NUM_THREADS", "2,1"), "omp10=A omp20=B");
}

#[test]
fn gcc_openmp() {
    need_two_cpus!();
    let steps = build_with!("GCC's OpenMP", "gcc", "steps.c", &["-fopenmp", "-ldl"]);
    check_openmp(&steps, &build("gcc", "nested.c", &["-fopenmp"]));
}

#[test]
fn llvm_openmp() {
    need_two_cpus!();
    let steps = build_with!("clang and libomp-dev", "clang", "steps.c", &["-fopenmp", "-ldl"]);
    check_openmp(&steps, &build("clang", "nested.c", &["-fopenmp"]));
    // GCC's runtime cannot start a team again after fork, with or without eaves.
    assert_places(pin(&[], &steps).args(["team", "child", "team"]), "omp0=A omp0=A omp1=B omp1=B");
    assert_places(pin(&[], &steps).args(["offload", "team", "start:1"]), "omp0=A omp1=B worker1=B");
}

#[test]
fn static_openmp_directly_and_through_a_script() {
    need_two_cpus!();
    let program = build_with!("a static libgomp", "gcc", "openmp.c", &["-fopenmp", "-static"]);
    assert_places(&mut pin(&[], &program), TEAM);
    assert_places(pin(&[], "sh").args(["-c", "\"$0\"; true"]).arg(&program), TEAM);
    assert_places(pin(&[], "sh").args(["-c", "exec \"$0\""]).arg(&program), TEAM);
}

#[test]
fn openmp_linked_into_a_dynamic_program() {
    need_two_cpus!();
    let flags = ["-fopenmp", "-Wl,-Bstatic", "-lgomp", "-Wl,-Bdynamic"];
    assert_places(&mut pin(&[], &build_with!("a static libgomp", "gcc", "openmp.c", &flags)), TEAM);
}

#[test]
fn fortran_openmp() {
    need_two_cpus!();
    assert_places(
        &mut pin(&[], &build_with!("gfortran", "gfortran", "openmp.f90", &["-fopenmp"])),
        TEAM,
    );
}

#[test]
fn pthreads_follow_the_list_and_wrap_around() {
    need_two_cpus!();
    let steps = steps();
    assert_places(pin(&[], &steps).arg("say:alone"), "alone0=A");
    assert_places(
        pin(&[], &steps).args(["start:3", "say:main"]),
        "main0=A worker1=B worker2=A worker3=B",
    );
    assert_places(pin(&[], &steps).arg("c11"), "worker1=B");
    assert_places(
        pin(&["--float-main"], &steps).args(["start:1", "say:main"]),
        "main0=AB worker1=B",
    );
}

#[test]
fn a_joined_thread_leaves_its_cpu_to_the_next() {
    need_two_cpus!();
    let rounds = ["start:1", "join", "start:1", "join", "churn:101", "start:1"];
    assert_places(pin(&[], &steps()).args(rounds), "worker1=B worker2=B worker3=B");
}

#[test]
fn a_skip_mask_counts_past_64_threads() {
    need_two_cpus!();
    let steps = steps();
    assert_places(
        pin(&["-s", "0x5"], &steps).arg("start:4"),
        "worker1=AB worker2=B worker3=AB worker4=A",
    );
    let mask = "0x18000000000000000";
    assert_places(
        pin(&["-s", mask], &steps).args(["churn:63", "start:3"]),
        "worker1=AB worker2=AB worker3=B",
    );
}

#[test]
fn cpp_threads() {
    need_two_cpus!();
    assert_places(
        &mut pin(&[], &build_with!("g++", "g++", "threads.cpp", &["-pthread"])),
        "main0=A thread1=B",
    );
}

#[test]
fn tbb() {
    need_two_cpus!();
    let program = build_with!("libtbb-dev", "g++", "tbb.cpp", &["-pthread", "-ltbb"]);
    assert_places(&mut pin(&[], &program), "tbb0=A tbb1=B");
}

/// This test's own executable is the program. The thread that runs the test takes B.
#[test]
fn rayon_and_the_rust_standard_library() {
    const AS_PROGRAM: &str = "EAVES_TEST_AS_PROGRAM";
    if std::env::var_os(AS_PROGRAM).is_some() {
        println!("\nparallelism {}", std::thread::available_parallelism().unwrap());
        let masks = rayon::broadcast(|_| {
            let mask = nix::sched::sched_getaffinity(nix::unistd::Pid::from_raw(0)).unwrap();
            (0..1024).filter(|&cpu| mask.is_set(cpu).unwrap()).collect::<Vec<_>>()
        });
        return println!("rayon {masks:?}");
    }
    need_two_cpus!();
    let mut command = pin(&[], &std::env::current_exe().unwrap());
    command.args(["rayon_and_the_rust", "--nocapture", "--test-threads=1"]).env(AS_PROGRAM, "1");
    let (ran, [a, b]) = (run(&mut command).succeeded(), list());
    // A quota on this machine may lower the count.
    let count = std::thread::available_parallelism().unwrap().get().min(2);
    assert!(
        ran.stdout.contains(&format!("\nparallelism {count}\nrayon [[{a}], [{b}]]\n")),
        "{ran:?}"
    );
}

#[test]
fn numpy_alone_and_beside_openmp() {
    need_two_cpus!();
    let python = python_with("numpy");
    need_software!(python.is_some(), "Python with NumPy");
    let library = build_with!("GCC's OpenMP", "gcc", "openmp.c", &["-fopenmp", "-shared", "-fPIC"]);
    let blas = |steps: &[&str]| {
        let mut command = pin(&[], python.as_ref().unwrap());
        reports(
            &run(command.arg(in_repository("tests/programs/placement/blas.py")).args(steps))
                .succeeded(),
        )
    };
    let team = library.path.to_str().unwrap();
    assert_eq!(blas(&["numpy"]), "blas0=A blas1=B");
    assert_eq!(blas(&["numpy", team]), "blas0=A blas1=B omp0=A omp1=B");
    assert_eq!(blas(&[team, "numpy"]), "blas0=A blas1=B omp0=A omp1=B");
}

/// Checks that the MPI library starts helper threads, and that the first worker still gets the
/// second CPU.
fn check_mpi(program: &Built, variables: &[(&str, &str)], library: &str) {
    let mut command = pin(&["--json"], program);
    let ran = run(command
        .args(["mpi", "start:1", "say:main", "join", "mpi-end"])
        .envs(variables.iter().copied()));
    let ran = ran.succeeded();
    assert_eq!(reports(&ran), "main0=A worker1=B");
    let audit = crate::audit::parse(&ran);
    let is_helper = |thread: &serde_json::Value| {
        thread["role"] == "helper" && thread["started_by"].as_str().unwrap().starts_with(library)
    };
    assert!(audit["threads"].as_array().unwrap().iter().any(is_helper), "{audit:#}");
    assert!(!audit["warnings"].to_string().contains("re-pinned"), "{audit:#}");
}

#[test]
fn open_mpi_helpers() {
    need_two_cpus!();
    let program =
        build_with!("libopenmpi-dev", "mpicc.openmpi", "steps.c", &["-DWITH_MPI", "-ldl"]);
    check_mpi(&program, &[("OMPI_MCA_btl", "self")], "libpmix");
}

#[test]
fn mpich_helpers() {
    need_two_cpus!();
    let program = build_with!("libmpich-dev", "mpicc.mpich", "steps.c", &["-DWITH_MPI", "-ldl"]);
    check_mpi(&program, &[("MPIR_CVAR_ASYNC_PROGRESS", "1")], "libmpich");
}

/// The libraries are stand-ins with the file names of the real runtimes, which need a GPU.
#[test]
fn gpu_helpers_are_known_by_their_library_even_through_std_thread() {
    need_two_cpus!();
    let library = build_with!("g++", "g++", "threads.cpp", &["-pthread", "-shared", "-fPIC"]);
    let steps = steps();
    let with = |options: &[&str], name: &str| {
        let path = library.path.with_file_name(name);
        std::fs::copy(&library.path, &path).unwrap();
        let mut command = pin(options, &steps);
        command.arg(format!("call:{}", path.display())).arg("start:1");
        command
    };
    for name in ["libcuda.so.1", "libamdhip64.so.6", "libze_intel_gpu.so.1"] {
        assert_places(&mut with(&[], name), "thread1=AB worker1=B");
    }
    assert_places(&mut with(&["--helpers", &list()[0]], "libcuda.so"), "thread1=A worker1=B");
    assert_places(&mut with(&[], "libcudasolver.so"), "thread1=B worker1=A");
}

#[test]
fn a_sanitized_program_still_starts() {
    need_two_cpus!();
    need_tool!("gcc");
    let program =
        build_with!("libasan", "gcc", "steps.c", &["-fsanitize=address", "-pthread", "-ldl"]);
    eaves_testkit::need_hardware!(
        run(&mut Command::new(&program)).status == 0,
        "a kernel that AddressSanitizer runs on"
    );
    assert_places(pin(&[], &program).arg("start:1"), "worker1=B");
}

#[test]
fn an_unknown_library_that_counts_cpus_for_its_pool_gets_them_all() {
    need_two_cpus!();
    let library = build("cc", "pool.c", &["-pthread", "-shared", "-fPIC"]);
    let call = format!("call:{}", library.path.display());
    assert_places(pin(&[], &steps()).arg(&call), "pool0=B pool1=A");
    assert_places(pin(&[], &steps()).args([&call, &call]), "pool0=B pool0=B pool1=A pool1=A");
}

#[test]
fn a_library_that_restores_the_mask_it_was_told_returns_to_its_cpu() {
    need_two_cpus!();
    let library = build("cc", "prober.c", &["-pthread", "-shared", "-fPIC"]);
    assert_places(
        pin(&[], &steps()).arg(format!("call:{}", library.path.display())).arg("say:main"),
        "main0=A",
    );
}

#[test]
fn a_worker_moves_for_gccs_openmp_only_if_it_starts_a_team() {
    need_two_cpus!();
    let program = build_with!("GCC's OpenMP", "gcc", "steps.c", &["-fopenmp", "-ldl"]);
    assert_places(pin(&[], &program).arg("led:1"), "led0=B");
    assert_places(pin(&[], &program).arg("led:2"), "led0=A led1=B");
}

#[test]
fn places_that_a_script_sets_are_followed_whole_and_reported() {
    need_two_cpus!();
    let program = build_with!("GCC's OpenMP", "gcc", "steps.c", &["-fopenmp", "-ldl"]);
    let [a, b] = list();
    for ending in ["\"$0\" team; :", "exec \"$0\" team"] {
        let script = format!("export OMP_PLACES='{{{b}}},{{{a}}}'; {ending}");
        let ran = run(pin(&[], "sh").args(["-c", &script]).arg(&program)).succeeded();
        assert_eq!(reports(&ran), "omp0=B omp1=A");
        assert!(ran.stderr.contains("changed OMP_PLACES"), "{}", ran.stderr);
    }
}
