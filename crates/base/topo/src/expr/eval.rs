//! What each form of expression selects on a machine.

use super::Selection;
use super::error::{Mistake, Problem};
use super::parse::{Count, Place, Range, Term, Word};
use crate::domain::transpose;
use crate::{Cpu, Domain, DomainKind, IdSet, Limits, Machine};

/// Repeats could otherwise make a short expression select without bound.
pub const LENGTH_LIMIT: usize = 1 << 18;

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

/// The CPUs of an expression that is nothing but valid lists.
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
) -> Result<Selection, Mistake> {
    let context = Context { machine, domains };
    let mut selection = Selection { cpus: Vec::new(), warnings: Vec::new() };
    for term in terms {
        context.add(term, &mut selection)?;
    }
    Ok(selection)
}

/// Appends what `cpu_at` makes of each number in the ranges.
fn expand(
    ranges: &[Range],
    cpus: &mut Vec<u32>,
    cpu_at: impl Fn(u32) -> Result<u32, Problem>,
) -> Result<(), Mistake> {
    for &Range { first, last, word } in ranges {
        for step in 0..=first.abs_diff(last) {
            let number = if first <= last { first + step } else { first - step };
            append(cpus, &[cpu_at(number).map_err(|problem| word.wrong(problem))?], word)?;
        }
    }
    Ok(())
}

fn append(cpus: &mut Vec<u32>, more: &[u32], word: Word) -> Result<(), Mistake> {
    cpus.extend(more);
    if cpus.len() > LENGTH_LIMIT { Err(word.wrong(Problem::TooLong)) } else { Ok(()) }
}

fn physical(ranges: &[Range], limits: &Limits, cpus: &mut Vec<u32>) -> Result<(), Mistake> {
    expand(ranges, cpus, |cpu| {
        let allowed = || limits.allowed.clone();
        match () {
            () if limits.allowed.contains(cpu) => Ok(cpu),
            () if limits.offline.contains(cpu) => Err(Problem::Offline(cpu, allowed())),
            () if !limits.online.contains(cpu) => Err(Problem::NoSuchCpu(cpu, allowed())),
            () if limits.cpuset.as_ref().is_some_and(|cpuset| !cpuset.contains(cpu)) => {
                Err(Problem::OutsideCpuset(cpu, allowed()))
            }
            () if limits.isolated.contains(cpu) => Err(Problem::Isolated(cpu)),
            () => Err(Problem::OutsideMask(cpu, allowed())),
        }
    })
}

struct Context<'a> {
    machine: &'a Machine,
    domains: &'a [Domain],
}

impl Context<'_> {
    fn add(&self, term: &Term, selection: &mut Selection) -> Result<(), Mistake> {
        let cpus = &mut selection.cpus;
        match *term {
            Term::Physical(ref ranges) => physical(ranges, &self.machine.limits, cpus),
            Term::Logical { place, cores_only, ref indices } => {
                let (word, name, members) = self.members(place)?;
                let mut layers = self.machine.smt_layers(&members);
                layers.truncate(if cores_only { 1 } else { usize::MAX });
                let order = layers.concat();
                let Some(ranges) = indices else { return append(cpus, &order, word) };
                expand(ranges, cpus, |index| {
                    let beyond = || Problem::BeyondDomain { name: name.clone(), size: order.len() };
                    order.get(index as usize).copied().ok_or_else(beyond)
                })
            }
            Term::Chunks { place, count, chunk_and_stride } => {
                let (word, name, members) = self.members(place)?;
                let order = self.machine.cores_in(&members).concat();
                enough(count, &name, order.len())?;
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
                    enough(count, "N", order.len())?;
                    order.truncate(count.value);
                }
                append(cpus, &order, kind)
            }
        }
    }

    /// The word that names a place, its proper name, and its allowed CPUs: at least one.
    fn members<'w>(&self, place: Place<'w>) -> Result<(Word<'w>, String, IdSet), Mistake> {
        let (word, name) = match place {
            Place::Machine(word) => (word, "N"),
            Place::Named(word) => {
                let alias = ALIASES.iter().find(|(alias, _)| word.is(alias));
                (word, alias.map_or(word.text, |(_, name)| name))
            }
            Place::Near(word) => (word, self.device(word)?),
        };
        let domain = self.domains.iter().find(|domain| domain.name.eq_ignore_ascii_case(name));
        let domain = domain.ok_or_else(|| word.wrong(self.absence(name)))?;
        self.require_known(word, domain.kind)?;
        if domain.cpus.is_empty() {
            return Err(word.wrong(Problem::EmptyDomain(domain.name.clone())));
        }
        if word.is("cores") {
            let first_threads = self.machine.cores_in(&domain.cpus).into_iter().map(|core| core[0]);
            return Ok((word, "cores".into(), first_threads.collect()));
        }
        Ok((word, domain.name.clone(), domain.cpus.clone()))
    }

    /// An order or a number that rests on a guess would silently mean other CPUs.
    fn require_known(&self, word: Word, kind: DomainKind) -> Result<(), Mistake> {
        let cpus = &self.machine.cpus;
        let unknown = |what, cpu: Option<&Cpu>| match cpu {
            Some(cpu) => Err(word.wrong(Problem::UnknownPlace { what, cpu: cpu.id })),
            None => Ok(()),
        };
        // CPUs outside every node do occur, and leave the other nodes as they are.
        if kind != DomainKind::Memory || self.machine.nodes.iter().any(|node| node.cpus.is_none()) {
            unknown("domain", cpus.iter().find(|cpu| kind.of(cpu).is_none()))?;
        }
        unknown("core", cpus.iter().find(|cpu| cpu.allowed && cpu.core.is_none()))
    }

    fn device(&self, word: Word) -> Result<&str, Mistake> {
        let devices = &self.machine.devices;
        let found = devices.iter().find(|device| {
            let short_address = device.pci.strip_prefix("0000:").unwrap_or(&device.pci);
            [&device.name, &device.pci, short_address].iter().any(|name| word.is(name))
                || device.interfaces.iter().any(|name| word.is(name))
        });
        let names = || devices.iter().flat_map(|d| [&d.name].into_iter().chain(&d.interfaces));
        let absent = || word.wrong(Problem::NoSuchDevice(names().cloned().collect()));
        found.map(|device| device.name.as_str()).ok_or_else(absent)
    }

    fn absence(&self, name: &str) -> Problem {
        let name = name.to_lowercase();
        match name.as_str() {
            "performance" | "efficiency" => Problem::NoneHere("cores of two kinds"),
            "isolated" => Problem::NoneHere("isolated CPUs"),
            "s" | "d" | "c" | "m" => Problem::Unnumbered(name.to_uppercase()),
            _ if name.contains(',') => Problem::Expected("@ between domains, not a comma"),
            _ => {
                let words = ["all", "cores", "performance", "efficiency", "isolated", "near"];
                let is_near = |word: &&str| {
                    name.len() < 20 && strsim::osa_distance(word, &name) <= word.len() / 3
                };
                Problem::NoSuchDomain { nearest: words.into_iter().find(is_near) }
            }
        }
    }

    /// Deals the domains of one kind out in turn: all first threads of cores, then all second ones.
    fn scatter(&self, word: Word) -> Result<Vec<u32>, Mistake> {
        let kinds = DomainKind::NUMBERED.into_iter().chain([('N', DomainKind::Machine)]);
        let kind = kinds.into_iter().find(|(letter, _)| word.is(&letter.to_string()));
        let (_, kind) =
            kind.ok_or(word.wrong(Problem::Expected("N, S, D, C or M, with no number")))?;
        self.require_known(word, kind)?;
        let domains = self.domains.iter().filter(|domain| domain.kind == kind);
        let layers: Vec<_> = domains.map(|domain| self.machine.smt_layers(&domain.cpus)).collect();
        let order: Vec<u32> =
            transpose(&layers).iter().flat_map(|layer| transpose(layer).concat()).collect();
        if order.is_empty() {
            return Err(word.wrong(Problem::EmptyDomain(word.text.to_uppercase())));
        }
        Ok(order)
    }
}

fn enough(count: Count, name: &str, size: usize) -> Result<(), Mistake> {
    match count.value <= size {
        true => Ok(()),
        false => Err(count.word.wrong(Problem::TooFew { name: name.to_owned(), size })),
    }
}

/// Takes `chunk` CPUs from every `stride`, and starts again at the front after the last one.
fn chunks(order: &[u32], count: usize, chunk: usize, stride: usize) -> Vec<u32> {
    let starts = (0..order.len()).step_by(stride).cycle();
    let indices = starts.flat_map(|start| start..start + chunk);
    indices.take(count).map(|index| order[index % order.len()]).collect()
}
