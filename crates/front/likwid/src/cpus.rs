//! CPU expressions and domains, where LIKWID reads them differently from eaves.

use eaves_topo::{DomainKind, Machine, Root};

pub fn machine() -> anyhow::Result<Machine> {
    Ok(Machine::read(&Root::live())?)
}

/// `N`, sockets, dies, last-level caches and NUMA nodes, each with a core's threads side by side.
pub fn domains(machine: &Machine) -> Vec<(String, Vec<u32>)> {
    let is_known = |kind| {
        kind == DomainKind::Machine || DomainKind::NUMBERED.iter().any(|&(_, known)| known == kind)
    };
    let domains = machine.domains().into_iter().filter(|domain| is_known(domain.kind));
    domains.map(|domain| (domain.name, machine.cores_in(&domain.cpus).concat())).collect()
}

/// The CPUs of an expression. Where only some CPUs are allowed, a plain list counts within those,
/// as job scripts written for LIKWID expect. One that cannot be meant so names the CPUs themselves.
pub fn select(machine: &Machine, expression: &str) -> anyhow::Result<Vec<u32>> {
    anyhow::ensure!(
        !expression.to_lowercase().contains("balanced"),
        "{expression}: balanced and cbalanced are not supported\n  fix: give each domain its share, as in S0:0-3@S1:0-3"
    );
    let limits = &machine.limits;
    let is_plain = |term: &str| term.trim_start().starts_with(|first: char| first.is_ascii_digit());
    let mut selection = machine.select(expression);
    if limits.allowed != limits.online.difference(&limits.isolated) {
        let logical = |term| if is_plain(term) { format!("L:N:{term}") } else { term.to_owned() };
        let terms: Vec<String> = expression.split('@').map(logical).collect();
        if let Ok(within) = machine.select(&terms.join("@"))
            && selection.as_ref().ok() != Some(&within)
        {
            crate::note(&format!(
                "only CPUs {} are allowed, and {expression} counts within them: {}",
                limits.allowed,
                crate::layout::joined(&within.cpus, ",")
            ));
            selection = Ok(within);
        }
    }
    let selection = selection?;
    selection.warnings.iter().for_each(|warning| crate::note(&format!("warning: {warning}")));
    Ok(selection.cpus)
}

/// Some CPUs as an expression for eaves's own commands, which reach isolated CPUs only by name.
pub fn for_eaves(machine: &Machine, cpus: &[u32]) -> String {
    if cpus.iter().all(|&cpu| machine.limits.allowed.contains(cpu)) {
        return crate::layout::joined(cpus, ",");
    }
    let isolated = machine.select("isolated").map(|it| it.cpus).unwrap_or_default();
    let term = |cpu: &u32| match isolated.iter().position(|other| other == cpu) {
        Some(index) => format!("isolated:{index}"),
        None => cpu.to_string(),
    };
    crate::layout::joined(cpus.iter().map(term), "@")
}
