//! Converts the merged result of an MPI job into the columns and results of LIKWID's tables.

use std::collections::HashMap;

use eaves_job::{Job, RankInfo, Rows, Subject};
use eaves_topo::Machine;

use super::columns::{self, ColumnCpu};
use super::results::{Region, Results, Row, Socket};

/// The CPUs of every rank, in the order of the ranks.
pub fn column_cpus(machine: &Machine, job: &Job) -> Vec<ColumnCpu> {
    job.ranks.iter().flat_map(|rank| cpus_of_rank(machine, rank)).collect()
}

/// For a rank that spans several sockets, its host is assumed to have the topology of `machine`.
fn cpus_of_rank(machine: &Machine, rank: &RankInfo) -> Vec<ColumnCpu> {
    let in_job = |cpu: ColumnCpu| ColumnCpu {
        label: format!("{}:{}:{}", rank.host, rank.rank, cpu.id),
        id: cpu.id,
        socket: if rank.sockets.len() == 1 { rank.sockets.first() } else { cpu.socket },
        rank: Some(rank.rank),
        host: Some(rank.host.to_string()),
    };
    let cpus = columns::column_cpus(machine, rank.cpus.as_deref().unwrap_or_default());
    cpus.into_iter().map(in_job).collect()
}

pub fn results(job: Job) -> Results {
    Results {
        cpus: None,
        figures: job.figures.into_iter().collect(),
        regions: job.regions.into_iter().map(region).collect(),
    }
}

fn region(region: eaves_job::Region) -> Region {
    Region {
        name: region.name,
        scope: region.scope,
        threads: rows(&region.threads),
        sockets: sockets(&region.domains),
        ranks: rows(&region.ranks),
        total: region.total.into(),
        origins: region.origin,
        end_time: None,
        causes: HashMap::new(),
    }
}

fn rows(table: &Rows) -> Vec<Row> {
    let convert = |row: &eaves_job::Row| {
        let values = table.values(row);
        let cpu = match row.subject {
            Subject::Thread { cpu, .. } | Subject::Cpu { cpu, .. } => cpu,
            _ => None,
        };
        let (calls, seconds) = (values.value("calls"), values.value("seconds"));
        Row { rank: row.rank(), cpu, calls, seconds, values }
    };
    table.rows.iter().map(convert).collect()
}

fn sockets(table: &Rows) -> Vec<Socket> {
    let convert = |row: &eaves_job::Row| {
        let Subject::Domain { id, .. } = row.subject else { return None };
        // The table has a column for every figure, but a socket owns only those that have a value.
        let all = table.values(row);
        let own = all.iter().filter(|(_, value)| value.is_some());
        let values = own.map(|(name, &value)| (name.to_owned(), value)).collect();
        Some(Socket { host: Some(row.host.to_string()), id, values })
    };
    table.rows.iter().filter_map(convert).collect()
}
