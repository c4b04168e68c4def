//! Every cache instance. Nothing is inferred from one CPU to another: hybrid cores differ.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::files::{COPIES_TRIED, CPUS, numbered, parsed, sharers};
use crate::gaps::{Cause, Fault, Gaps};
use crate::{Cache, CacheKind, IdSet, Root};

const WHAT: &str = "a cache of a CPU";

pub struct Caches {
    pub all: Vec<Cache>,
    /// The CPUs of each last-level cache.
    pub last_levels: Vec<IdSet>,
}

pub fn read(root: &Root, online: &IdSet, gaps: &mut Gaps) -> Caches {
    let mut all: Vec<Cache> = Vec::new();
    let mut known: HashSet<(u32, u32, CacheKind)> = HashSet::new();
    // For each CPU: how many caches it lists, how many have been found, and why one was not.
    let mut listed: HashMap<u32, usize> = HashMap::new();
    let mut found: HashMap<u32, usize> = HashMap::new();
    let mut faults: Vec<(u32, Fault)> = Vec::new();
    for cpu in online.iter() {
        let dir = format!("{CPUS}/cpu{cpu}/cache");
        let indices = numbered(root, &dir, "index").and_then(|indices| match indices.is_empty() {
            true => Err(Fault::new(&dir, Cause::Empty)),
            false => Ok(indices),
        });
        let Some(indices) = gaps.required("the caches of a CPU", indices) else { continue };
        listed.insert(cpu, indices.len());
        for index in indices.iter() {
            if found.get(&cpu) >= Some(&indices.len()) {
                break;
            }
            let is_known = |cpu, level, kind| known.contains(&(cpu, level, kind));
            match instance(root, (cpu, index), online, is_known, gaps) {
                Ok(Some(cache)) => {
                    for sharer in cache.cpus.iter() {
                        known.insert((sharer, cache.level, cache.kind));
                        *found.entry(sharer).or_default() += 1;
                    }
                    all.push(cache);
                }
                Ok(None) => {}
                Err(fault) => faults.push((cpu, fault)),
            }
        }
    }
    faults.retain(|(cpu, _)| found.get(cpu) < listed.get(cpu));
    let doubtful: HashSet<u32> = faults.iter().map(|(cpu, _)| *cpu).collect();
    faults.into_iter().for_each(|(_, fault)| gaps.add(WHAT, fault));
    all.sort_by_key(|cache| (cache.level, cache.kind, cache.cpus.first()));
    Caches { last_levels: last_levels(&all, &doubtful), all }
}

fn directory(cpu: u32, index: u32) -> String {
    format!("{CPUS}/cpu{cpu}/cache/index{index}")
}

fn identity(root: &Root, dir: &str) -> Result<(u32, CacheKind), Fault> {
    let level = |text: &str| text.parse().ok().filter(|level| (1..10).contains(level));
    Ok((parsed(root, &format!("{dir}/level"), level)?, parsed(root, &format!("{dir}/type"), kind)?))
}

/// `None` for a cache that another CPU has described already.
fn instance(
    root: &Root,
    (cpu, index): (u32, u32),
    online: &IdSet,
    is_known: impl Fn(u32, u32, CacheKind) -> bool,
    gaps: &mut Gaps,
) -> Result<Option<Cache>, Fault> {
    let dir = directory(cpu, index);
    let (level, kind) = identity(root, &dir)?;
    if is_known(cpu, level, kind) {
        return Ok(None);
    }
    let cpus = sharers(root, &dir, ["shared_cpu_list", "shared_cpu_map"], cpu, online)?;
    if cpus.iter().any(|sharer| is_known(sharer, level, kind)) {
        return Err(Fault::new(&format!("{dir}/shared_cpu_map"), Cause::Contradictory));
    }
    // Every sharer has a copy of each figure. The kernel writes 0 for one that it does not know.
    let mut figure = |what, name, parse: fn(&str) -> Option<u64>| {
        let read = |dir: &str| match parsed(root, &format!("{dir}/{name}"), parse)? {
            0 => Err(Fault::new(&format!("{dir}/{name}"), Cause::Zero)),
            figure => Ok(figure),
        };
        let others = cpus.iter().filter(|&other| other != cpu).take(COPIES_TRIED);
        let mut copies = (others.map(|other| directory(other, index)))
            .filter(|dir| identity(root, dir).is_ok_and(|found| found == (level, kind)));
        let found = read(&dir).or_else(|fault| copies.find_map(|dir| read(&dir).ok()).ok_or(fault));
        gaps.required(what, found)
    };
    let count = |text: &str| text.parse::<u32>().ok().map(u64::from);
    Ok(Some(Cache {
        level,
        kind,
        bytes: figure("the size of a cache", "size", bytes),
        line_bytes: figure("the line size of a cache", "coherency_line_size", count)
            .map(|n| n as u32),
        ways: figure("the ways of a cache", "ways_of_associativity", count).map(|n| n as u32),
        cpus,
    }))
}

fn kind(text: &str) -> Option<CacheKind> {
    match text.to_ascii_lowercase().as_str() {
        "data" => Some(CacheKind::Data),
        "instruction" => Some(CacheKind::Instruction),
        "unified" => Some(CacheKind::Unified),
        _ => None,
    }
}

fn bytes(text: &str) -> Option<u64> {
    let kibibytes: u64 = text.strip_suffix(['K', 'k'])?.parse().ok()?;
    kibibytes.checked_mul(1024)
}

/// Each CPU's outermost cache. Where one of its caches could not be read, that may have been the
/// outermost, unless it has one at the machine's highest level and others bear that level out.
fn last_levels(caches: &[Cache], doubtful: &HashSet<u32>) -> Vec<IdSet> {
    let for_data = || caches.iter().filter(|cache| cache.kind != CacheKind::Instruction);
    let mut outermost = HashMap::new();
    for cache in for_data() {
        outermost.extend(cache.cpus.iter().map(|cpu| (cpu, (cache.level, &cache.cpus))));
    }
    let sure = outermost.iter().filter(|(cpu, _)| !doubtful.contains(cpu));
    let highest = sure.map(|(_, (level, _))| *level).max();
    outermost.retain(|cpu, (level, _)| !doubtful.contains(cpu) || Some(*level) == highest);
    let firsts: BTreeSet<_> =
        outermost.values().map(|(level, cpus)| (*level, cpus.first())).collect();
    let own = |cache: &Cache| {
        let is_outermost = |cpu: &u32| outermost.get(cpu).is_some_and(|(l, _)| *l == cache.level);
        cache.cpus.iter().filter(is_outermost).collect()
    };
    for_data()
        .filter(|cache| firsts.contains(&(cache.level, cache.cpus.first())))
        .map(own)
        .collect()
}
