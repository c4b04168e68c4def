//! Turns the workgroups of `-w` and `-W` into threads, vector lengths and page placements.

use anyhow::ensure;
use eaves_bench::{Host, Placement, Workgroup, WorkgroupText};
use eaves_result::Problem;

use super::benchmark::Benchmark;
use crate::options::Options;

/// A workgroup as it was typed, and as it runs.
pub struct Group {
    pub domain: String,
    /// Whether it was given with `-W`, so that each thread's data is on that thread's NUMA node.
    pub is_local: bool,
    pub threads: Workgroup,
    /// The requested elements of each stream, summed over all threads.
    pub asked_elements: u64,
    /// The elements of each stream that each thread processes.
    pub elements_each: u64,
}

/// Resolves every `-w` and `-W`, rounding each size down to whole loop strides.
pub fn groups(options: &Options, test: &Benchmark, host: &Host) -> anyhow::Result<Vec<Group>> {
    let typed: Vec<_> = options.in_order().filter(|(name, _)| ["w", "W"].contains(name)).collect();
    ensure!(
        !typed.is_empty(),
        Problem::fixed("there is no workgroup", "add -w S0:1GB, or -W S0:1GB:4")
    );
    let parse = |&(flag, text): &(&str, &str)| {
        text.parse().map_err(|why| anyhow::anyhow!("-{flag} {text}: {why}"))
    };
    let texts: Vec<WorkgroupText> = typed.iter().map(parse).collect::<Result<_, _>>()?;
    let names: Vec<String> =
        (0..test.properties.streams).map(|stream| format!("str{stream}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let resolved = WorkgroupText::resolve_for_arrays(&texts, host, &names, false)?;

    let group =
        |((&(flag, typed), text), mut threads): ((&(&str, &str), WorkgroupText), Workgroup)| {
            let (is_local, count) = (flag == "W", threads.cpus.len() as u64);
            let bytes_each = (test.properties.streams * test.properties.element.bytes()) as u64;
            let asked_elements = threads.bytes / bytes_each;
            let elements_each =
                asked_elements / count / test.properties.stride * test.properties.stride;
            let min_bytes = test.properties.stride * count * bytes_each;
            ensure!(
                elements_each > 0,
                "-{flag} {typed}: this kernel needs {min_bytes} bytes for {count} thread(s)"
            );
            let at_first =
                host.nodes_of(&threads.cpus[0].to_string()).ok().flatten().filter(|_| !is_local);
            for stream in 0..test.properties.streams {
                if threads.placements.iter().all(|placed| placed.array != stream) {
                    threads.placements.push(Placement {
                        array: stream,
                        nodes: at_first.clone(),
                        shift: 0,
                    });
                }
            }
            threads
                .placements
                .iter_mut()
                .for_each(|placed| placed.array = test.array_of(placed.array));
            Ok(Group { domain: text.domain, is_local, threads, asked_elements, elements_each })
        };
    typed.iter().zip(texts).zip(resolved).map(group).collect()
}
