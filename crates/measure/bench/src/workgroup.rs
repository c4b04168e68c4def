//! Parses workgroups, `DOMAIN:SIZE[:THREADS[:CHUNK:STRIDE]][-ARRAY:DOMAIN[:OFFSET],…]`, and resolves
//! them to CPUs and NUMA nodes.

use std::str::FromStr;

use eaves_kernel::Kernel;
use eaves_result::Problem;
use eaves_text::{ValueError, units};
use eaves_topo::IdSet;

use crate::{BenchError, Host};

const FORM: &str = "expected DOMAIN:SIZE[:THREADS[:CHUNK:STRIDE]], such as S0:1GB:4";
const MAX_SHIFT: usize = 1 << 20;

/// A workgroup as the user typed it, before its domains are looked up.
#[derive(Debug, Clone, PartialEq)]
pub struct WorkgroupText {
    pub domain: String,
    pub bytes: u64,
    threads: Option<usize>,
    interleaving: Option<Interleaving>,
    arrays: Vec<ArrayText>,
}

/// Threads take `chunk` consecutive CPUs out of every `stride`.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Interleaving {
    chunk: usize,
    stride: usize,
}

/// The placement of one array, as the user typed it.
#[derive(Debug, Clone, PartialEq)]
struct ArrayText {
    /// The array's name or number.
    name: String,
    domain: String,
    shift: usize,
}

/// Threads that divide one working set among themselves.
#[derive(Debug, Clone, PartialEq)]
pub struct Workgroup {
    pub cpus: Vec<u32>,
    pub bytes: u64,
    pub placements: Vec<Placement>,
}

/// Where one array is allocated.
#[derive(Debug, Clone, PartialEq)]
pub struct Placement {
    /// The array's index in the kernel.
    pub array: usize,
    /// The NUMA nodes to allocate on. With `None`, first touch decides.
    pub nodes: Option<IdSet>,
    /// The offset from the array's aligned start, in elements.
    pub shift: usize,
}

impl FromStr for WorkgroupText {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        // A '-' right after a ':' is the sign of a number, so the error is then about that number.
        let dash = text
            .match_indices('-')
            .find(|(at, _)| text[..*at].contains(':') && !text[..*at].ends_with(':'));
        let (group, arrays) = text.split_at(dash.map_or(text.len(), |(at, _)| at));
        let count = |what: &str, word: &str| match word.parse::<usize>() {
            Ok(count @ 1..=1_000_000) => Ok(count),
            _ => Err(ValueError::new(format!(
                "{what} must be a whole number from 1 to a million, not '{word}'"
            ))),
        };
        let words: Vec<&str> = group.split(':').map(str::trim).collect();
        let (threads, interleaving) = match words[1..] {
            [_] => (None, None),
            [_, threads] => (Some(threads), None),
            [_, threads, chunk, stride] => {
                let (chunk, stride) = (count("the chunk", chunk)?, count("the stride", stride)?);
                (Some(threads), Some(Interleaving { chunk, stride }))
            }
            _ => return Err(ValueError::new(FORM)),
        };
        if interleaving.is_some_and(|it| it.chunk > it.stride) {
            return Err(ValueError::new("the chunk cannot be larger than the stride"));
        }
        let placed = |text: &str| {
            let words: Vec<&str> = text.split(':').map(str::trim).collect();
            let shift = match words[1..] {
                [_] => Some(0),
                [_, shift] => shift.parse().ok().filter(|&shift| shift <= MAX_SHIFT),
                _ => None,
            };
            let form = "after '-' comes ARRAY:DOMAIN[:OFFSET], such as 0:S0,1:S1, with offsets up to 1,048,576";
            let shift = shift.ok_or(ValueError::new(form))?;
            Ok(ArrayText { name: words[0].to_lowercase(), domain: words[1].to_owned(), shift })
        };
        Ok(Self {
            domain: words[0].to_owned(),
            bytes: units::parse_bytes(words[1])?,
            threads: threads.map(|word| count("the number of threads", word)).transpose()?,
            interleaving,
            arrays: arrays
                .get(1..)
                .into_iter()
                .flat_map(|list| list.split(','))
                .map(placed)
                .collect::<Result<_, ValueError>>()?,
        })
    }
}

impl WorkgroupText {
    /// Assigns CPUs and NUMA nodes. A later workgroup takes the CPUs that the earlier ones left. Within a
    /// domain, a core's SMT siblings are consecutive, unless `cores_first` is set.
    pub fn resolve(
        texts: &[Self],
        host: &Host,
        kernel: &Kernel,
        cores_first: bool,
    ) -> Result<Vec<Workgroup>, BenchError> {
        let arrays: Vec<&str> = kernel.arrays.iter().map(|array| array.name.as_str()).collect();
        Self::resolve_for_arrays(texts, host, &arrays, cores_first)
    }

    /// Like [`Self::resolve`], for a loop that is known only by the names of its arrays.
    pub fn resolve_for_arrays(
        texts: &[Self],
        host: &Host,
        arrays: &[&str],
        cores_first: bool,
    ) -> Result<Vec<Workgroup>, BenchError> {
        let mut taken = IdSet::default();
        let mut groups = Vec::new();
        for text in texts {
            let cpus = text.cpus(host, &taken, cores_first)?;
            taken = taken.iter().chain(cpus.iter().copied()).collect();
            groups.push(Workgroup {
                cpus,
                bytes: text.bytes,
                placements: text.placements(host, arrays)?,
            });
        }
        Ok(groups)
    }

    fn cpus(&self, host: &Host, taken: &IdSet, cores_first: bool) -> Result<Vec<u32>, BenchError> {
        let whole: IdSet = host.machine.select(&self.domain)?.cpus.into_iter().collect();
        let free = whole.difference(taken);
        let order = match cores_first && self.interleaving.is_none() {
            true => host.machine.smt_layers(&free).concat(),
            false => host.machine.cores_in(&free).concat(),
        };
        let threads = self.threads.unwrap_or(order.len());
        if threads > order.len() || order.is_empty() {
            let others = if free == whole { "" } else { " that no earlier workgroup has" };
            let cause = format!(
                "{} has {} allowed CPUs{others}, too few for {} threads",
                self.domain,
                order.len(),
                threads.max(1),
            );
            let remedy = "each thread needs a CPU of its own; eaves topo shows the domains";
            return Err(Problem::new(cause, remedy).into());
        }
        // When the stride runs past the end, it wraps around to the CPUs that it skipped.
        let Interleaving { chunk, stride } =
            self.interleaving.unwrap_or(Interleaving { chunk: 1, stride: 1 });
        let mut positions: Vec<usize> = (0..order.len()).collect();
        positions.sort_by_key(|position| position % stride / chunk);
        Ok(positions[..threads].iter().map(|&position| order[position]).collect())
    }

    fn placements(&self, host: &Host, arrays: &[&str]) -> Result<Vec<Placement>, BenchError> {
        let mut placements: Vec<Placement> = Vec::new();
        for ArrayText { name, domain, shift } in &self.arrays {
            let numbered = || arrays.iter().enumerate();
            let Some((array, _)) =
                numbered().find(|(n, array)| *array == name || n.to_string() == *name)
            else {
                let known = numbered().map(|(n, array)| format!("{array} or {n}"));
                let known = known.collect::<Vec<_>>().join(", ");
                let cause = format!("the kernel has no array '{name}'");
                return Err(Problem::new(cause, format!("choose from {known}")).into());
            };
            if placements.iter().any(|placement| placement.array == array) {
                return Err(BenchError::Request(format!(
                    "the array {} is placed twice",
                    arrays[array]
                )));
            }
            placements.push(Placement { array, nodes: host.nodes_of(domain)?, shift: *shift });
        }
        Ok(placements)
    }
}

impl Host {
    /// The NUMA nodes with memory that this process may use.
    pub fn memory_nodes(&self) -> IdSet {
        let allowed = self.machine.limits.allowed_nodes.as_ref();
        let nodes = self.machine.nodes.iter().filter(|node| node.memory_bytes != Some(0));
        nodes
            .map(|node| node.id)
            .filter(|&id| allowed.is_none_or(|nodes| nodes.contains(id)))
            .collect()
    }

    /// The NUMA nodes of a domain, or of `nodeN`, which may have no CPUs. Returns `None` if there is only
    /// one node to choose from.
    pub fn nodes_of(&self, domain: &str) -> Result<Option<IdSet>, BenchError> {
        let usable = self.memory_nodes();
        let nodes: IdSet =
            match domain.to_lowercase().strip_prefix("node").and_then(|id| id.parse().ok()) {
                Some(node) => [node].into_iter().collect(),
                None => {
                    let cpus = self.machine.select(domain)?.cpus;
                    cpus.iter().filter_map(|&cpu| self.machine.cpu(cpu)?.numa).collect()
                }
            };
        match nodes.intersection(&usable) {
            _ if usable.len() <= 1 && nodes.is_subset(&usable) => Ok(None),
            nodes if !nodes.is_empty() => Ok(Some(nodes)),
            _ => Err(Problem::new(
                format!("{domain} has no memory that this process may use"),
                format!("choose from nodes {usable}, as in node0"),
            )
            .into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use eaves_result::Precision;
    use proptest::prelude::*;

    use super::*;
    use crate::host::tests::two_sockets;

    fn resolve(texts: &[&str]) -> Result<Vec<Workgroup>, Box<dyn std::error::Error>> {
        let (host, texts) =
            (two_sockets(), texts.iter().map(|text| text.parse()).collect::<Result<Vec<_>, _>>()?);
        let kernel = host.load_kernel("copy", Precision::Double).unwrap();
        Ok(WorkgroupText::resolve(&texts, &host, &kernel, false)?)
    }

    #[test]
    fn threads_follow_chunk_and_stride_and_never_share_a_cpu() {
        let cpus =
            |texts| resolve(texts).unwrap().into_iter().map(|group| group.cpus).collect::<Vec<_>>();
        assert_eq!(cpus(&["S1:1MB:3"]), [[4, 12, 5]]);
        assert_eq!(cpus(&["s0:1MB:6:1:2"]), [[0, 1, 2, 3, 8, 9]]);
        assert_eq!(cpus(&["N:1MB:4:2:8"]), [[0, 8, 4, 12]]);
        assert_eq!(cpus(&["cores:1MB:2"]), [[0, 1]]);
        assert_eq!(cpus(&["2-3:1MB"]), [[2, 3]]);
        assert_eq!(cpus(&["S0:1MB:2", "S0:1kB:1", "S1:1kB:1"]), [vec![0, 8], vec![1], vec![4]]);
    }

    #[test]
    fn arrays_are_placed_by_number_or_name() {
        let placed = |array, node: u32, shift| Placement {
            array,
            nodes: Some([node].into_iter().collect()),
            shift,
        };
        assert_eq!(
            resolve(&["S0:1GB:1-0:S1,B:node0:3"]).unwrap()[0].placements,
            [placed(0, 1, 0), placed(1, 0, 3)]
        );
    }

    #[test]
    fn each_refusal_names_its_cause() {
        for (text, cause) in [
            ("S0", "expected DOMAIN:SIZE"),
            ("S0:100", "with its unit"),
            ("S0:-1MB", "above zero"),
            ("S0:1MB:0", "number of threads"),
            ("S0:1MB:9", "8 allowed CPUs, too few for 9"),
            ("S0:1MB:2:1", "expected DOMAIN:SIZE"),
            ("S0:1MB:2:3:2", "larger than the stride"),
            ("S2:1MB", "no such domain"),
            ("S0:1MB-2:S0", "a or 0, b or 1"),
            ("S0:1MB-a:S0,0:S1", "placed twice"),
            ("S0:1MB-a:node2", "no memory"),
            ("S0:1MB-", "ARRAY:DOMAIN"),
        ] {
            let refusal = resolve(&[text]).unwrap_err().to_string();
            assert!(refusal.contains(cause), "{text}: {refusal}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, ..eaves_testkit::seeded() })]

        #[test]
        fn any_text_gives_distinct_cpus_or_is_refused(text in "(N|S1|é|):(1MB|0B|)([-:,]([0-9]|a|S0|é|)){0,5}") {
            for Workgroup { cpus, bytes, .. } in resolve(&[&text]).unwrap_or_default() {
                prop_assert!(bytes > 0 && !cpus.is_empty() && IdSet::from_iter(cpus.clone()).len() == cpus.len());
            }
        }
    }
}
