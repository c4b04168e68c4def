//! Puts the stacks of a pool's workers below the code that gave them their work.
//!
//! A worker of OpenMP or of a BLAS library starts in that library. The thread that started the work runs
//! a share of it too, so its stack at about the same time has the callers.

use eaves_profile::{FrameKind, Role, ThreadState};
use rustc_hash::{FxHashMap, FxHashSet};

use super::observed::{Observed, by_distance};
use super::symbols::Symbols;

/// How many stacks around a worker's are searched for one with the same work.
const MAX_NEIGHBOURS: usize = 1000;

/// What a stack has of pools.
#[derive(Clone, Default)]
struct Outline {
    /// Its compiled functions, the outermost first.
    functions: Vec<usize>,
    /// The modules among them that have workers.
    pools: Vec<usize>,
    /// The pool that it starts in.
    own_pool: Option<usize>,
    /// Its outermost function outside that pool and the system's libraries.
    task: Option<usize>,
    /// Whether it has only the worker's own loop, and what that calls in the system's libraries.
    is_between_tasks: bool,
}

fn outline(symbols: &mut Symbols<'_>, callers: Option<usize>, leaf: usize) -> Outline {
    let frames = symbols.list(callers).into_iter().map(|frame| &symbols.frames[frame]);
    let compiled = frames.filter(|frame| frame.kind == FrameKind::Compiled);
    let functions: Vec<usize> = compiled.filter_map(|frame| frame.function).chain([leaf]).collect();
    let roles: Vec<Role> = functions.iter().map(|&function| symbols.role(function)).collect();
    let members =
        || functions.iter().zip(&roles).map(|(&it, &role)| (it, symbols.module(it), role));
    let starts_natively =
        symbols.list(callers).first().is_none_or(|&it| symbols.frames[it].function.is_some());
    let own_pool = members()
        .next()
        .filter(|(.., role)| starts_natively && role.has_workers())
        .map(|(_, it, _)| it);
    let is_task = |&(_, module, role): &(usize, usize, Role)| {
        Some(module) != own_pool && role != Role::System
    };
    Outline {
        pools: members()
            .filter(|(.., role)| role.has_workers())
            .map(|(_, module, _)| module)
            .collect(),
        own_pool,
        task: members().find(is_task).map(|(function, ..)| function),
        is_between_tasks: roles[1..].iter().all(|&role| role == Role::System),
        functions,
    }
}

/// `is_spinning` tells whether a stack's innermost code only waits.
pub fn graft_workers(
    all: &mut [Observed<'_>],
    symbols: &mut Symbols<'_>,
    is_spinning: impl Fn(&Observed<'_>) -> bool,
) {
    let key = |stack: &Observed<'_>| (stack.callers, stack.function);
    let mut outlines: FxHashMap<_, Outline> = FxHashMap::default();
    all.iter().for_each(|it| {
        _ = outlines.entry(key(it)).or_insert_with(|| outline(symbols, it.callers, it.function))
    });
    let of: Vec<&Outline> = all.iter().map(|stack| &outlines[&key(stack)]).collect();
    let tid = |index: usize| all[index].sample.task.tid;
    let workers: FxHashSet<u32> = (0..all.len())
        .filter(|&it| of[it].own_pool.is_some() && tid(it) != all[it].sample.task.pid)
        .map(tid)
        .collect();
    let users: FxHashSet<u32> =
        (0..all.len()).filter(|&it| !of[it].pools.is_empty()).map(tid).collect();
    let mut starters: FxHashMap<u32, Vec<usize>> = FxHashMap::default();
    for index in
        (0..all.len()).filter(|&it| users.contains(&tid(it)) && !workers.contains(&tid(it)))
    {
        starters.entry(all[index].sample.task.pid).or_default().push(index);
    }
    let (mut grafted, mut changes) = (FxHashMap::default(), Vec::new());
    for (index, stack) in all.iter().enumerate().filter(|&(index, _)| workers.contains(&tid(index)))
    {
        let (own, span) = (of[index], &stack.sample.span);
        let (Some(pool), Some(starters)) = (own.own_pool, starters.get(&stack.sample.task.pid))
        else {
            continue;
        };
        // A worker that waits belongs to a call only while that call lasts.
        let is_asleep = matches!(stack.sample.state, ThreadState::Asleep(_));
        let waits = own.is_between_tasks || is_spinning(stack) || is_asleep;
        // A library may have far more workers than it has work for.
        if is_asleep && own.task.is_none() && symbols.role(own.functions[0]) != Role::OpenMp {
            continue;
        }
        let reach = if waits && own.task.is_none() { 1 } else { MAX_NEIGHBOURS };
        let near = || {
            by_distance(all, starters, span.start.midpoint(span.end)).take(reach).map(|(it, _)| it)
        };
        let shares = |function: usize| {
            near().find(|&it| of[it].pools.contains(&pool) && of[it].functions.contains(&function))
        };
        let in_pool = || near().find(|&it| of[it].pools.contains(&pool));
        let starter = own.task.map_or_else(in_pool, shares);
        if let Some(starter) = starter.map(|it| &all[it]).filter(|_| stack.callers.is_some()) {
            let pair = (key(stack), key(starter));
            changes.push((
                index,
                *grafted.entry(pair).or_insert_with(|| graft(symbols, stack, starter, pool)),
                starter.sample.task.tid,
            ));
        }
    }
    changes.into_iter().for_each(|(index, callers, tid)| {
        (all[index].callers, all[index].starter) = (callers, Some(tid))
    });
}

/// The worker's callers: the starter's up to the first function that both have, and then its own.
fn graft(
    symbols: &mut Symbols<'_>,
    worker: &Observed<'_>,
    starter: &Observed<'_>,
    pool: usize,
) -> Option<usize> {
    let (own, mut outer) = (symbols.list(worker.callers), symbols.list(starter.callers));
    outer.push(symbols.frames_at(starter.sample.stack.leaf)[0]);
    let function = |frame: &usize| symbols.frames[*frame].function;
    let entry =
        outer.iter().position(|it| function(it).is_some_and(|it| symbols.module(it) == pool))?;
    let inner = own.iter().position(|it| function(it) != function(&own[0])).unwrap_or(own.len());
    let functions = own.iter().map(function).chain([Some(worker.function)]).enumerate().skip(inner);
    let common = functions.filter(|(_, it)| it.is_some()).find_map(|(position, own)| {
        Some((entry + outer[entry..].iter().position(|it| function(it) == own)?, position))
    });
    let (end, start) = common.unwrap_or((entry + 1, inner));
    symbols.extended(None, [&outer[..end], &own[start..]].concat())
}
