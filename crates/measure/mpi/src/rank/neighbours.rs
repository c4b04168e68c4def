//! The ranks on one host tell each other their CPUs, since no launcher says who shares them.
//!
//! They use an abstract Unix socket, which leaves no file behind. The first rank to arrive gathers
//! the lists and broadcasts them.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::{Duration, Instant};

use eaves_topo::{IdSet, Machine};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::{getppid, getuid};

use super::Rank;

/// How long to wait after the latest arrival. A rank that takes longer presumably runs without eaves.
const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(5);

/// The CPUs of the ranks on this host.
pub struct Neighbours {
    /// This process's local rank.
    own: u32,
    /// The CPUs of each local rank.
    cpus: BTreeMap<u32, Vec<u32>>,
    /// The number of ranks that did not take part.
    pub absent: u32,
}

impl Neighbours {
    /// Exchanges `cpus` with the host's other ranks. If that fails, this rank is alone.
    pub fn exchange(rank: &Rank, cpus: &[u32]) -> Self {
        let (own, expected) = (rank.local_rank.unwrap_or(0), rank.local_size.unwrap_or(1));
        let alone = BTreeMap::from([(own, cpus.to_vec())]);
        let met = (expected > 1).then(|| all_gather(rank, alone.clone(), expected as usize).ok());
        let cpus = met.flatten().filter(|met| met.contains_key(&own)).unwrap_or(alone);
        Self { own, absent: expected.saturating_sub(cpus.len() as u32), cpus }
    }

    /// Divides each list of CPUs among the ranks that have exactly that list.
    pub fn divided(mut self, machine: &Machine) -> Self {
        let mut sharers: BTreeMap<Vec<u32>, Vec<u32>> = BTreeMap::new();
        for (rank, cpus) in std::mem::take(&mut self.cpus) {
            sharers.entry(cpus).or_default().push(rank);
        }
        for (list, ranks) in sharers {
            let cores = machine.cores_in(&list.iter().copied().collect());
            let parts = divide(&list, &cores, ranks.len());
            self.cpus.extend(ranks.into_iter().zip(parts));
        }
        self
    }

    pub fn own(&self) -> &[u32] {
        &self.cpus[&self.own]
    }

    /// The CPUs of every rank. A CPU that several ranks have is repeated.
    pub fn all(&self) -> Vec<u32> {
        self.cpus.values().flatten().copied().collect()
    }

    /// The CPUs of this rank that another rank has too.
    pub fn contested(&self) -> IdSet {
        let others = self.cpus.iter().filter(|(rank, _)| **rank != self.own);
        let theirs: IdSet = others.flat_map(|(_, cpus)| cpus.iter().copied()).collect();
        theirs.intersection(&self.own().iter().copied().collect())
    }

    /// This rank's CPUs on the sockets where no earlier rank has one.
    pub fn first_on_socket(&self, machine: &Machine) -> IdSet {
        let socket = |&cpu: &u32| machine.socket_of(cpu).unwrap_or(0);
        let taken: IdSet =
            self.cpus.range(..self.own).flat_map(|(_, cpus)| cpus).map(socket).collect();
        self.own().iter().filter(|cpu| !taken.contains(socket(cpu))).copied().collect()
    }
}

/// Gives each part whole cores if there are enough, or else single CPUs, or else a CPU that it shares.
/// The parts keep the list's order.
fn divide(list: &[u32], cores: &[Vec<u32>], parts: usize) -> Vec<Vec<u32>> {
    let singles: Vec<Vec<u32>> = cores.iter().flatten().map(|&cpu| vec![cpu]).collect();
    let units = if cores.len() >= parts { cores } else { &singles };
    let part = |index: usize| {
        // The parts are equal, because the slowest rank sets the pace. A remainder stays idle.
        let own = units.iter().skip(index * units.len() / parts).take((units.len() / parts).max(1));
        let own: IdSet = own.flatten().copied().collect();
        list.iter().copied().filter(|&cpu| own.contains(cpu)).collect()
    };
    (0..parts).map(part).collect()
}

type Table = BTreeMap<u32, Vec<u32>>;

fn all_gather(rank: &Rank, own: Table, expected: usize) -> io::Result<Table> {
    let job = rank.job.as_deref().unwrap_or_default();
    let step = rank
        .step
        .clone()
        .unwrap_or_else(|| super::hydra::proxy().unwrap_or(getppid().as_raw()).to_string());
    let name = format!("eaves-1-{}-{job:.30}-{step:.50}", getuid());
    let address = SocketAddr::from_abstract_name(name)?;
    let started = Instant::now();
    loop {
        if let Ok(listener) = UnixListener::bind_addr(&address) {
            return collect(listener, own, expected);
        }
        match UnixStream::connect_addr(&address) {
            Ok(stream) => {
                check_peer(&stream, ARRIVAL_TIMEOUT * expected as u32)?;
                return send(&stream, &own).and_then(|()| receive(&stream));
            }
            Err(error) if started.elapsed() > ARRIVAL_TIMEOUT => return Err(error),
            // The collector is between `bind` and `listen`.
            Err(_) => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}

fn collect(listener: UnixListener, mut table: Table, expected: usize) -> io::Result<Table> {
    // The time limit for receiving also applies to `accept`.
    UnixStream::from(listener.as_fd().try_clone_to_owned()?)
        .set_read_timeout(Some(ARRIVAL_TIMEOUT))?;
    let mut waiting = Vec::new();
    while table.len() < expected {
        let stream = match listener.accept() {
            Ok((stream, _)) => stream,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(_) => break,
        };
        if let Ok(theirs) = check_peer(&stream, ARRIVAL_TIMEOUT).and_then(|()| receive(&stream)) {
            table.extend(theirs);
            waiting.push(stream);
        }
    }
    // The name is released first, so that the ranks' next commands can use it again.
    drop(listener);
    for stream in waiting {
        let _ = send(&stream, &table);
    }
    Ok(table)
}

/// Refuses another user's process, and sets the time limit for reading.
fn check_peer(stream: &UnixStream, timeout: Duration) -> io::Result<()> {
    match getsockopt(stream, PeerCredentials)?.uid() == getuid().as_raw() {
        true => stream.set_read_timeout(Some(timeout)),
        false => Err(io::ErrorKind::PermissionDenied.into()),
    }
}

fn send(mut stream: &UnixStream, table: &Table) -> io::Result<()> {
    stream.write_all((serde_json::to_string(table)? + "\n").as_bytes())
}

fn receive(stream: &UnixStream) -> io::Result<Table> {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_are_split_only_when_there_are_too_few() {
        let cores = [vec![0, 4], vec![1, 5], vec![2, 6], vec![3, 7]];
        let parts = |count| divide(&[0, 1, 2, 3, 4, 5, 6, 7], &cores, count);
        assert_eq!(parts(2), [[0, 1, 4, 5], [2, 3, 6, 7]]);
        assert_eq!(parts(3), [[0, 4], [1, 5], [2, 6]]);
        assert_eq!(parts(8).concat(), [0, 4, 1, 5, 2, 6, 3, 7]);
        assert_eq!(parts(9).concat(), [0, 0, 4, 1, 5, 2, 6, 3, 7]);
    }
}
