//! Sums the sampled uses of data by code and array.

use std::collections::{BTreeMap, HashMap, HashSet};

use eaves_profile::data::{Array, ArrayUse, Data};
use eaves_profile::{Counts, SourceLocation};
use eaves_sample::Stack;
use eaves_window::{Extent, SiteUse, Storage, Traced, UseKey};
use indexmap::IndexMap;

use crate::blocks::Seen;
use crate::code_map::{CodeMap, WAITING};
use crate::counts;

/// One site's use of one array.
struct Part {
    code: usize,
    array: usize,
    key: UseKey<usize>,
    visits: usize,
    counts: Counts,
}

/// Also returns the stacks that the allocations refer to.
pub fn of(processes: &[Traced], seen: &Seen<'_>, map: &mut CodeMap) -> (Data, Vec<Stack>) {
    let (mut storages, mut parts) = (IndexMap::<&Storage, Extent>::new(), Vec::new());
    for traced in processes {
        let mut indices = HashMap::new();
        for (key, own) in &traced.data.sites {
            let array = *indices.entry(key.target).or_insert_with(|| {
                let (storage, extent) =
                    traced.data.storages.get_index(key.target).expect("a use has its storage");
                let entry = storages.entry(storage);
                let (index, sum) = (entry.index(), entry.or_default());
                (sum.bytes, sum.frees) = (sum.bytes.max(extent.bytes), sum.frees + extent.frees);
                index
            });
            parts.extend(part(traced, seen, *key, own, array));
        }
    }
    // Cold caches miss for arrays that would be in them.
    let warm: HashSet<usize> =
        parts.iter().filter(|it| !it.key.is_cold).map(|it| it.code).collect();
    parts.retain(|it| it.code != WAITING && it.key.is_cold != warm.contains(&it.code));
    let mut stacks = Vec::new();
    let arrays = storages.into_iter().map(|(it, extent)| array(it, extent, map, &mut stacks));
    (Data { arrays: arrays.collect(), uses: sum(parts) }, stacks)
}

fn part(
    traced: &Traced,
    seen: &Seen<'_>,
    key: UseKey<usize>,
    own: &SiteUse,
    array: usize,
) -> Option<Part> {
    let (block, members) = seen.blocks.get(&key.place)?;
    let (record, mut counts) = (block.view.sites().nth(key.site)?, Counts::default());
    counts::add_site(&mut counts, &record, own.tally());
    let instruction = usize::from(record.instruction);
    let operands = traced.activity.blocks.get(&key.place)?.code.operands.iter();
    let per_unit = block.view.instructions().nth(instruction)?.per_unit;
    let varying =
        own.tally().units.get() as f64 * f64::from(per_unit.load_bytes.max(per_unit.store_bytes));
    for operand in operands.filter(|it| it.site == key.site) {
        let bytes = if varying > 0.0 { varying } else { (own.executions * operand.bytes) as f64 };
        counts.access_bytes +=
            bytes * f64::from(u8::from(operand.loads) + u8::from(operand.stores));
        counts.store_bytes += if operand.stores { bytes } else { 0.0 };
    }
    Some(Part { code: members.get(instruction)?.code, array, key, visits: own.visits, counts })
}

fn sum(parts: Vec<Part>) -> Vec<ArrayUse> {
    let mut at_site = HashMap::<_, f64>::new();
    parts.iter().for_each(|it| {
        *at_site.entry((it.key.place, it.key.site)).or_default() += it.counts.access_bytes
    });
    let mut sums = BTreeMap::<_, (Counts, f64)>::new();
    for Part { code, array, key, visits, counts } in parts {
        // This is the error of a share of time, for visits of random length. A loop's sites all err together.
        let share = counts.access_bytes / at_site[&(key.place, key.site)].max(1.0);
        let (sum, doubt) = sums.entry((code, array)).or_default();
        *doubt += counts.access_bytes * 2.0 * (1.0 - share) * (2.0 / visits as f64).sqrt();
        sum.add(&counts);
    }
    let finish = |((code, array), (counts, doubt)): (_, (Counts, f64))| ArrayUse {
        code,
        array,
        error: doubt / counts.access_bytes.max(1.0),
        counts,
    };
    sums.into_iter().map(finish).collect()
}

fn array(storage: &Storage, extent: Extent, map: &mut CodeMap, stacks: &mut Vec<Stack>) -> Array {
    match storage {
        Storage::Allocation(stack) => {
            stacks.push(*stack);
            Array::Allocation { stack: stacks.len() - 1, bytes: extent.bytes, frees: extent.frees }
        }
        Storage::Variable(path, addresses) => Array::Variable {
            name: String::new(),
            module: map.module(path),
            address: addresses.start,
            bytes: addresses.end - addresses.start,
            source: SourceLocation::default(),
        },
        Storage::File(path) => Array::File(path.to_string_lossy().into()),
        Storage::Stacks => Array::Stacks,
        Storage::Heap => Array::Heap,
        Storage::Other => Array::Other,
    }
}
