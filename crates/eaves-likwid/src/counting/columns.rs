//! eaves counts threads and sockets, and LIKWID's tables have a column for each CPU.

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
    /// What the parts of all columns should add up to.
    total: Option<&'a Part>,
    socket: Option<&'a Socket>,
}

pub struct Columns<'a> {
    pub region: &'a Region,
    pub all: Vec<Column<'a>>,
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

fn sum<'a>(parts: impl IntoIterator<Item = &'a Part>, figure: &str) -> Option<f64> {
    parts.into_iter().map(|part| part.value(figure)).sum()
}

impl<'a> Columns<'a> {
    pub fn new(region: &'a Region, seats: &'a [Seat], span: Span) -> Self {
        let column = |seat: &'a Seat| {
            let own: Vec<&Seat> = seats.iter().filter(|other| other.rank == seat.rank).collect();
            let total = match seat.rank {
                Some(_) => region.ranks.iter().find(|it| it.rank == seat.rank),
                None => Some(&region.total),
            };
            // A pinned thread whose CPU is not among the columns is a helper, or was not seen.
            let takes_strays = span == Span::Whole { is_pinned: true } && own[0] == seat;
            let is_here = |thread: &&Part| {
                let is_stray = || own.iter().all(|it| Some(it.cpu) != thread.cpu);
                thread.rank == seat.rank
                    && (thread.cpu == Some(seat.cpu) || takes_strays && is_stray())
            };
            let mut parts: Vec<&Part> = region.threads.iter().filter(is_here).collect();
            let (seconds, calls) = match span {
                Span::Marked if parts.is_empty() => return None,
                Span::Marked => {
                    let times: Option<Vec<f64>> = parts.iter().map(|it| it.seconds).collect();
                    let longest = times.and_then(|times| times.into_iter().reduce(f64::max));
                    (longest, parts.iter().map(|it| it.calls).sum())
                }
                Span::Whole { .. } => (total.and_then(|it| it.seconds), None),
            };
            let is_all = takes_strays && own.len() == 1;
            if is_all {
                parts = total.into_iter().collect();
            }
            let is_own =
                |socket: &&Socket| Some(socket.id) == seat.socket && socket.host == seat.host;
            let must_add_up = !is_all && span != Span::Marked && region.scope != "cpus";
            let (total, socket) =
                (total.filter(|_| must_add_up), region.domains.iter().find(is_own));
            Some(Column { seat, seconds, calls, parts, total, socket })
        };
        Self { region, all: seats.iter().filter_map(column).collect() }
    }

    /// How many of the region's threads are in no column.
    pub fn left_out(&self) -> usize {
        let has_total =
            |it: &Column| it.parts.iter().any(|part| part.cpu.is_none() && it.total.is_none());
        let seated: usize = self.all.iter().map(|column| column.parts.len()).sum();
        let is_complete = self.region.scope == "cpus" || self.all.iter().any(has_total);
        if is_complete { 0 } else { self.region.threads.len() - seated }
    }

    pub fn has_shared_cpu(&self) -> bool {
        self.all.iter().any(|column| column.parts.len() > 1)
    }

    /// Whether part of a count belongs to threads that eaves did not see.
    pub fn has_unseen(&self, figure: &str) -> bool {
        self.all.iter().any(|column| self.lacks_threads(column, figure))
    }

    fn lacks_threads(&self, column: &Column, figure: &str) -> bool {
        let Some(total) = column.total.and_then(|total| total.value(figure)) else { return false };
        let threads = self.region.threads.iter().filter(|thread| thread.rank == column.seat.rank);
        // The kernel's own counts are far below the total in any short run.
        let is_counted = eaves_count::Quantity::named(figure).is_none_or(|it| !it.is_from_kernel());
        is_counted && sum(threads, figure).is_some_and(|seen| seen < total * (1.0 - UNSEEN_SHARE))
    }

    fn of_socket(&self, column: &Column) -> impl Iterator<Item = &Column<'a>> {
        let place = (column.seat.socket, column.seat.host.clone());
        self.all.iter().filter(move |it| it.seat.socket == place.0 && it.seat.host == place.1)
    }

    fn is_first_of_socket(&self, column: &Column) -> bool {
        self.of_socket(column).next().is_some_and(|first| first.seat == column.seat)
    }

    /// A socket's figure stands in its first column, so that a row adds up to the total.
    fn figure(&self, column: &Column, figure: &str) -> Option<f64> {
        if self.region.is_shared(figure) {
            let value = (*column.socket?.values.get(figure)?)?;
            return Some(if self.is_first_of_socket(column) { value } else { 0.0 });
        }
        if column.parts.is_empty() {
            // Nothing ran there, which is only known if the figure was counted at all.
            column.total?.value(figure)?;
        }
        sum(column.parts.iter().copied(), figure).filter(|_| !self.lacks_threads(column, figure))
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
        let value = |(column, counts): (&Column, &Vec<_>)| {
            let socket_time = column.socket.and_then(|it| *it.values.get("seconds")?);
            let time = socket_time.filter(|_| uses_socket).or(column.seconds);
            let constants = Constants { time, ..*constants };
            if !(uses_socket && uses_threads) {
                return metric.evaluate(counts, &constants);
            }
            // One thread's work against the whole socket's traffic would be no ratio of anything.
            let of_socket =
                |name: &str| self.of_socket(column).map(|it| self.figure(it, name)).sum();
            let value = metric.evaluate(&set.translation.counts(of_socket), &constants)?;
            Some(if self.is_first_of_socket(column) { value } else { f64::NAN })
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
    fn no_column_is_zero_for_want_of_a_count_or_of_its_threads() {
        assert_eq!(metric(region(None), "PMC0"), "- - -");
        assert_eq!(metric(region(Some(900)), "PMC0"), "- - -");
    }
}
