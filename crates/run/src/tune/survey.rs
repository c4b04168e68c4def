//! Reads from one profiled run what could be worth trying.

use std::ffi::OsString;
use std::path::Path;

use eaves_profile::{Module, Role};
use eaves_report::{ActivityKind, Document, Row, Scope};
use eaves_tune::Evidence;

use super::request::Request;

const LAUNCHERS: [&str; 5] = ["mpirun", "mpiexec", "srun", "orterun", "prterun"];
const BLAS_VARIABLES: [(&str, &str); 3] = [
    ("openblas", "OPENBLAS_NUM_THREADS"),
    ("libmkl", "MKL_NUM_THREADS"),
    ("libblis", "BLIS_NUM_THREADS"),
];
const ALLOCATOR_FUNCTIONS: [&str; 5] = ["malloc", "free", "realloc", "calloc", "unlink_chunk"];
/// A thread works if it has this share of the busiest one's time.
const MIN_THREAD_SHARE: f64 = 0.1;

pub fn is_launcher(command: &[OsString]) -> bool {
    let stem = |word: &OsString| {
        Path::new(word).file_stem().is_some_and(|it| LAUNCHERS.iter().any(|name| it == *name))
    };
    command.iter().take(2).any(stem)
}

fn working_threads(profile: &Document) -> usize {
    let mut seconds = std::collections::HashMap::<usize, f64>::new();
    profile
        .placement
        .iter()
        .flat_map(|it| &it.threads)
        .for_each(|(&thread, own)| *seconds.entry(thread).or_default() += own);
    let least = MIN_THREAD_SHARE * seconds.values().copied().fold(0.0, f64::max);
    // Threads that follow each other are not a team.
    let at_once = profile
        .functions
        .iter()
        .filter(|it| it.value("time_share") >= Some(1.0))
        .filter_map(|it| it.value("cores"));
    let most = (2.0 * at_once.fold(1.0, f64::max) - 1.0).round() as usize;
    seconds.values().filter(|&&it| it > least).count().clamp(1, most)
}

pub fn evidence(profile: &Document, request: &Request, peak_bytes: u64) -> Evidence {
    let shares = |rows: &[Row], is_wanted: &dyn Fn(&Row) -> bool| -> f64 {
        rows.iter().filter(|it| is_wanted(it)).filter_map(|it| it.value("time_share")).sum::<f64>()
            / 100.0
    };
    let is = |row: &Row, kind| row.scope == Scope::Activity(kind);
    let modules = indexmap::IndexSet::<&String>::from_iter(
        profile.functions.iter().filter_map(|it| Some(&it.place.as_ref()?.module)),
    );
    let role = |path: &String| Module { path: path.clone() }.role();
    let own = modules.iter().filter(|it| matches!(role(it), Role::Program | Role::Library));
    let imports = Vec::from_iter(own.flat_map(|it| eaves_binary::Elf::open(it.as_ref()).imports()));
    let waiting_share = shares(&profile.activities, &|it| {
        is(it, ActivityKind::Barrier) || is(it, ActivityKind::Idle)
    });
    let in_libc = |row: &Row| row.place.as_ref().is_some_and(|it| role(&it.module) == Role::System);
    Evidence {
        threads: working_threads(profile),
        // A short run may have too few stacks to say what the kernel did.
        new_memory_share: shares(&profile.activities, &|it| {
            it.is_about_new_memory() || is(it, ActivityKind::Kernel)
        }),
        allocator_share: shares(&profile.functions, &|it| {
            in_libc(it) && ALLOCATOR_FUNCTIONS.iter().any(|name| it.name.contains(name))
        }),
        waiting_share,
        peak_bytes,
        has_openmp: imports.iter().any(|it| it.starts_with("GOMP_") || it.starts_with("__kmpc_"))
            || profile.activities.iter().any(|it| is(it, ActivityKind::Barrier)),
        has_open_schedule: imports
            .iter()
            .any(|it| it.starts_with("GOMP_") && it.contains("runtime")),
        blas_variable: BLAS_VARIABLES
            .into_iter()
            .find(|(part, _)| modules.iter().any(|it| it.contains(part)))
            .map(|(_, it)| it),
        takes_threads: request.command.iter().any(|it| crate::series::with_threads(it, 0) != *it),
        is_launcher: is_launcher(&request.command),
        ranks: request.ranks,
    }
}
