//! Every cache instance. Nothing is inferred from one CPU to another: hybrid cores differ.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::files::{CPUS, numbered, parsed, sharers, value};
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
            match instance(root, &format!("{dir}/index{index}"), cpu, online, is_known, gaps) {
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

/// `None` for a cache that another CPU has described already.
fn instance(
    root: &Root,
    dir: &str,
    cpu: u32,
    online: &IdSet,
    is_known: impl Fn(u32, u32, CacheKind) -> bool,
    gaps: &mut Gaps,
) -> Result<Option<Cache>, Fault> {
    let file = |name| format!("{dir}/{name}");
    let level =
        parsed(root, &file("level"), |text| text.parse().ok().filter(|n| (1..10).contains(n)))?;
    let kind = parsed(root, &file("type"), kind)?;
    if is_known(cpu, level, kind) {
        return Ok(None);
    }
    let cpus = sharers(root, dir, ["shared_cpu_list", "shared_cpu_map"], cpu, online)?;
    if cpus.iter().any(|sharer| is_known(sharer, level, kind)) {
        return Err(Fault::new(&file("shared_cpu_list"), Cause::Contradictory));
    }
    let bytes = gaps.required("the size of a cache", parsed(root, &file("size"), bytes));
    // The kernel leaves these out, or writes 0, where the firmware does not say.
    let mut count = |what, name| gaps.optional(what, value(root, &file(name))).filter(|&n| n > 0);
    Ok(Some(Cache {
        level,
        kind,
        bytes,
        line_bytes: count("the line size of a cache", "coherency_line_size"),
        ways: count("the ways of a cache", "ways_of_associativity"),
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
    kibibytes.checked_mul(1024).filter(|&bytes| bytes > 0)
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
