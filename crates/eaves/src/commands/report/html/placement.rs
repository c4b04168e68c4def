//! The machine, from sockets down to CPUs, with the threads that ran on each.

use std::collections::BTreeMap;

use eaves_report::{CpuUse, Document};
use maud::{Markup, html};

use crate::commands::report::words::amount;

const MOST_THREADS: usize = 3;

type Part = (&'static str, fn(&CpuUse) -> Option<u32>);
const PARTS: [Part; 4] = [
    ("Socket", |it| it.socket),
    ("NUMA node", |it| it.numa),
    ("Last-level cache", |it| it.llc),
    ("Core", |it| it.core),
];

pub fn section(document: &Document) -> Markup {
    let elapsed = document.regions.first().and_then(|whole| whole.value("seconds"));
    html! {
        p.hint { "Each CPU shows the share of the native run that it spent in the program's own code, and the threads that did so. A dashed one is not allowed to it." }
        div.machine { (parts(document.placement.iter().collect(), &PARTS, elapsed)) }
    }
}

fn parts(cpus: Vec<&CpuUse>, inner: &[Part], elapsed: Option<f64>) -> Markup {
    let Some(((name, key), inner)) = inner.split_first() else {
        return html! { @for one in cpus { (cpu(one, elapsed)) } };
    };
    let mut groups: BTreeMap<Option<u32>, Vec<&CpuUse>> = BTreeMap::new();
    cpus.into_iter().for_each(|cpu| groups.entry(key(cpu)).or_default().push(cpu));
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
    threads.sort_by(|a, b| b.1.total_cmp(a.1));
    html! {
        div.cpu.bar.barred[!cpu.allowed] style=[busy.map(|it| format!("--share:{it:.0}%"))] {
            strong { "CPU " (cpu.id) } @if let Some(busy) = busy { " " (format!("{busy:.0}%")) }
            @for (number, seconds) in threads.iter().take(MOST_THREADS) { small { "thread " (number) ": " (amount(**seconds, "s")) } }
            @if threads.len() > MOST_THREADS { small { "and " (threads.len() - MOST_THREADS) " more" } }
        }
    }
}
