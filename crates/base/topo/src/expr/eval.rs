//! Evaluates the parsed terms of a CPU expression on a machine.

use eaves_result::IdSet;

use super::error::{ErrorKind, LocatedError, MAX_SELECTED_CPUS};
use super::parse::{Count, DomainRef, Range, Term, Word};
use crate::domain::{Domain, DomainKind, transpose};
use crate::machine::{Cpu, Limits, Machine};

/// The CPUs that an expression selects.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection {
    /// The CPUs in the expression's order. The list may have repeats, and is never empty.
    pub cpus: Vec<u32>,
    pub warnings: Vec<String>,
}

/// Alternative spellings of domains, each with the domain's own name.
const ALIASES: [(&str, &str); 9] = [
    ("all", "N"),
    ("cores", "N"),
    ("P", "performance"),
    ("pcores", "performance"),
    ("p-cores", "performance"),
    ("ecores", "efficiency"),
    ("e-cores", "efficiency"),
    ("gpu", "gpu0"),
    ("nic", "nic0"),
];

/// Evaluates an expression that consists only of valid physical CPU lists. Others give `None`.
pub fn plain(terms: &[Term], limits: &Limits) -> Option<Vec<u32>> {
    let mut cpus = Vec::new();
    for term in terms {
        let Term::Physical(ranges) = term else { return None };
        physical(ranges, limits, &mut cpus).ok()?;
    }
    Some(cpus)
}

pub fn evaluate(
    terms: &[Term],
    machine: &Machine,
    domains: &[Domain],
) -> Result<Selection, LocatedError> {
    let context = Context { machine, domains };
    let mut selection = Selection { cpus: Vec::new(), warnings: Vec::new() };
    for term in terms {
        context.add(term, &mut selection)?;
    }
    Ok(selection)
}

/// Maps each number in the ranges to a CPU with `cpu_at`, and appends it.
fn expand(
    ranges: &[Range],
    cpus: &mut Vec<u32>,
    cpu_at: impl Fn(u32) -> Result<u32, ErrorKind>,
) -> Result<(), LocatedError> {
    for &Range { first, last, word } in ranges {
        for step in 0..=first.abs_diff(last) {
            let number = if first <= last { first + step } else { first - step };
            append(cpus, &[cpu_at(number).map_err(|kind| word.error(kind))?], word)?;
        }
    }
    Ok(())
}

fn append(cpus: &mut Vec<u32>, more: &[u32], word: Word) -> Result<(), LocatedError> {
    cpus.extend(more);
    if cpus.len() > MAX_SELECTED_CPUS { Err(word.error(ErrorKind::TooLong)) } else { Ok(()) }
}

fn physical(ranges: &[Range], limits: &Limits, cpus: &mut Vec<u32>) -> Result<(), LocatedError> {
    expand(ranges, cpus, |cpu| {
        let allowed = || limits.allowed.clone();
        match () {
            () if limits.allowed.contains(cpu) => Ok(cpu),
            () if limits.offline.contains(cpu) => {
                Err(ErrorKind::Offline { cpu, allowed: allowed() })
            }
            () if !limits.online.contains(cpu) => {
                Err(ErrorKind::NoSuchCpu { cpu, allowed: allowed() })
            }
            () if limits.cpuset.as_ref().is_some_and(|cpuset| !cpuset.contains(cpu)) => {
                Err(ErrorKind::OutsideCpuset { cpu, allowed: allowed() })
            }
            () if limits.isolated.contains(cpu) => Err(ErrorKind::Isolated(cpu)),
            () => Err(ErrorKind::OutsideMask { cpu, allowed: allowed() }),
        }
    })
}

/// A domain that an expression names.
struct ResolvedDomain<'a> {
    word: Word<'a>,
    /// The domain's own name, even if the expression uses an alias.
    name: String,
    /// The allowed CPUs, of which there is at least one.
    members: IdSet,
}

struct Context<'a> {
    machine: &'a Machine,
    domains: &'a [Domain],
}

impl Context<'_> {
    fn add(&self, term: &Term, selection: &mut Selection) -> Result<(), LocatedError> {
        let cpus = &mut selection.cpus;
        match *term {
            Term::Physical(ref ranges) => physical(ranges, &self.machine.limits, cpus),
            Term::Logical { domain, cores_only, ref indices } => {
                let ResolvedDomain { word, name, members } = self.resolve(domain)?;
                let mut layers = self.machine.smt_layers(&members);
                layers.truncate(if cores_only { 1 } else { usize::MAX });
                let order = layers.concat();
                let Some(ranges) = indices else { return append(cpus, &order, word) };
                expand(ranges, cpus, |index| {
                    let beyond =
                        || ErrorKind::IndexOutOfRange { name: name.clone(), size: order.len() };
                    order.get(index as usize).copied().ok_or_else(beyond)
                })
            }
            Term::Chunks { domain, count, chunk_and_stride } => {
                let ResolvedDomain { word, name, members } = self.resolve(domain)?;
                let order = self.machine.cores_in(&members).concat();
                require_cpus(count, &name, order.len())?;
                let [chunk, stride] = chunk_and_stride.map_or([1, 1], |both| both.map(|n| n.value));
                let chosen = chunks(&order, count.value, chunk, stride);
                let distinct = chosen.iter().copied().collect::<IdSet>().len();
                if distinct < chosen.len() {
                    selection.warnings.push(format!(
                        "chunks of {chunk} with a stride of {stride} reach only {distinct} of \
                         the CPUs in {name}, so its {} threads share CPUs",
                        chosen.len()
                    ));
                }
                append(cpus, &chosen, word)
            }
            Term::Scatter { kind, count } => {
                let mut order = self.scatter(kind)?;
                if let Some(count) = count {
                    require_cpus(count, "N", order.len())?;
                    order.truncate(count.value);
                }
                append(cpus, &order, kind)
            }
        }
    }

    fn resolve<'w>(&self, domain: DomainRef<'w>) -> Result<ResolvedDomain<'w>, LocatedError> {
        let (word, name) = match domain {
            DomainRef::Machine(word) => (word, "N"),
            DomainRef::Named(word) => {
                let alias = ALIASES.iter().find(|(alias, _)| word.is(alias));
                (word, alias.map_or(word.text, |(_, name)| name))
            }
            DomainRef::Near(word) => (word, self.device(word)?),
        };
        let domain = self.domains.iter().find(|domain| domain.name.eq_ignore_ascii_case(name));
        let domain = domain.ok_or_else(|| word.error(self.missing_domain(name)))?;
        self.require_known(word, domain.kind)?;
        if domain.cpus.is_empty() {
            return Err(word.error(ErrorKind::EmptyDomain(domain.name.clone())));
        }
        if word.is("cores") {
            let first_threads = self.machine.cores_in(&domain.cpus).into_iter().map(|core| core[0]);
            return Ok(ResolvedDomain {
                word,
                name: "cores".into(),
                members: first_threads.collect(),
            });
        }
        Ok(ResolvedDomain { word, name: domain.name.clone(), members: domain.cpus.clone() })
    }

    /// Fails if the topology is incomplete, since a guessed order would silently select other CPUs.
    fn require_known(&self, word: Word, kind: DomainKind) -> Result<(), LocatedError> {
        let cpus = &self.machine.cpus;
        let unknown = |what, cpu: Option<&Cpu>| match cpu {
            Some(cpu) => Err(word.error(ErrorKind::UnknownTopology { what, cpu: cpu.id })),
            None => Ok(()),
        };
        // Some machines have CPUs outside every NUMA node. They do not affect the nodes' numbers.
        if kind != DomainKind::Memory || self.machine.nodes.iter().any(|node| node.cpus.is_none()) {
            unknown("domain", cpus.iter().find(|cpu| kind.of(cpu).is_none()))?;
        }
        unknown("core", cpus.iter().find(|cpu| cpu.allowed && cpu.core.is_none()))
    }

    fn device(&self, word: Word) -> Result<&str, LocatedError> {
        let devices = &self.machine.devices;
        let found = devices.iter().find(|device| {
            let short_address = device.pci.strip_prefix("0000:").unwrap_or(&device.pci);
            [&device.name, &device.pci, short_address].iter().any(|name| word.is(name))
                || device.interfaces.iter().any(|name| word.is(name))
        });
        let names = || devices.iter().flat_map(|d| [&d.name].into_iter().chain(&d.interfaces));
        let absent = || word.error(ErrorKind::NoSuchDevice(names().cloned().collect()));
        found.map(|device| device.name.as_str()).ok_or_else(absent)
    }

    /// Explains why no domain has this name.
    fn missing_domain(&self, name: &str) -> ErrorKind {
        let name = name.to_lowercase();
        match name.as_str() {
            "performance" | "efficiency" => ErrorKind::NotOnThisMachine("cores of two kinds"),
            "isolated" => ErrorKind::NotOnThisMachine("isolated CPUs"),
            "s" | "d" | "c" | "m" => ErrorKind::Unnumbered(name.to_uppercase()),
            _ if name.contains(',') => ErrorKind::Expected("@ between domains, not a comma"),
            _ => {
                let words = ["all", "cores", "performance", "efficiency", "isolated", "near"];
                let is_near = |word: &&str| {
                    name.len() < 20 && strsim::osa_distance(word, &name) <= word.len() / 3
                };
                ErrorKind::NoSuchDomain { nearest: words.into_iter().find(is_near) }
            }
        }
    }

    /// Takes CPUs round-robin from the domains of one kind: all first SMT threads, then all second
    /// ones.
    fn scatter(&self, word: Word) -> Result<Vec<u32>, LocatedError> {
        let kinds = DomainKind::NUMBERED.into_iter().chain([('N', DomainKind::Machine)]);
        let kind = kinds.into_iter().find(|(letter, _)| word.is(&letter.to_string()));
        let (_, kind) =
            kind.ok_or(word.error(ErrorKind::Expected("N, S, D, C or M, with no number")))?;
        self.require_known(word, kind)?;
        let domains = self.domains.iter().filter(|domain| domain.kind == kind);
        let layers: Vec<_> = domains.map(|domain| self.machine.smt_layers(&domain.cpus)).collect();
        let order: Vec<u32> =
            transpose(&layers).iter().flat_map(|layer| transpose(layer).concat()).collect();
        if order.is_empty() {
            return Err(word.error(ErrorKind::EmptyDomain(word.text.to_uppercase())));
        }
        Ok(order)
    }
}

fn require_cpus(count: Count, name: &str, size: usize) -> Result<(), LocatedError> {
    match count.value <= size {
        true => Ok(()),
        false => Err(count.word.error(ErrorKind::TooFew { name: name.to_owned(), size })),
    }
}

/// Takes `chunk` CPUs out of every `stride`, and wraps around at the end.
fn chunks(order: &[u32], count: usize, chunk: usize, stride: usize) -> Vec<u32> {
    let starts = (0..order.len()).step_by(stride).cycle();
    let indices = starts.flat_map(|start| start..start + chunk);
    indices.take(count).map(|index| order[index % order.len()]).collect()
}
