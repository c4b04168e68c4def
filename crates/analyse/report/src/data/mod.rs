//! Computes the rows of arrays, and tells verdicts which arrays they are about.

mod naming;
mod traffic;

use eaves_profile::data::Array;
use eaves_profile::{Counts, Profile};
use eaves_result::{Figure, Origin};
use indexmap::IndexMap;

use self::naming::Namer;
use crate::document::{Document, Row};
use crate::figures::Figures;
use crate::kinds::{Scope, Storage};

pub const MAX_ARRAYS: usize = 100;
/// An array needs this share of some level's traffic to be listed.
const MIN_SHARE: f64 = 0.002;
/// A verdict names up to this many arrays, each with at least this share of its evidence.
const MAX_NAMED: usize = 4;
const MIN_NAMED_SHARE: f64 = 0.1;
/// A site's memory counts as being allocated again and again once this many of its blocks were freed.
const MIN_FREES: u64 = 2;

/// The arrays that one place allocates or declares.
struct Group {
    row: Row,
    bytes: Option<u64>,
    frees: u64,
}

#[derive(Default)]
pub struct Arrays {
    groups: Vec<Group>,
    /// The estimated counts of each code and group.
    uses: IndexMap<(usize, usize), Counts>,
}

/// The indices of the arrays that may be listed or named.
pub fn significant(profile: &Profile) -> Vec<usize> {
    let mut sums = vec![Counts::default(); profile.data.arrays.len()];
    traffic::estimate(profile).for_each(|(own, counts)| sums[own.array].add(&counts));
    let shares = traffic::largest_shares(&sums);
    (0..sums.len()).filter(|&it| shares[it] >= MIN_SHARE / 10.0).collect()
}

impl Arrays {
    pub fn new(profile: &Profile) -> Self {
        let (namer, mut groups) = (Namer::new(profile), IndexMap::new());
        let group_of = Vec::from_iter(profile.data.arrays.iter().map(|array| {
            let (key, row) = namer.name(array);
            let entry = groups.entry(key);
            let (index, group) =
                (entry.index(), entry.or_insert(Group { row, bytes: None, frees: 0 }));
            if let Array::Allocation { bytes, .. } | Array::Variable { bytes, .. } = array {
                *group.bytes.get_or_insert(0) += bytes;
            }
            group.frees += if let Array::Allocation { frees, .. } = array { *frees } else { 0 };
            index
        }));
        let mut uses = IndexMap::<_, Counts>::new();
        for (own, counts) in traffic::estimate(profile) {
            uses.entry((own.code, group_of[own.array])).or_default().add(&counts);
        }
        Self { groups: groups.into_values().collect(), uses }
    }

    pub fn add_to(&self, add_traffic: impl Fn(&Counts, &mut Figures), document: &mut Document) {
        let mut sums = vec![Counts::default(); self.groups.len()];
        self.uses.iter().for_each(|(&(_, group), counts)| sums[group].add(counts));
        let shares = traffic::largest_shares(&sums);
        for ((group, counts), _) in
            self.groups.iter().zip(&sums).zip(shares).filter(|(_, it)| *it >= MIN_SHARE)
        {
            let (mut row, mut figures) = (group.row.clone(), Figures::default());
            group
                .bytes
                .inspect(|&it| figures.put("bytes", Figure::new(it as f64, Origin::Measured)));
            add_traffic(counts, &mut figures);
            figures.finish(&mut row, &mut document.figures);
            document.data.push(row);
        }
        keep_busiest(&mut document.data);
    }

    /// Names the arrays that have most of some amount in this code, each part with its weight.
    pub fn behind(&self, parts: &[(usize, f64)], amount: impl Fn(&Counts) -> f64) -> Vec<String> {
        self.leading(parts, |_, counts| amount(counts))
    }

    /// Names the arrays that this code writes, and that are freed and allocated again.
    pub fn recycled_by(&self, parts: &[(usize, f64)]) -> Vec<String> {
        self.leading(
            parts,
            |group, counts| if group.frees >= MIN_FREES { counts.store_bytes } else { 0.0 },
        )
    }

    fn leading(
        &self,
        parts: &[(usize, f64)],
        amount: impl Fn(&Group, &Counts) -> f64,
    ) -> Vec<String> {
        let mut sums = Vec::from_iter(self.groups.iter().map(|it| (it, 0.0)));
        for (&(code, group), counts) in &self.uses {
            let weight: f64 = parts.iter().filter(|(own, _)| *own == code).map(|(_, it)| it).sum();
            sums[group].1 += weight * amount(&self.groups[group], counts);
        }
        let least = MIN_NAMED_SHARE * sums.iter().map(|(_, it)| it).sum::<f64>();
        let is_named = |row: &Row| row.scope != Scope::Data(Storage::Other);
        sums.retain(|(group, sum)| *sum > least && is_named(&group.row));
        sums.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        sums.iter().take(MAX_NAMED).map(|(group, _)| naming::label(&group.row)).collect()
    }
}

/// Sorts arrays by their traffic beyond L1, in which a byte counts once for each level that it passes.
pub fn keep_busiest(rows: &mut Vec<Row>) {
    let traffic = |row: &Row| -> f64 {
        ["l2_bytes", "l3_bytes", "mem_bytes"].iter().filter_map(|it| row.value(it)).sum()
    };
    rows.sort_by(|a, b| traffic(b).total_cmp(&traffic(a)));
    rows.truncate(MAX_ARRAYS);
}

/// Joins the names of arrays as a sentence does.
pub fn enumerated(names: &[String]) -> Option<String> {
    Some(match names.split_last()? {
        (only, []) => only.clone(),
        (last, others) => format!("{} and {last}", others.join(", ")),
    })
}
