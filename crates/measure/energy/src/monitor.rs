//! Running totals of the sockets' energy, which any thread may read at any time.

use std::collections::BTreeSet;

use eaves_pmu::UncoreCounters;
use eaves_result::Problem;
use eaves_shared_counts::events::Share;
use eaves_topo::{IdSet, Machine, Root};

use crate::domain::{Domain, Scope};
use crate::poller::Poller;
use crate::survey::Channel;
use crate::totals::{Total, Totals};

/// The open counters of some channels. The calling thread reads perf's events itself, because the
/// kernel handles their overflow. Only powercap and hwmon need a background thread.
#[derive(Default)]
pub struct Monitor {
    channels: Vec<Channel>,
    events: UncoreCounters,
    poller: Option<Result<Poller, Problem>>,
    /// The sockets that are measured.
    sockets: BTreeSet<u32>,
    /// Whether those are all the sockets of the machine.
    has_every_socket: bool,
}

/// The energy of a domain over some time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Joules {
    /// This is zero for a counter that is not connected, and may be zero for a very short time.
    pub value: f64,
    /// The share of the time for which a perf event ran. The value is already scaled up.
    pub share: Share,
}

impl Monitor {
    /// Starts measuring on the sockets of `cpus`, or else on all sockets.
    pub fn start(
        root: &Root,
        channels: Vec<Channel>,
        machine: Option<&Machine>,
        cpus: Option<&IdSet>,
    ) -> Self {
        let events = channels.iter().filter_map(|channel| channel.event.as_ref());
        let events = UncoreCounters::start(events, machine, cpus);
        let socket_of = |cpu| machine.and_then(|machine| machine.socket_of(cpu)).unwrap_or(0);
        let all: BTreeSet<u32> = match machine {
            Some(machine) => machine.cpus.iter().map(|cpu| socket_of(cpu.id)).collect(),
            None => BTreeSet::from([0]),
        };
        let sockets: BTreeSet<u32> =
            cpus.map_or_else(|| all.clone(), |cpus| cpus.iter().map(socket_of).collect());
        let polled = channels.iter().filter(|channel| channel.event.is_none());
        let polled: Vec<Domain> = polled.map(|channel| channel.domain).collect();
        let poller = (!polled.is_empty() && !sockets.is_empty()).then(|| {
            Poller::start(root.clone(), polled).map_err(|error| {
                let cause = format!("cannot start the thread that reads the energy: {error}");
                Problem::new(cause, "raise `ulimit -u`")
            })
        });
        Self { channels, events, poller, has_every_socket: sockets.is_superset(&all), sockets }
    }

    /// The sockets for which there are counters.
    pub fn sockets(&self) -> BTreeSet<u32> {
        if self.poller.is_some() { self.sockets.clone() } else { self.events.sockets() }
    }

    /// Reads every counter now.
    pub fn totals(&self) -> Totals {
        let events = self.events.read();
        Totals { events, files: self.poller.iter().flatten().flat_map(Poller::totals).collect() }
    }

    /// The energy in `interval` of one socket's domain, or else the sum over the measured sockets.
    pub fn joules(
        &self,
        domain: Domain,
        socket: Option<u32>,
        interval: &Totals,
    ) -> Result<Joules, Problem> {
        let channel = self.channels.iter().find(|channel| channel.domain == domain);
        if let Some(event) = channel.and_then(|channel| channel.event.as_ref()) {
            let count = self.events.count(event, socket, &interval.events)?;
            return Ok(Joules { value: count.value, share: count.share });
        }
        let poller = self.poller.as_ref().ok_or_else(no_sensor)?.as_ref().map_err(Clone::clone)?;
        let sockets = socket.map_or_else(|| self.sockets.clone(), |socket| [socket].into());
        let mut sum = Joules { value: 0.0, share: Share::All };
        for scope in self.scopes(poller, domain, sockets)? {
            if !poller.scopes.contains(&scope) {
                return Err(no_sensor());
            }
            sum.value += interval.files.get(&scope).map_or(Ok(0.0), Total::joules)?;
        }
        Ok(sum)
    }

    /// The scopes whose sum is the energy of a domain on these sockets.
    fn scopes(
        &self,
        poller: &Poller,
        domain: Domain,
        sockets: BTreeSet<u32>,
    ) -> Result<Vec<Scope>, Problem> {
        let of_machine = Scope::of(domain, None);
        match poller.scopes.contains(&of_machine) {
            false => Ok(sockets.into_iter().map(|id| Scope::of(domain, Some(id))).collect()),
            true if self.has_every_socket && sockets == self.sockets => Ok(vec![of_machine]),
            true => Err(Problem::new(
                "the kernel does not say to which socket each of these sensors belongs",
                "use the sum of a run that measures all sockets",
            )),
        }
    }
}

fn no_sensor() -> Problem {
    Problem::new(
        "a socket has no readable energy sensor for it",
        "`eaves power` shows the sensors that can be read",
    )
}
