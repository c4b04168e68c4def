//! Renders the topology as text that fits one screen. Without `--all`, long lists are shortened in
//! the middle.

use std::collections::BTreeMap;

use eaves_text::counted;
use eaves_topo::{Cache, Cpu, DomainKind, IdSet, Machine};

use crate::render::machine::{cpu_list, known, size, title, totals};
use crate::render::{Align, NA, Table, TextStyle, Tone, printable};

const MAX_NODE_ROWS: usize = 8;
const MAX_DEVICE_ROWS: usize = 4;
const LIST_COLUMNS: usize = 36;
const ELLIPSIS: &str = "...";

pub fn describe(machine: &Machine, in_full: bool, text_style: &TextStyle) -> String {
    let mut page = Page { machine, in_full, text_style, is_shortened: false };
    let head = text_style.paint(Tone::Heading, &printable(&title(machine)));
    let mut sections = vec![
        format!("{head}\n{}\n", totals(machine)),
        page.facts(),
        page.nodes(),
        page.caches(),
        page.devices(),
        page.cores(),
        page.unknown(),
    ];
    sections.retain(|section| !section.is_empty());
    if page.is_shortened {
        sections.push(
            text_style
                .paint(Tone::Faint, "Lists with ... are shortened; --all shows them in full.")
                + "\n",
        );
    }
    sections.join("\n")
}

struct Page<'a> {
    machine: &'a Machine,
    in_full: bool,
    text_style: &'a TextStyle,
    is_shortened: bool,
}

type Row = Vec<String>;

impl Page<'_> {
    fn facts(&mut self) -> String {
        let (machine, limits) = (self.machine, &self.machine.limits);
        let vector_isa =
            machine.processor.vector_isa.as_ref().map(|names| match names.is_empty() {
                true => "none".into(),
                false => names.join(" "),
            });
        let mut facts = vec![("vector ISA", known(vector_isa)), ("SMT", self.smt())];
        for (kind, cpus) in machine.group_by(|cpu| cpu.kind) {
            let cores = known(machine.count(&cpus, |cpu| cpu.core));
            facts.push((kind.name(), format!("{cores} cores: CPUs {}", self.list(&cpus))));
        }
        let sockets = machine.group_by(|cpu| cpu.socket);
        facts.push(("sockets", self.named_groups('S', &sockets)));
        let dies = machine.group_by(|cpu| cpu.die);
        if dies.len() > sockets.len() {
            facts.push(("dies", self.named_groups('D', &dies)));
        }
        let clusters = machine.group_by(|cpu| cpu.cluster);
        if clusters.len() > dies.len() && clusters.len() < machine.group_by(|cpu| cpu.core).len() {
            facts.push(("clusters", self.groups(clusters.values())));
        }
        let last_levels = machine.group_by(|cpu| cpu.llc);
        facts.push(("last-level caches", self.named_groups('C', &last_levels)));
        if let Some(nodes @ 2..) = machine.nodes_per_socket() {
            facts.push(("sub-NUMA clustering", format!("{nodes} nodes in a socket")));
        }
        for (name, cpus) in [("offline", &limits.offline), ("isolated", &limits.isolated)] {
            if !cpus.is_empty() {
                facts.push((name, self.list(cpus)));
            }
        }
        self.limits(&mut facts);
        let mut table = Table::new([Align::Left; 2]);
        for (name, value) in &facts {
            table.toned_row([(Tone::Heading, *name), (Tone::Plain, value)]);
        }
        table.render(self.text_style)
    }

    fn limits(&mut self, facts: &mut Vec<(&str, String)>) {
        let limits = &self.machine.limits;
        if let Some(cpuset) = limits.cpuset.as_ref().filter(|cpuset| **cpuset != limits.online) {
            facts.push(("cpuset", self.list(cpuset)));
        }
        let mut allowed = match limits.allowed == limits.online {
            true => "every CPU".into(),
            false => format!(
                "{} of {} CPUs: {}",
                limits.allowed.len(),
                limits.online.len(),
                self.list(&limits.allowed)
            ),
        };
        if let Some(nodes) = &limits.allowed_nodes
            && self.machine.nodes.iter().any(|n| n.memory_bytes != Some(0) && !nodes.contains(n.id))
        {
            allowed += &format!("; memory on nodes {}", self.list(nodes));
        }
        facts.push(("allowed", allowed));
        if let Some(quota) = self.machine.cpu_quota {
            facts.push(("CPU quota", format!("the time of {} CPUs", (quota * 1e3).round() / 1e3)));
        }
    }

    fn smt(&mut self) -> String {
        let mut cores: Vec<IdSet> = self.machine.group_by(|cpu| cpu.core).into_values().collect();
        let threads: IdSet = cores.iter().map(|core| core.len() as u32).collect();
        cores.retain(|core| core.len() > 1);
        match (threads.is_empty(), cores.is_empty()) {
            (true, _) => NA.into(),
            (_, true) => "1 thread per core".into(),
            _ => format!("{threads} threads per core: {}", self.groups(&cores)),
        }
    }

    fn nodes(&mut self) -> String {
        let machine = self.machine;
        let mut domains = (0..).map(|number| format!("M{number}"));
        let has_domains = machine.nodes.iter().all(|node| node.cpus.is_some());
        let mut rows = Vec::new();
        for node in &machine.nodes {
            let cpus = node.cpus.as_ref().filter(|cpus| !cpus.is_empty());
            let distances = node
                .distances
                .as_ref()
                .map(|row| self.shortened(row.iter().map(u32::to_string).collect(), 12, " "));
            rows.push(vec![
                node.id.to_string(),
                cpus.filter(|_| has_domains).and_then(|_| domains.next()).unwrap_or_default(),
                cpus.map(|cpus| self.domain_names('S', DomainKind::Socket, cpus))
                    .unwrap_or_default(),
                known(node.cpus.as_ref().map(|cpus| self.list(cpus))),
                size(node.memory_bytes),
                known(distances),
            ]);
        }
        self.table(
            &["node", "domain", "socket", "CPUs", "memory", "distances"],
            rows,
            MAX_NODE_ROWS,
        )
    }

    /// Makes one row for each set of caches with the same level, kind and geometry.
    fn caches(&mut self) -> String {
        let mut designs: BTreeMap<_, Vec<&Cache>> = BTreeMap::new();
        for cache in &self.machine.caches {
            let kinds = |cpu| self.machine.cpu(cpu).and_then(|cpu| cpu.kind);
            let kind = cache.cpus.first().and_then(kinds);
            let kind = kind.filter(|_| cache.cpus.iter().all(|cpu| kinds(cpu) == kind));
            let design = (cache.level, cache.kind, kind, cache.bytes, cache.ways, cache.line_bytes);
            designs.entry(design).or_default().push(cache);
        }
        let mut rows = Vec::new();
        for ((_, _, kind, bytes, ways, line_bytes), caches) in designs {
            let cores: Option<IdSet> = (caches.iter())
                .map(|cache| Some(self.machine.count(&cache.cpus, |cpu| cpu.core)? as u32))
                .collect();
            rows.push(vec![
                caches[0].name()
                    + &kind.map(|kind| format!(" {}", kind.name())).unwrap_or_default(),
                size(bytes),
                known(ways),
                size(line_bytes.map(u64::from)),
                caches.len().to_string(),
                known(cores),
                self.groups(caches.iter().map(|cache| &cache.cpus)),
            ]);
        }
        let header = ["cache", "size", "ways", "line", "count", "cores", "shared by CPUs"];
        self.table(&header, rows, 12)
    }

    /// Makes one row for each set of devices that are local to the same CPUs.
    fn devices(&mut self) -> String {
        let mut near: BTreeMap<_, Vec<String>> = BTreeMap::new();
        for device in &self.machine.devices {
            let mut details: Vec<&str> = device.interfaces.iter().map(String::as_str).collect();
            if self.in_full {
                details.push(&device.pci);
            } else {
                details.truncate(1);
            }
            near.entry(&device.cpus).or_default().push(match details.is_empty() {
                true => device.name.clone(),
                false => format!("{} ({})", device.name, details.join(" ")),
            });
        }
        let mut rows = Vec::new();
        for (cpus, names) in near {
            let cpus = known(cpus.as_ref().map(|cpus| self.list(cpus)));
            rows.push(vec![cpus, self.shortened(names, 4, ", ")]);
        }
        self.table(&["near CPUs", "devices"], rows, MAX_DEVICE_ROWS)
    }

    fn cores(&mut self) -> String {
        if !self.in_full {
            return String::new();
        }
        let machine = self.machine;
        let row = |(core, cpus): (u32, IdSet)| {
            let first: &Cpu = machine.cpu(cpus.first()?)?;
            let ids = [Some(core), first.socket, first.die, first.numa, first.llc];
            Some(ids.map(known).into_iter().chain([cpus.to_string()]).collect())
        };
        let rows = machine.group_by(|cpu| cpu.core).into_iter().filter_map(row).collect();
        self.table(&["core", "socket id", "die", "node", "last-level cache", "CPUs"], rows, 0)
    }

    fn unknown(&self) -> String {
        let line = |fact| {
            self.text_style.paint(Tone::Warning, &printable(&format!("unknown: {fact}"))) + "\n"
        };
        self.machine.unknown.iter().map(line).collect()
    }

    /// Names the domains that contain the CPUs, as in `S0` or `S0-7`.
    fn domain_names(&self, letter: char, kind: DomainKind, cpus: &IdSet) -> String {
        let all: IdSet = self.machine.cpus.iter().filter_map(|cpu| kind.of(cpu)).collect();
        let number = |cpu| {
            let id = kind.of(self.machine.cpu(cpu)?)?;
            Some(all.iter().position(|other| other == id)? as u32)
        };
        known(cpus.iter().map(number).collect::<Option<IdSet>>().map(|n| format!("{letter}{n}")))
    }

    fn named_groups(&mut self, letter: char, groups: &BTreeMap<u32, IdSet>) -> String {
        let named = groups
            .values()
            .enumerate()
            .map(|(n, cpus)| format!("{letter}{n} ({})", self.list(cpus)));
        let named: Vec<String> = named.collect();
        if named.is_empty() { NA.into() } else { self.fitted(named, 2 * LIST_COLUMNS) }
    }

    fn groups<'s>(&mut self, groups: impl IntoIterator<Item = &'s IdSet>) -> String {
        let groups = groups.into_iter().map(|cpus| format!("({})", self.list(cpus))).collect();
        self.fitted(groups, LIST_COLUMNS + 12)
    }

    fn list(&mut self, cpus: &IdSet) -> String {
        let list = if self.in_full && !cpus.is_empty() { cpus.to_string() } else { cpu_list(cpus) };
        if self.in_full || list.len() <= LIST_COLUMNS {
            return list;
        }
        let runs = cpus.to_string().split(',').map(str::to_owned).collect();
        format!("{} [{}]", self.shortened(runs, 4, ","), counted(cpus.len(), "CPU"))
    }

    /// Joins as many items as fit in about `columns` characters.
    fn fitted(&mut self, items: Vec<String>, columns: usize) -> String {
        let widest = items.iter().map(String::len).max().unwrap_or(0);
        self.shortened(items, (columns / (widest + 1)).max(3), " ")
    }

    fn shortened(&mut self, items: Vec<String>, max_items: usize, separator: &str) -> String {
        self.without_middle(items, max_items, ELLIPSIS.into()).join(separator)
    }

    fn without_middle<T>(&mut self, mut items: Vec<T>, max_items: usize, dots: T) -> Vec<T> {
        if !self.in_full && items.len() > max_items {
            self.is_shortened = true;
            items.splice(max_items - 2..items.len() - 1, [dots]);
        }
        items
    }

    fn table(&mut self, header: &[&str], rows: Vec<Row>, max_items: usize) -> String {
        if rows.is_empty() {
            return String::new();
        }
        let is_figure =
            |name: &&str| ["memory", "size", "ways", "line", "count", "cores"].contains(name);
        let align = |name| if is_figure(name) { Align::Right } else { Align::Left };
        let mut table = Table::new(header.iter().map(align));
        table.row(Tone::Heading, header);
        for row in self.without_middle(rows, max_items, vec![ELLIPSIS.into()]) {
            table.row(Tone::Plain, row);
        }
        table.render(self.text_style)
    }
}
