//! Tells from a stack what a thread does while it does not compute.

use eaves_profile::{CodeKind, FrameKind, Path, Role, ThreadState};
use syscalls::Sysno;

use crate::frames::Frames;
use crate::kinds::ActivityKind;
use crate::place;

/// Parts of the names of functions and system calls.
const LOCKS: &[&str] = &[
    "mutex",
    "rwlock",
    "spin_lock",
    "lll_lock",
    "_critical",
    "et_lock",
    "_nest_lock",
    "GOMP_atomic",
];
const WAITS: &[&str] = &[
    "pthread_cond",
    "pthread_join",
    "pthread_barrier",
    "sem_wait",
    "sem_timedwait",
    "sem_clockwait",
];
const WAITING_CALLS: &[&str] = &["futex", "wait4", "waitid", "sched_yield", "vfork"];
const SLEEPING_CALLS: &[&str] =
    &["nanosleep", "pause", "sigsuspend", "sigtimedwait", "restart_syscall"];
const IO_CALLS: &[&str] = &[
    "read",
    "write",
    "send",
    "recv",
    "poll",
    "select",
    "sync",
    "accept",
    "connect",
    "splice",
    "io_",
    "open",
    "close",
    "stat",
    "getdents",
    "copy_file",
    "unlink",
    "rename",
];
/// The innermost frames in which the name of a language's own lock is looked for.
const LOCK_FRAMES: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Activity {
    pub kind: ActivityKind,
    pub name: String,
    /// The innermost frames that belong to the runtime behind it.
    pub runtime_frames: usize,
}

fn has_any(name: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| name.contains(part))
}

/// Returns `None` if the thread computes.
pub fn of(path: &Path, frames: &Frames<'_>) -> Option<Activity> {
    let stack: Vec<usize> = frames.stacks.frames_of(path.stack).collect();
    // The program's own code computes, whatever stack it had to borrow.
    let borrower =
        path.work.filter(|it| it.stacks == 0).and_then(|it| frames.profile.code[it.code].function);
    if borrower.is_some_and(|it| place::module_of(frames.profile, it).role() == Role::Program) {
        return None;
    }
    let named = |kind, name: &str, runtime_frames| {
        Some(Activity { kind, name: name.into(), runtime_frames })
    };
    let plain = |kind: ActivityKind, runtime_frames| named(kind, kind.label(), runtime_frames);
    if let Some((name, inner)) = mpi_call(&stack, frames) {
        return named(ActivityKind::Mpi, name, inner);
    }
    let is_missing = |frame: usize| frames.stacks.frames[frame].kind == FrameKind::Missing;
    let leading = |roles: &[Role]| {
        stack
            .iter()
            .take_while(|&&it| {
                is_missing(it) || frames.role(it).is_some_and(|role| roles.contains(&role))
            })
            .count()
    };
    let (in_system, in_runtime) =
        (leading(&[Role::System]), leading(&[Role::System, Role::OpenMp]));
    let call = match path.state {
        ThreadState::PageFault => return plain(ActivityKind::PageFaults, 0),
        ThreadState::Preempted => return plain(ActivityKind::Preempted, 0),
        ThreadState::Kernel(call) | ThreadState::Asleep(call) => {
            call.and_then(|it| Sysno::new(it as usize))
        }
        ThreadState::User => None,
    };
    let call = call.map(|call| call.name());
    // Such a path has the stack of other code, which is as good a guess at its activity.
    let code = path
        .work
        .filter(|it| it.stacks != 0)
        .map(|it| it.code)
        .or(stack.first().and_then(|&it| frames.stacks.frames[it].code));
    let spins = code.is_some_and(|code| frames.profile.code[code].kind == CodeKind::Waiting);
    let waits = spins || call.is_some_and(|call| has_any(call, WAITING_CALLS));
    let is_worker = stack.last().and_then(|&root| frames.role(root)).is_some_and(Role::has_workers);
    if is_worker
        && (waits
            || stack.len() <= in_runtime + 1
                && !stack[in_runtime..].iter().any(|&it| frames.is_own(it)))
    {
        return plain(ActivityKind::Idle, stack.len());
    }
    let is_helper =
        in_system < stack.len() && leading(&[Role::System, Role::Managed]) == stack.len();
    // Go's runtime is part of the program's own file.
    let is_of_go = |&frame: &usize| frames.symbol(frame).starts_with("runtime.");
    let is_idle_in_go =
        stack.iter().any(is_of_go) && stack.iter().all(|it| is_of_go(it) || is_missing(*it));
    if (is_helper || is_idle_in_go) && matches!(path.state, ThreadState::Asleep(_)) {
        return plain(ActivityKind::Idle, stack.len());
    }
    let mut entries = stack[..in_runtime].iter().rev().map(|&frame| frames.symbol(frame));
    if let Some(lock) = entries
        .clone()
        .find(|name| has_any(name, LOCKS))
        .filter(|_| !entries.clone().any(|it| has_any(it, WAITS)))
    {
        return named(ActivityKind::Lock, lock, in_runtime);
    }
    if in_runtime > in_system && (waits || in_system == 0) {
        let is_scheduling =
            entries.clone().any(|name| has_any(name, &["_next", "_dispatch", "GOMP_task"]));
        return named(
            ActivityKind::Barrier,
            if is_scheduling { "OpenMP scheduling" } else { "OpenMP barrier" },
            in_runtime,
        );
    }
    if let Some(wait) = entries.find(|name| has_any(name, WAITS)) {
        return named(ActivityKind::Wait, wait, in_system);
    }
    let is_in_lock = || {
        stack
            .iter()
            .take(LOCK_FRAMES)
            .any(|&it| has_any(&frames.symbol(it).to_lowercase(), &["mutex", "rwlock"]))
    };
    match (call, path.state) {
        (Some(call), _) if waits && is_in_lock() => named(ActivityKind::Lock, call, in_system),
        (None, ThreadState::User) => {
            spins.then(|| named(ActivityKind::Wait, "spinning", in_system))?
        }
        (Some(call), _) if waits => named(ActivityKind::Wait, call, in_system),
        (Some(call), _) if has_any(call, SLEEPING_CALLS) => plain(ActivityKind::Sleep, in_system),
        (Some(call), _) if has_any(call, IO_CALLS) => named(ActivityKind::Io, call, in_system),
        (Some(call), _) => named(ActivityKind::SystemCall, call, in_system),
        (None, ThreadState::Asleep(None)) if !stack.is_empty() => {
            plain(ActivityKind::PageFaults, 0)
        }
        (None, ThreadState::Asleep(_)) => {
            named(ActivityKind::Sleep, "sleeps too brief to place", 0)
        }
        (None, _) => plain(ActivityKind::Kernel, 0),
    }
}

/// The outermost MPI function of a stack, and the number of frames up to it.
fn mpi_call<'a>(stack: &[usize], frames: &Frames<'a>) -> Option<(&'a str, usize)> {
    let name = |frame: usize| {
        Some(frames.symbol(frame).trim_start_matches('P')).filter(|it| it.starts_with("MPI_"))
    };
    let is_in_library = |frame: usize| {
        frames.role(frame) == Some(Role::Mpi) || name(frame).is_some() && !frames.is_own(frame)
    };
    let outermost = stack.iter().rposition(|&frame| is_in_library(frame))?;
    // A call may have jumped to another function, and left no frame of its own.
    let entry = frames.symbol(stack[outermost]);
    Some((
        stack[..=outermost]
            .iter()
            .rev()
            .find_map(|&frame| name(frame))
            .unwrap_or(if entry.is_empty() { "MPI" } else { entry }),
        outermost + 1,
    ))
}
