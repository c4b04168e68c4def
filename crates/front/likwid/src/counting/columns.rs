//! eaves counts threads and sockets, and LIKWID's tables have a column for each CPU.

use std::collections::HashMap;

use eaves_count::Quantity;
use eaves_topo::Machine;

use super::Set;
use super::result::{Part, Region, Socket};
use crate::sets::{Constants, Metric, Source};

/// How far the threads' sum may be from the kernel's total, which has the start of each process too.
const UNSEEN_SHARE: f64 = 0.02;

/// A CPU that may get a column.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Seat {
    pub label: String,
    pub cpu: u32,
    pub socket: Option<u32>,
    pub rank: Option<u32>,
    pub host: Option<String>,
}

/// Which threads a region's columns have.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Span {
    /// A whole run or an interval of it: every CPU has a column, with the elapsed time.
    Whole { is_pinned: bool },
    /// Only the CPUs that entered it have one, with their own times.
    Marked,
}

pub struct Column<'a> {
    pub seat: &'a Seat,
    pub seconds: Option<f64>,
    pub calls: Option<f64>,
    parts: Vec<&'a Part>,
    socket: Option<&'a Socket>,
}

/// The threads of the program or of one rank.
#[derive(Default)]
struct Team<'a> {
    threads: Vec<&'a Part>,
    total: Option<&'a Part>,
}

pub struct Columns<'a> {
    pub region: &'a Region,
    pub all: Vec<Column<'a>>,
    /// How many of the region's threads are in no column.
    pub left_out: usize,
    /// By rank, those whose threads should add up to their total.
    teams: HashMap<Option<u32>, Team<'a>>,
    /// The places of each socket's columns.
    sockets: HashMap<(Option<&'a str>, Option<u32>), Vec<usize>>,
}

/// One for each CPU, in order, without repeats.
pub fn seats(machine: &Machine, cpus: &[u32]) -> Vec<Seat> {
    let mut seen = std::collections::HashSet::new();
    let seat = |&cpu: &u32| Seat {
        label: format!("HWThread {cpu}"),
        cpu,
        socket: machine.cpu(cpu).and_then(|it| it.socket),
        ..Seat::default()
    };
    cpus.iter().filter(|&cpu| seen.insert(cpu)).map(seat).collect()
}

fn sum(parts: &[&Part], figure: &str) -> Option<f64> {
    parts.iter().map(|part| part.value(figure)).sum()
}

impl Seat {
    fn place(&self) -> (Option<&str>, Option<u32>) {
        (self.host.as_deref(), self.socket)
    }
}

impl<'a> Team<'a> {
    fn by_rank(region: &'a Region) -> HashMap<Option<u32>, Self> {
        let totals = region.ranks.iter().chain([&region.total]);
        let mut teams: HashMap<_, _> =
            totals.map(|it| (it.rank, Self { threads: Vec::new(), total: Some(it) })).collect();
        for thread in &region.threads {
            teams.entry(thread.rank).or_default().threads.push(thread);
        }
        teams
    }

    /// Whether part of the total belongs to threads that eaves did not see.
    fn has_unseen(&self, figure: &str) -> bool {
        // The kernel's own counts are far below the total in any short run.
        let is_counted = Quantity::named(figure).is_none_or(|it| !it.is_from_kernel());
        let (seen, total) =
            (sum(&self.threads, figure), self.total.and_then(|it| it.value(figure)));
        is_counted
            && seen.zip(total).is_some_and(|(seen, total)| seen < total * (1.0 - UNSEEN_SHARE))
    }
}

impl<'a> Column<'a> {
    /// `None` for a CPU that did not enter a marked region.
    fn new(seat: &'a Seat, parts: Vec<&'a Part>, total: Option<&Part>, span: Span) -> Option<Self> {
        let (seconds, calls) = match span {
            Span::Marked if parts.is_empty() => return None,
            // Several threads may have been in the region together, or one after another.
            Span::Marked => (
                parts[0].seconds.filter(|_| parts.len() == 1),
                parts.iter().map(|it| it.calls).sum(),
            ),
            Span::Whole { .. } => (total.and_then(|it| it.seconds), None),
        };
        Some(Self { seat, seconds, calls, parts, socket: None })
    }
}

impl<'a> Columns<'a> {
    /// A rank's seats stand together.
    pub fn new(region: &'a Region, seats: &'a [Seat], span: Span) -> Self {
        let (mut teams, mut all, mut left_out) = (Team::by_rank(region), Vec::new(), 0);
        let is_pinned = span == Span::Whole { is_pinned: true };
        for own in seats.chunk_by(|a, b| a.rank == b.rank) {
            let team = teams.remove(&own[0].rank).unwrap_or_default();
            let (total, mut parts) = (team.total, vec![Vec::new(); own.len()]);
            for &thread in &team.threads {
                // A pinned thread that is on none of the CPUs is a runtime's helper.
                let seat = own.iter().position(|seat| Some(seat.cpu) == thread.cpu);
                match seat.or(is_pinned.then_some(0)) {
                    Some(seat) => parts[seat].push(thread),
                    None => left_out += usize::from(region.scope != "cpus"),
                }
            }
            if is_pinned && own.len() == 1 {
                parts[0] = total.into_iter().collect();
            } else if span != Span::Marked && region.scope != "cpus" {
                teams.insert(own[0].rank, team);
            }
            all.extend(
                own.iter()
                    .zip(parts)
                    .filter_map(|(seat, parts)| Column::new(seat, parts, total, span)),
            );
        }
        let by_place = |socket: &'a Socket| ((socket.host.as_deref(), Some(socket.id)), socket);
        let counted: HashMap<_, _> = region.domains.iter().map(by_place).collect();
        let mut sockets: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, column) in all.iter_mut().enumerate() {
            // Readers would work out their own rates from it.
            column.seconds = column.seconds.filter(|_| !region.is_slowed_by_simulation());
            column.socket = counted.get(&column.seat.place()).copied();
            sockets.entry(column.seat.place()).or_default().push(index);
        }
        Self { region, all, left_out, teams, sockets }
    }

    pub fn has_shared_cpu(&self) -> bool {
        self.all.iter().any(|column| column.parts.len() > 1)
    }

    /// Whether part of a count belongs to threads that eaves did not see.
    pub fn has_unseen(&self, figure: &str) -> bool {
        let mut teams = self.all.iter().filter_map(|column| self.teams.get(&column.seat.rank));
        !self.region.is_shared(figure) && teams.any(|team| team.has_unseen(figure))
    }

    fn of_socket(&self, column: &Column<'a>) -> impl Iterator<Item = &Column<'a>> {
        self.sockets[&column.seat.place()].iter().map(|&index| &self.all[index])
    }

    fn is_first_of_socket(&self, column: &Column<'a>) -> bool {
        self.of_socket(column).next().is_some_and(|first| first.seat == column.seat)
    }

    /// A socket's figure stands in its first column, so that a row adds up to the total.
    fn figure(&self, column: &Column<'a>, figure: &str) -> Option<f64> {
        if self.region.is_shared(figure) {
            let value = (*column.socket?.values.get(figure)?)?;
            return Some(if self.is_first_of_socket(column) { value } else { 0.0 });
        }
        let team = self.teams.get(&column.seat.rank);
        if team.is_some() && self.left_out > 0 {
            // A thread that ended on another CPU may have run on this one.
            return None;
        }
        if column.parts.is_empty() {
            // Nothing ran there, which is only known if the figure was counted at all.
            team?.total?.value(figure)?;
        }
        sum(&column.parts, figure).filter(|_| !team.is_some_and(|team| team.has_unseen(figure)))
    }

    /// For each column, a value for each counter.
    pub fn counts(&self, set: &Set) -> Vec<Vec<Option<f64>>> {
        let counts = |column| set.translation.counts(|figure| self.figure(column, figure));
        self.all.iter().map(counts).collect()
    }

    /// A value for each column. NaN stands for one that has no meaning there.
    pub fn metric(
        &self,
        set: &Set,
        metric: &Metric,
        counts: &[Vec<Option<f64>>],
        constants: &Constants,
    ) -> Vec<Option<f64>> {
        if metric.is_rate() && self.region.is_slowed_by_simulation() {
            return vec![None; self.all.len()];
        }
        let sources = || metric.counters().map(|index| &set.translation.sources[index]);
        let is_shared = || sources().flat_map(Source::figures).map(|it| self.region.is_shared(it));
        let (uses_socket, uses_threads) = (is_shared().any(|is| is), is_shared().any(|is| !is));
        let value = |(column, counts): (&Column<'a>, &Vec<_>)| {
            let socket_time = column.socket.and_then(|it| *it.values.get("seconds")?);
            let time = socket_time.filter(|_| uses_socket).or(column.seconds);
            let constants = Constants { time, ..*constants };
            if !(uses_socket && uses_threads) {
                return metric.evaluate(counts, &constants);
            }
            // One thread's work against the whole socket's traffic would be no ratio of anything.
            if !self.is_first_of_socket(column) {
                return Some(f64::NAN);
            }
            let of_socket =
                |name: &str| self.of_socket(column).map(|it| self.figure(it, name)).sum();
            metric.evaluate(&set.translation.counts(of_socket), &constants)
        };
        self.all.iter().zip(counts).map(value).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sets::EventSet;

    /// CPUs 0 and 1 on one socket, and 2 on another.
    fn metric(region: serde_json::Value, formula: &str) -> String {
        let mut set = EventSet::of_string("FLOPS_DP:PMC0,MEM_BYTES:MBOX0C0").unwrap();
        set.add_metric("m", formula).unwrap();
        let translation = set.translate(&eaves_pmu::Hardware::live().unwrap());
        let (set, region) = (Set { set, translation }, serde_json::from_value(region).unwrap());
        let seats = [0, 1, 2].map(|cpu| Seat { cpu, socket: Some(cpu / 2), ..Seat::default() });
        let columns = Columns::new(&region, &seats, Span::Whole { is_pinned: true });
        let values =
            columns.metric(&set, &set.set.metrics[0], &columns.counts(&set), &Constants::default());
        crate::layout::joined(values.into_iter().map(crate::layout::number), " ")
    }

    fn region(total_flops: Option<u32>) -> serde_json::Value {
        let thread =
            |cpu, flops| json!({"cpu": cpu, "values": {"flops_dp": total_flops.and(Some(flops))}});
        let socket = |id, bytes| json!({"id": id, "values": {"mem_bytes": bytes, "seconds": 4}});
        json!({
            "threads": [thread(0, 100), thread(1, 200), thread(1, 300)],
            "domains": [socket(0, 200), socket(1, 40)],
            "total": {"seconds": 2, "values": {"flops_dp": total_flops}},
        })
    }

    #[test]
    fn threads_add_up_by_cpu_and_a_socket_stands_in_its_first_column() {
        assert_eq!(metric(region(Some(600)), "PMC0/time"), "50 250 0");
        assert_eq!(metric(region(Some(600)), "MBOX0C0/time"), "50 0 10");
        assert_eq!(metric(region(Some(600)), "PMC0/MBOX0C0"), "3 - 0");
    }

    #[test]
    fn what_cannot_be_told_by_cpu_has_no_value() {
        let mut json = region(Some(600));
        json["threads"][1]["seconds"] = 1.into();
        json["threads"][2]["seconds"] = 1.into();
        let region: Region = serde_json::from_value(json).unwrap();
        let seats = [Seat { cpu: 1, ..Seat::default() }];
        let unpinned = Columns::new(&region, &seats, Span::Whole { is_pinned: false });
        assert_eq!((unpinned.left_out, unpinned.figure(&unpinned.all[0], "flops_dp")), (1, None));
        let marked = Columns::new(&region, &seats, Span::Marked);
        assert_eq!(
            (marked.all[0].seconds, marked.figure(&marked.all[0], "flops_dp")),
            (None, Some(500.0))
        );
    }

    #[test]
    fn no_column_is_zero_for_want_of_a_count_or_of_its_threads() {
        assert_eq!(metric(region(None), "PMC0"), "- - -");
        assert_eq!(metric(region(Some(900)), "PMC0"), "- - -");
    }
}
