//! Turns settings into the words before a command. Each trial runs exactly those words.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::setting::{Kind, Setting};

/// A setting adds to the user's own value of these lists.
const LISTS: [&str; 2] = ["GLIBC_TUNABLES", "LD_PRELOAD"];

pub struct CommandLine {
    /// The word that starts eaves.
    pub eaves: String,
    pub environment: BTreeMap<String, String>,
    /// The ranks to start unless a setting has others.
    pub ranks: Option<usize>,
}

/// Writes runs of consecutive CPUs as ranges, and keeps the order.
fn cpu_list(cpus: &[u32]) -> String {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    Vec::from_iter(cpus.chunk_by(|a, b| a + 1 == *b).map(range)).join(",")
}

impl CommandLine {
    pub fn prefix(&self, settings: &[&Setting]) -> Vec<String> {
        let threads = settings.iter().find_map(|it| it.threads);
        let ranks = settings.iter().find_map(|it| it.ranks).or(self.ranks);
        // A policy for memory has CPUs only for want of a placement.
        let placement =
            settings.iter().filter(|it| !it.cpus.is_empty()).min_by_key(|it| it.kind == Kind::Numa);
        let cpus = placement.map(|it| &it.cpus[..threads.unwrap_or(usize::MAX).min(it.cpus.len())]);
        let mut variables = IndexMap::new();
        // Pinning sets the count only where the user has not.
        let needs_count =
            cpus.is_none() && ranks.is_none() || self.environment.contains_key("OMP_NUM_THREADS");
        variables
            .extend(threads.filter(|_| needs_count).map(|it| ("OMP_NUM_THREADS", it.to_string())));
        for (name, value) in settings.iter().flat_map(|it| &it.variables) {
            let own = self
                .environment
                .get(name)
                .filter(|it| LISTS.contains(&&name[..]) && !it.is_empty());
            variables.insert(name, own.map_or(value.clone(), |own| format!("{own}:{value}")));
        }
        let mut words = Vec::from_iter((!variables.is_empty()).then(|| "env".to_owned()));
        words.extend(variables.iter().map(|(name, value)| format!("{name}={value}")));
        let options = match (ranks, cpus) {
            (Some(ranks), _) => format!("mpirun -n {ranks} -t {} --", threads.unwrap_or(1)),
            (_, Some(cpus)) if settings.iter().any(|it| it.interleaves) => {
                format!("pin -C {} --memory interleave --", cpu_list(cpus))
            }
            (_, Some(cpus)) => format!("pin -C {} --", cpu_list(cpus)),
            (None, None) => return words,
        };
        words.push(self.eaves.clone());
        words.extend(options.split(' ').map(String::from));
        words
    }
}
