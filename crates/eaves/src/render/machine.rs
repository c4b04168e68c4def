//! How reports write the sizes, counts and sets of CPUs of a machine.

use eaves_text::counted;
use eaves_topo::{IdSet, Machine};

use crate::render::NA;

/// Formats a size in the largest binary unit, with up to two decimals: `48 KiB`, `1.25 MiB`, `62.8 GiB`.
pub fn size(bytes: Option<u64>) -> String {
    let Some(bytes) = bytes else { return NA.into() };
    let power = (bytes.checked_ilog(1024).unwrap_or(0) as usize).min(4);
    let value = bytes as f64 / 1024f64.powi(power as i32);
    let digits = format!("{value:.*}", if value < 10.0 { 2 } else { 1 });
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
    format!("{} {unit}", digits.trim_end_matches('0').trim_end_matches('.'))
}

/// Formats a value, or `n/a` if there is none.
pub fn known(value: Option<impl ToString>) -> String {
    value.map_or(NA.into(), |value| value.to_string())
}

/// Formats CPUs as the kernel does, but a long progression becomes `0,2,..,46`.
pub fn cpu_list(cpus: &IdSet) -> String {
    let ids: Vec<u32> = cpus.iter().collect();
    let (mut parts, mut plain, mut rest) = (Vec::new(), Vec::new(), &ids[..]);
    let flush = |plain: &mut Vec<u32>| IdSet::from_iter(plain.drain(..)).to_string();
    while let [first, others @ ..] = rest {
        let step = others.first().map_or(0, |second| second - first);
        let length =
            1 + rest.windows(2).take_while(|pair| step > 1 && pair[1] - pair[0] == step).count();
        if length < 5 {
            plain.push(*first);
            rest = others;
        } else {
            parts.push(flush(&mut plain));
            parts.push(format!("{first},{},..,{}", first + step, rest[length - 1]));
            rest = &rest[length..];
        }
    }
    parts.push(flush(&mut plain));
    parts.retain(|part| !part.is_empty());
    if parts.is_empty() { "none".into() } else { parts.join(",") }
}

pub fn title(machine: &Machine) -> String {
    let processor = &machine.processor;
    let model = processor.model.as_deref().unwrap_or("Unknown processor");
    match (&processor.hypervisor, processor.is_virtual) {
        (Some(hypervisor), _) => format!("{model}, under the {hypervisor} hypervisor"),
        (None, Some(true)) => format!("{model}, under an unnamed hypervisor"),
        _ => model.to_owned(),
    }
}

/// Summarises a machine: `2 sockets, 4 NUMA nodes, 16 cores, 32 CPUs, 128 GiB`
pub fn totals(machine: &Machine) -> String {
    let online = &machine.limits.online;
    let some = |count: Option<usize>, noun| {
        count.map_or(format!("{noun}s {NA}"), |count| counted(count, noun))
    };
    let sockets = machine.count(online, |cpu| cpu.socket);
    let dies = machine.count(online, |cpu| cpu.die);
    let nodes = Some(machine.nodes.len()).filter(|&count| count > 0);
    let memory = nodes.and_then(|_| {
        machine.nodes.iter().try_fold(0u64, |sum, node| sum.checked_add(node.memory_bytes?))
    });
    let parts = [
        Some(some(sockets, "socket")),
        (dies != sockets).then(|| some(dies, "die")),
        Some(some(nodes, "NUMA node")),
        Some(some(machine.count(online, |cpu| cpu.core), "core")),
        Some(counted(online.len(), "CPU")),
        Some(memory.map_or(format!("memory {NA}"), |_| size(memory))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_keep_their_significant_digits() {
        let sizes = [0, 100 << 10, 1280 << 10, 32 << 20, 5 << 50].map(|bytes| size(Some(bytes)));
        assert_eq!(sizes, ["0 B", "100 KiB", "1.25 MiB", "32 MiB", "5120 TiB"]);
    }

    #[test]
    fn only_long_progressions_are_shortened() {
        let list = |text: &str| cpu_list(&text.parse().unwrap());
        assert_eq!(list("0,2,4,6"), "0,2,4,6");
        assert_eq!(list("0-3,8,10,12,14,16,30-31"), "0-3,8,10,..,16,30-31");
        assert_eq!(list(""), "none");
    }
}
