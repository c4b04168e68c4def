//! Distributes the figures of threads and sockets over LIKWID's columns, of which each CPU has one.

use std::collections::HashMap;

use eaves_count::Quantity;
use eaves_result::stat::Scope;
use eaves_topo::Machine;

use super::TranslatedSet;
use super::results::{Region, Row, Socket};
use crate::sets::{Constants, Metric, Source};

/// The fraction by which the threads' sum may fall short of the kernel's total. That total also
/// includes the start of each process.
const MAX_UNSEEN_FRACTION: f64 = 0.02;

/// A CPU that may get a column.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ColumnCpu {
    pub label: String,
    pub id: u32,
    pub socket: Option<u32>,
    pub rank: Option<u32>,
    pub host: Option<String>,
}

/// What the tables cover.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Coverage {
    /// A whole run or an interval of it. Every CPU has a column, whose time is the elapsed time.
    WholeRun { is_pinned: bool },
    /// The regions that the program marked. Only a CPU that entered a region has a column there,
    /// whose time is that of its thread.
    MarkedRegions,
}

pub struct Column<'a> {
    pub cpu: &'a ColumnCpu,
    pub seconds: Option<f64>,
    pub calls: Option<f64>,
    rows: Vec<&'a Row>,
    socket: Option<&'a Socket>,
}

/// The threads of the program or of one rank.
#[derive(Default)]
struct RankThreads<'a> {
    threads: Vec<&'a Row>,
    total: Option<&'a Row>,
}

/// The columns of one region.
pub struct Columns<'a> {
    pub region: &'a Region,
    pub all: Vec<Column<'a>>,
    /// The number of the region's threads that are in no column.
    pub left_out: usize,
    /// The ranks whose threads should add up to their total. A single program has the key `None`.
    ranks: HashMap<Option<u32>, RankThreads<'a>>,
    /// The indices of each socket's columns.
    sockets: HashMap<SocketKey<'a>, Vec<usize>>,
}

/// Identifies a socket, also among the hosts of a job.
#[derive(PartialEq, Eq, Hash)]
struct SocketKey<'a> {
    host: Option<&'a str>,
    id: Option<u32>,
}

/// Describes the CPUs in order, leaving out repeats.
pub fn column_cpus(machine: &Machine, cpus: &[u32]) -> Vec<ColumnCpu> {
    let mut seen = std::collections::HashSet::new();
    let describe = |&cpu: &u32| ColumnCpu {
        label: format!("HWThread {cpu}"),
        id: cpu,
        socket: machine.cpu(cpu).and_then(|it| it.socket),
        ..ColumnCpu::default()
    };
    cpus.iter().filter(|&cpu| seen.insert(cpu)).map(describe).collect()
}

fn sum(rows: &[&Row], figure: &str) -> Option<f64> {
    rows.iter().map(|row| row.value(figure)).sum()
}

impl ColumnCpu {
    fn socket_key(&self) -> SocketKey<'_> {
        SocketKey { host: self.host.as_deref(), id: self.socket }
    }
}

impl<'a> RankThreads<'a> {
    fn by_rank(region: &'a Region) -> HashMap<Option<u32>, Self> {
        let totals = region.ranks.iter().chain([&region.total]);
        let mut ranks: HashMap<_, _> =
            totals.map(|it| (it.rank, Self { threads: Vec::new(), total: Some(it) })).collect();
        for thread in &region.threads {
            ranks.entry(thread.rank).or_default().threads.push(thread);
        }
        ranks
    }

    /// Whether part of the total belongs to threads that eaves did not see.
    fn has_unseen(&self, figure: &str) -> bool {
        // For the kernel's own figures, the threads' sum is far below the total in any short run.
        let is_counted = Quantity::named(figure).is_none_or(|it| !it.is_from_kernel());
        let (seen, total) =
            (sum(&self.threads, figure), self.total.and_then(|it| it.value(figure)));
        is_counted
            && seen
                .zip(total)
                .is_some_and(|(seen, total)| seen < total * (1.0 - MAX_UNSEEN_FRACTION))
    }
}

impl<'a> Column<'a> {
    /// Returns `None` for a CPU that did not enter a marked region.
    fn new(
        cpu: &'a ColumnCpu,
        rows: Vec<&'a Row>,
        total: Option<&Row>,
        coverage: Coverage,
    ) -> Option<Self> {
        let (seconds, calls) = match coverage {
            Coverage::MarkedRegions if rows.is_empty() => return None,
            // Several threads have no common time, as they may or may not have overlapped.
            Coverage::MarkedRegions => {
                (rows[0].seconds.filter(|_| rows.len() == 1), rows.iter().map(|it| it.calls).sum())
            }
            Coverage::WholeRun { .. } => (total.and_then(|it| it.seconds), None),
        };
        Some(Self { cpu, seconds, calls, rows, socket: None })
    }
}

impl<'a> Columns<'a> {
    /// The CPUs of each rank must be consecutive in `cpus`.
    pub fn new(region: &'a Region, cpus: &'a [ColumnCpu], coverage: Coverage) -> Self {
        let (mut ranks, mut all, mut left_out) = (RankThreads::by_rank(region), Vec::new(), 0);
        let is_pinned = coverage == Coverage::WholeRun { is_pinned: true };
        for own in cpus.chunk_by(|a, b| a.rank == b.rank) {
            let rank = ranks.remove(&own[0].rank).unwrap_or_default();
            let (total, mut rows) = (rank.total, vec![Vec::new(); own.len()]);
            for &thread in &rank.threads {
                // In a pinned run, a thread on none of the CPUs is a runtime's helper thread.
                let index = own.iter().position(|cpu| Some(cpu.id) == thread.cpu);
                match index.or(is_pinned.then_some(0)) {
                    Some(index) => rows[index].push(thread),
                    None => left_out += usize::from(region.scope != Scope::Cpus),
                }
            }
            if is_pinned && own.len() == 1 {
                rows[0] = total.into_iter().collect();
            } else if coverage != Coverage::MarkedRegions && region.scope != Scope::Cpus {
                ranks.insert(own[0].rank, rank);
            }
            all.extend(
                own.iter()
                    .zip(rows)
                    .filter_map(|(cpu, rows)| Column::new(cpu, rows, total, coverage)),
            );
        }
        let keyed = |socket: &'a Socket| {
            (SocketKey { host: socket.host.as_deref(), id: Some(socket.id) }, socket)
        };
        let counted: HashMap<_, _> = region.sockets.iter().map(keyed).collect();
        let mut sockets: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, column) in all.iter_mut().enumerate() {
            column.socket = counted.get(&column.cpu.socket_key()).copied();
            sockets.entry(column.cpu.socket_key()).or_default().push(index);
        }
        Self { region, all, left_out, ranks, sockets }
    }

    pub fn has_shared_cpu(&self) -> bool {
        self.all.iter().any(|column| column.rows.len() > 1)
    }

    /// Whether part of a count belongs to threads that eaves did not see.
    pub fn has_unseen(&self, figure: &str) -> bool {
        let mut ranks = self.all.iter().filter_map(|column| self.ranks.get(&column.cpu.rank));
        !self.region.is_per_socket(figure) && ranks.any(|rank| rank.has_unseen(figure))
    }

    fn of_socket(&self, column: &Column<'a>) -> impl Iterator<Item = &Column<'a>> {
        self.sockets[&column.cpu.socket_key()].iter().map(|&index| &self.all[index])
    }

    fn is_first_of_socket(&self, column: &Column<'a>) -> bool {
        self.of_socket(column).next().is_some_and(|first| first.cpu == column.cpu)
    }

    /// A socket's figure goes into its first column and the others get 0, so that a row adds up to
    /// the total.
    fn figure(&self, column: &Column<'a>, figure: &str) -> Option<f64> {
        if self.region.is_per_socket(figure) {
            let value = column.socket?.values.value(figure)?;
            return Some(if self.is_first_of_socket(column) { value } else { 0.0 });
        }
        let rank = self.ranks.get(&column.cpu.rank);
        if rank.is_some() && self.left_out > 0 {
            // A thread that ended on another CPU may have run on this one.
            return None;
        }
        if column.rows.is_empty() {
            // Nothing ran on this CPU, so its count is 0 if the figure was counted at all.
            rank?.total?.value(figure)?;
        }
        sum(&column.rows, figure).filter(|_| !rank.is_some_and(|rank| rank.has_unseen(figure)))
    }

    /// Returns the value of each counter, for each column.
    pub fn counts(&self, set: &TranslatedSet) -> Vec<Vec<Option<f64>>> {
        let counts = |column| set.translation.counts(|figure| self.figure(column, figure));
        self.all.iter().map(counts).collect()
    }

    /// Returns the metric's value for each column. It is NaN where the metric has no meaning.
    pub fn metric(
        &self,
        set: &TranslatedSet,
        metric: &Metric,
        counts: &[Vec<Option<f64>>],
        constants: &Constants,
    ) -> Vec<Option<f64>> {
        let sources = || metric.counters().map(|index| &set.translation.sources[index]);
        let per_socket =
            || sources().flat_map(Source::figures).map(|it| self.region.is_per_socket(it));
        let (uses_socket, uses_threads) = (per_socket().any(|is| is), per_socket().any(|is| !is));
        let value = |(column, counts): (&Column<'a>, &Vec<_>)| {
            let socket_time = column.socket.and_then(|it| it.values.value("seconds"));
            let time = socket_time.filter(|_| uses_socket).or(column.seconds);
            let constants = Constants { time, ..*constants };
            if !(uses_socket && uses_threads) {
                return metric.evaluate(counts, &constants);
            }
            // The ratio of one thread's work to the whole socket's traffic would be meaningless.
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
    use eaves_result::stat::{Number, Values};

    use super::*;
    use crate::sets::EventSet;

    /// Evaluates a formula with CPUs 0 and 1 on one socket, and CPU 2 on another.
    fn metric(region: Region, formula: &str) -> String {
        let mut set = EventSet::of_string("FLOPS_DP:PMC0,MEM_BYTES:MBOX0C0").unwrap();
        set.add_metric("m", formula).unwrap();
        let translation = set.translate(&eaves_pmu::Hardware::live().unwrap());
        let set = TranslatedSet { events: set, translation };
        let cpus = [0, 1, 2].map(|cpu| ColumnCpu {
            id: cpu,
            socket: Some(cpu / 2),
            ..ColumnCpu::default()
        });
        let columns = Columns::new(&region, &cpus, Coverage::WholeRun { is_pinned: true });
        let values = columns.metric(
            &set,
            &set.events.metrics[0],
            &columns.counts(&set),
            &Constants::default(),
        );
        crate::layout::joined(values.into_iter().map(crate::layout::number), " ")
    }

    fn values<const N: usize>(pairs: [(&str, Option<u32>); N]) -> Values {
        pairs
            .into_iter()
            .map(|(name, value)| (name.into(), value.map(|it| Number(it.into()))))
            .collect()
    }

    fn region(total_flops: Option<u32>) -> Region {
        let thread = |cpu, flops| Row {
            cpu: Some(cpu),
            values: values([("flops_dp", total_flops.and(Some(flops)))]),
            ..Row::default()
        };
        let socket = |id, bytes| Socket {
            host: None,
            id,
            values: values([("mem_bytes", Some(bytes)), ("seconds", Some(4))]),
        };
        Region {
            name: String::new(),
            scope: Scope::Program,
            threads: vec![thread(0, 100), thread(1, 200), thread(1, 300)],
            sockets: vec![socket(0, 200), socket(1, 40)],
            ranks: Vec::new(),
            total: Row {
                seconds: Some(2.0),
                values: values([("flops_dp", total_flops)]),
                ..Row::default()
            },
            origins: Default::default(),
            end_time: None,
            causes: HashMap::new(),
        }
    }

    #[test]
    fn threads_add_up_by_cpu_and_a_socket_goes_into_its_first_column() {
        assert_eq!(metric(region(Some(600)), "PMC0/time"), "50 250 0");
        assert_eq!(metric(region(Some(600)), "MBOX0C0/time"), "50 0 10");
        assert_eq!(metric(region(Some(600)), "PMC0/MBOX0C0"), "3 - 0");
    }

    #[test]
    fn a_figure_that_cannot_be_split_by_cpu_has_no_value() {
        let mut region = region(Some(600));
        region.threads[1].seconds = Some(1.0);
        region.threads[2].seconds = Some(1.0);
        let cpus = [ColumnCpu { id: 1, ..ColumnCpu::default() }];
        let unpinned = Columns::new(&region, &cpus, Coverage::WholeRun { is_pinned: false });
        assert_eq!((unpinned.left_out, unpinned.figure(&unpinned.all[0], "flops_dp")), (1, None));
        let marked = Columns::new(&region, &cpus, Coverage::MarkedRegions);
        assert_eq!(
            (marked.all[0].seconds, marked.figure(&marked.all[0], "flops_dp")),
            (None, Some(500.0))
        );
    }

    #[test]
    fn missing_counts_or_unseen_threads_never_show_as_zero() {
        assert_eq!(metric(region(None), "PMC0"), "- - -");
        assert_eq!(metric(region(Some(900)), "PMC0"), "- - -");
    }
}
