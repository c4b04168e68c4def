//! Reads every cache instance. Nothing is inferred from one CPU to another, as hybrid cores differ.

use std::collections::{BTreeSet, HashMap, HashSet};

use eaves_result::IdSet;

use super::files::{CPUS, MAX_COPIES_TRIED, numbered, parsed, sharing_cpus};
use crate::machine::{Cache, CacheKind};
use crate::root::Root;
use crate::unknown::{FileError, FileErrorKind, Unknowns};

const WHAT: &str = "a cache of a CPU";

pub struct Caches {
    pub all: Vec<Cache>,
    /// The CPUs of each last-level cache.
    pub last_levels: Vec<IdSet>,
}

pub fn read(root: &Root, online: &IdSet, unknowns: &mut Unknowns) -> Caches {
    let mut all: Vec<Cache> = Vec::new();
    let mut known: HashSet<(u32, u32, CacheKind)> = HashSet::new();
    // These record, per CPU, how many caches sysfs lists, how many were read, and why one failed.
    let mut listed: HashMap<u32, usize> = HashMap::new();
    let mut found: HashMap<u32, usize> = HashMap::new();
    let mut failures: Vec<(u32, FileError)> = Vec::new();
    for cpu in online.iter() {
        let dir = format!("{CPUS}/cpu{cpu}/cache");
        let indices = numbered(root, &dir, "index").and_then(|indices| match indices.is_empty() {
            true => Err(FileError::new(&dir, FileErrorKind::Empty)),
            false => Ok(indices),
        });
        let Some(indices) = unknowns.required("the caches of a CPU", indices) else { continue };
        listed.insert(cpu, indices.len());
        for index in indices.iter() {
            if found.get(&cpu) >= Some(&indices.len()) {
                break;
            }
            let is_known = |cpu, level, kind| known.contains(&(cpu, level, kind));
            match instance(root, cpu, index, online, is_known, unknowns) {
                Ok(Some(cache)) => {
                    for sharer in cache.cpus.iter() {
                        known.insert((sharer, cache.level, cache.kind));
                        *found.entry(sharer).or_default() += 1;
                    }
                    all.push(cache);
                }
                Ok(None) => {}
                Err(failure) => failures.push((cpu, failure)),
            }
        }
    }
    failures.retain(|(cpu, _)| found.get(cpu) < listed.get(cpu));
    let doubtful: HashSet<u32> = failures.iter().map(|(cpu, _)| *cpu).collect();
    failures.into_iter().for_each(|(_, failure)| unknowns.add(WHAT, failure));
    all.sort_by_key(|cache| (cache.level, cache.kind, cache.cpus.first()));
    Caches { last_levels: last_levels(&all, &doubtful), all }
}

fn directory(cpu: u32, index: u32) -> String {
    format!("{CPUS}/cpu{cpu}/cache/index{index}")
}

fn identity(root: &Root, dir: &str) -> Result<(u32, CacheKind), FileError> {
    let level = |text: &str| text.parse().ok().filter(|level| (1..10).contains(level));
    Ok((parsed(root, &format!("{dir}/level"), level)?, parsed(root, &format!("{dir}/type"), kind)?))
}

/// Reads one cache of a CPU. Returns `None` if it was already read through another CPU.
fn instance(
    root: &Root,
    cpu: u32,
    index: u32,
    online: &IdSet,
    is_known: impl Fn(u32, u32, CacheKind) -> bool,
    unknowns: &mut Unknowns,
) -> Result<Option<Cache>, FileError> {
    let dir = directory(cpu, index);
    let (level, kind) = identity(root, &dir)?;
    if is_known(cpu, level, kind) {
        return Ok(None);
    }
    let cpus = sharing_cpus(root, &dir, ["shared_cpu_list", "shared_cpu_map"], cpu, online)?;
    if cpus.iter().any(|sharer| is_known(sharer, level, kind)) {
        return Err(FileError::new(&format!("{dir}/shared_cpu_map"), FileErrorKind::Contradictory));
    }
    // Each sharing CPU has a copy of every attribute. The kernel writes 0 for an unknown one.
    let mut figure = |what, name, parse: fn(&str) -> Option<u64>| {
        let read = |dir: &str| match parsed(root, &format!("{dir}/{name}"), parse)? {
            0 => Err(FileError::new(&format!("{dir}/{name}"), FileErrorKind::Zero)),
            figure => Ok(figure),
        };
        let others = cpus.iter().filter(|&other| other != cpu).take(MAX_COPIES_TRIED);
        let mut copies = (others.map(|other| directory(other, index)))
            .filter(|dir| identity(root, dir).is_ok_and(|found| found == (level, kind)));
        let found =
            read(&dir).or_else(|failure| copies.find_map(|dir| read(&dir).ok()).ok_or(failure));
        unknowns.required(what, found)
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

/// Groups the CPUs by last-level cache. The `doubtful` CPUs have an unreadable cache, which may be
/// their last level, so they count only if they reach the highest level of the other CPUs.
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
