//! Renders the machine's topology, from sockets down to CPUs, with the threads that ran on each.

use std::collections::BTreeMap;

use eaves_report::{CpuUse, Document};
use maud::{Markup, html};

use crate::commands::report::format::amount;

const MAX_THREADS: usize = 3;

/// A level of the topology, by which CPUs are grouped.
struct Grouping {
    name: &'static str,
    id_of: fn(&CpuUse) -> Option<u32>,
}

const GROUPINGS: [Grouping; 4] = [
    Grouping { name: "Socket", id_of: |cpu| cpu.socket },
    Grouping { name: "NUMA node", id_of: |cpu| cpu.numa },
    Grouping { name: "Last-level cache", id_of: |cpu| cpu.llc },
    Grouping { name: "Core", id_of: |cpu| cpu.core },
];

pub fn section(document: &Document) -> Markup {
    let elapsed = document.regions.first().and_then(|whole| whole.value("seconds"));
    html! {
        p.hint { "Each CPU shows the share of the native run that it spent in the program's own code, and the threads that ran there. The program was not allowed to use a CPU with a dashed border." }
        div.machine { (parts(document.placement.iter().collect(), &GROUPINGS, elapsed)) }
    }
}

fn parts(cpus: Vec<&CpuUse>, inner: &[Grouping], elapsed: Option<f64>) -> Markup {
    let Some((Grouping { name, id_of }, inner)) = inner.split_first() else {
        return html! { @for one in cpus { (cpu(one, elapsed)) } };
    };
    let mut groups: BTreeMap<Option<u32>, Vec<&CpuUse>> = BTreeMap::new();
    cpus.into_iter().for_each(|cpu| groups.entry(id_of(cpu)).or_default().push(cpu));
    html! {
        @for (id, members) in groups {
            @if let Some(id) = id {
                div.part { small { (name) " " (id) } div.machine { (parts(members, inner, elapsed)) } }
            } @else { (parts(members, inner, elapsed)) }
        }
    }
}

fn cpu(cpu: &CpuUse, elapsed: Option<f64>) -> Markup {
    let busy = elapsed
        .map(|elapsed| (100.0 * cpu.threads.values().sum::<f64>() / elapsed).clamp(0.0, 100.0));
    let busy = busy.filter(|_| !cpu.threads.is_empty());
    let mut threads: Vec<_> = cpu.threads.iter().collect();
    threads.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    html! {
        div.cpu.bar.barred[!cpu.allowed] style=[busy.map(|it| format!("--share:{it:.0}%"))] {
            strong { "CPU " (cpu.id) } @if let Some(busy) = busy { " " (format!("{busy:.0}%")) }
            @for (number, seconds) in threads.iter().take(MAX_THREADS) { small { "thread " (number) ": " (amount(**seconds, "s")) } }
            @if threads.len() > MAX_THREADS { small { "and " (threads.len() - MAX_THREADS) " more" } }
        }
    }
}
