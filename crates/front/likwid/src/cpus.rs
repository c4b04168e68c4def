//! Interprets CPU expressions and thread domains where LIKWID's rules differ from those of eaves.

use eaves_result::Problem;
use eaves_topo::{DomainKind, Machine, Root};

use crate::messages::{note, warn};

pub fn machine() -> anyhow::Result<Machine> {
    Ok(Machine::read(&Root::live())?)
}

/// The name and CPUs of each of LIKWID's domains: `N`, sockets, dies, last-level caches and NUMA
/// nodes. SMT siblings are adjacent.
pub fn domains(machine: &Machine) -> Vec<(String, Vec<u32>)> {
    let is_known = |kind| {
        kind == DomainKind::Machine || DomainKind::NUMBERED.iter().any(|&(_, known)| known == kind)
    };
    let domains = machine.domains().into_iter().filter(|domain| is_known(domain.kind));
    domains.map(|domain| (domain.name, machine.cores_in(&domain.cpus).concat())).collect()
}

/// Returns the CPUs of an expression. If only some CPUs are allowed, a plain list holds indices
/// into those, as job scripts written for LIKWID expect. A list that is not valid as indices names
/// the CPUs themselves.
pub fn select(machine: &Machine, expression: &str) -> anyhow::Result<Vec<u32>> {
    // The error is text, because the C library returns ENODEV for a `Problem` and this needs
    // EINVAL.
    anyhow::ensure!(
        !expression.to_lowercase().contains("balanced"),
        "{}",
        Problem::new(
            format!("{expression}: balanced and cbalanced are not supported"),
            "list the CPUs of each domain, as in S0:0-3@S1:0-3"
        )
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
            note(format!(
                "only CPUs {} are allowed, and {expression} is read as indices into them: {}",
                limits.allowed,
                crate::layout::joined(&within.cpus, ",")
            ));
            selection = Ok(within);
        }
    }
    let selection = selection?;
    selection.warnings.iter().for_each(warn);
    Ok(selection.cpus)
}

/// Writes CPUs as an eaves expression, in which an isolated CPU must be given as `isolated:INDEX`.
pub fn eaves_expression(machine: &Machine, cpus: &[u32]) -> String {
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
