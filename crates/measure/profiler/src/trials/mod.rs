//! Compiles the files of hot loops again, to learn why GCC made no wide vectors, and with which flags it does.
//!
//! The objects are thrown away. The program's own files are never written.

mod compiler;
mod remarks;

use std::sync::Mutex;
use std::time::Instant;

use eaves_binary::{CompileUnit, Elf};
use eaves_profile::{CompilerTrial, Flags, SourceRange};

use self::compiler::{Compiled, Compiler};

/// The loops of one file, each with its index in the profile and its function's address.
pub struct Job<'a> {
    pub unit: &'a CompileUnit,
    pub built: std::time::SystemTime,
    pub loops: Vec<(usize, u64, &'a SourceRange)>,
    pub program: &'a Elf,
}

/// Takes the jobs in order, on all CPUs, until the deadline.
pub fn run(jobs: Vec<Job<'_>>, deadline: Instant) -> Vec<(usize, CompilerTrial)> {
    let workers = std::thread::available_parallelism().map_or(1, usize::from).min(jobs.len());
    let jobs = Mutex::new(jobs.into_iter());
    let work = || {
        let next = || jobs.lock().ok()?.next();
        Vec::from_iter(
            std::iter::from_fn(next).filter_map(|job| try_flags(&job, deadline)).flatten(),
        )
    };
    std::thread::scope(|scope| {
        let workers = Vec::from_iter((0..workers).map(|_| scope.spawn(work)));
        workers.into_iter().flat_map(|it| it.join().unwrap_or_default()).collect()
    })
}

fn try_flags(job: &Job<'_>, deadline: Instant) -> Option<Vec<(usize, CompilerTrial)>> {
    let flags = Flags::of(&job.unit.producer)?;
    let compiler = Compiler::find(job.unit, &flags, job.built)?;
    let Compiled { remarks: built, functions } = compiler.compile(&[], deadline)?;
    // DWARF records no macros, and without them the file may give other code.
    let in_program = job.program.function_symbols();
    let is_same = |address: u64| {
        let mut own = in_program.iter().filter(|it| it.0 == address);
        own.any(|(_, name, size)| functions.iter().any(|it| (&it.1, &it.2) == (name, size)))
    };
    let mut loops = Vec::from_iter(job.loops.iter().filter(|it| is_same(it.1)).filter_map(
        |&(code, _, source)| {
            let remark = match built.vector_bytes(source) {
                0 => Some(built.reason(source)?.to_owned()),
                _ => None,
            };
            Some((code, source, CompilerTrial { remark, cure: None, has_tried_all: false }))
        },
    ));
    // The boldest flags come first. If they fail, so do all others.
    let mut cures = flags.cures();
    let boldest = cures.pop().filter(|_| !loops.is_empty());
    let mut open = Vec::from_iter(0..loops.len());
    for (turn, cure) in boldest.into_iter().chain(cures).enumerate() {
        let Some(Compiled { remarks, .. }) = compiler.compile(&cure, deadline) else { break };
        open.retain(|&index| {
            let (_, source, trial) = &mut loops[index];
            let is_cured = remarks.vector_bytes(source) > built.vector_bytes(source);
            trial.cure = is_cured.then(|| cure.join(" ")).or(trial.cure.take());
            trial.has_tried_all |= turn == 0 && !is_cured;
            is_cured == (turn == 0)
        });
        if open.is_empty() {
            break;
        }
    }
    // Where the time ran out, milder flags might have done.
    let is_done = Instant::now() < deadline;
    open.into_iter().filter(|_| !is_done).for_each(|index| loops[index].2.cure = None);
    Some(loops.into_iter().map(|(code, _, trial)| (code, trial)).collect())
}
