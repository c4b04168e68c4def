//! The PMU's part of a plan: the events for each quantity, and their schedule on the counters.

use eaves_energy::{Channel, Survey};
use eaves_pmu::{Caveat, Event, EventError, Hardware, KernelProbe, Method, Probe, Schedule};
use eaves_result::Problem;
use eaves_result::stat::Watched;
use eaves_topo::Machine;

use super::energy::EnergyPlan;
use super::{Choice, Request};
use crate::cause;
use crate::group::GroupError;
use crate::host::Host;
use crate::quantity::{FromPmu, QUANTITIES, Quantity};
use crate::warning::Warning;

const MAX_MISSPELLINGS: usize = 10;

#[derive(Debug, Default)]
pub(crate) struct EventPlan {
    /// For each column, how events count it, if they do.
    pub methods: Vec<Option<Method>>,
    pub schedule: Schedule,
    pub energy: EnergyPlan,
    /// The topology, which is read only if some quantity belongs to a socket.
    pub machine: Option<Machine>,
    pub is_virtual: bool,
    pub misspellings: Vec<Warning>,
}

/// Finds out what the PMU can count for a request.
pub(super) struct EventPlanner<'a> {
    hardware: Hardware,
    kernel: Option<Box<dyn Probe>>,
    request: &'a Request,
}

/// How the PMU would count a quantity, or why it would not.
pub(super) type Offer = Result<Counting, &'static Problem>;

/// The two ways in which the source `pmu` counts.
pub(super) enum Counting {
    Events(Method),
    Energy(Channel),
}

impl Counting {
    pub fn method(&self) -> Option<&Method> {
        match self {
            Self::Events(method) => Some(method),
            Self::Energy(_) => None,
        }
    }
}

impl<'a> EventPlanner<'a> {
    pub fn new(host: Host, request: &'a Request) -> Self {
        let mut hardware = host.hardware;
        hardware.with_kernel = request.with_kernel;
        Self { hardware, kernel: host.kernel, request }
    }

    fn with_probe<T>(&self, action: impl FnOnce(&dyn Probe) -> T) -> T {
        let machine_wide =
            matches!(self.request.watched, Some(Watched::Cpus | Watched::Cgroup { .. }));
        action(
            self.kernel
                .as_deref()
                .unwrap_or(&KernelProbe { hardware: &self.hardware, machine_wide }),
        )
    }

    fn checked(&self, method: Result<Method, Problem>) -> Offer {
        let method = method.map_err(|refusal| refusal.clone().intern())?;
        // A constant formula has no event. `instructions` is probed instead, so that a machine
        // without counters gives no figure.
        let stand_in =
            method.events().next().is_none().then(|| self.hardware.event("instructions").ok());
        let stand_in = stand_in.flatten().unwrap_or_default();
        let mut events = method.events().chain(stand_in.events());
        let refusal = self.with_probe(|probe| events.find_map(|event| probe.refusal(event)));
        drop(events);
        let used_kinds = (0..self.hardware.kinds.len()).filter(|&kind| self.may_run_on(kind));
        let lacks = |kind| method.lacking.iter().any(|lacking| lacking.kind == kind);
        match refusal {
            Some(refusal) => Err(refusal.clone().intern()),
            None if !method.lacking.is_empty() && used_kinds.into_iter().all(lacks) => {
                Err(method.lacking[0].problem.clone().intern())
            }
            None => Ok(Counting::Events(method)),
        }
    }

    fn event(&self, text: &str) -> Result<Offer, GroupError> {
        Ok(self.checked(match self.hardware.event(text) {
            Ok(method) => Ok(method),
            Err(EventError::Absent(refusal)) => Err(refusal),
            Err(problem) => return Err(GroupError::Event { event: text.into(), problem }),
        }))
    }

    /// Looks for the machine's energy counters.
    fn survey(&self) -> Survey<'_> {
        self.with_probe(|probe| Survey::new(&self.hardware, probe))
    }

    /// Returns `None` if no PMU counts the quantity. `survey` is filled by the first energy quantity.
    pub fn offer<'s>(
        &'s self,
        quantity: &Quantity,
        survey: &mut Option<Survey<'s>>,
    ) -> Result<Option<Offer>, GroupError> {
        Ok(Some(match (quantity.pmu, quantity.software_event, &self.request.watched) {
            // No built-in table has a formula for energy, but a user's table may.
            (Some(FromPmu::Energy(domain)), ..) if !self.hardware.defines(quantity.name) => {
                let channel = survey.get_or_insert_with(|| self.survey()).channel(domain);
                channel.map(Counting::Energy).map_err(Problem::intern)
            }
            (Some(FromPmu::Table | FromPmu::Energy(_)), ..) => {
                self.checked(self.hardware.quantity(quantity.name))
            }
            (Some(FromPmu::Event(text)), ..) => self.event(text)?,
            (None, Some(event), Some(watched)) => return self.software(event, watched),
            (None, ..) => return Ok(None),
        }))
    }

    /// Uses a software event for one of the kernel's counts, when eaves has not started the
    /// program.
    fn software(&self, event: &str, watched: &Watched) -> Result<Option<Offer>, GroupError> {
        Ok(Some(match (event, watched) {
            // This clock would keep running while a CPU is idle.
            ("task-clock", Watched::Cpus) => return Ok(None),
            ("task-clock", Watched::Cgroup { .. }) => self.event("cpu-clock")?,
            ("task-clock" | "context-switches" | "cpu-migrations", _) => self.event(event)?,
            _ => match (self.event(&format!("{event}:uk"))?, self.event(&format!("{event}:u"))?) {
                (Err(_), Ok(Counting::Events(mut method))) => {
                    let text = "faults that the kernel takes for the process need kernel.perf_event_paranoid=1, and are left out";
                    method.caveats.push(Caveat {
                        on: Vec::new(),
                        text: text.into(),
                        serious: false,
                    });
                    Ok(Counting::Events(method))
                }
                (offer, _) => offer,
            },
        }))
    }

    fn may_run_on(&self, kind: usize) -> bool {
        let is_of_kind = |cpu| self.hardware.kinds[kind].has_cpu(cpu);
        self.request.cpus.as_ref().is_none_or(|cpus| cpus.iter().any(is_of_kind))
    }

    /// Whether the figure may be far off, or may be lost on a kind of core that lacks its events.
    pub fn is_doubtful(&self, method: &Method) -> bool {
        method.caveats.iter().any(|caveat| caveat.serious)
            || method.lacking.iter().any(|lacking| self.may_run_on(lacking.kind))
    }

    pub fn schedule(
        self,
        choices: &[Choice],
        countings: Vec<Option<Counting>>,
    ) -> Result<EventPlan, GroupError> {
        let split = |counting| match counting {
            Some(Counting::Events(method)) => (Some(method), None),
            Some(Counting::Energy(channel)) => (None, Some(channel)),
            None => (None, None),
        };
        let (methods, channels): (Vec<_>, Vec<_>) = countings.into_iter().map(split).unzip();
        let energy = EnergyPlan::new(channels, self.hardware.root());
        let events = |quantities: &mut dyn Iterator<Item = &'static Quantity>| -> Vec<&Event> {
            let column = |quantity: &Quantity| {
                choices.iter().position(|it| it.quantity.name == quantity.name)
            };
            quantities
                .filter_map(|it| methods[column(it)?].as_ref())
                .flat_map(Method::events)
                .collect()
        };
        // It matters most that a quantity's events are counted together, then a metric's, and then
        // a group's.
        let mut bundles: Vec<_> =
            choices.iter().map(|it| events(&mut [it.quantity].into_iter())).collect();
        let groups = &self.request.groups;
        let metrics = groups.iter().flat_map(|group| &group.metrics);
        bundles.extend(metrics.map(|metric| events(&mut metric.quantities())));
        bundles.extend(groups.iter().map(|group| events(&mut group.quantities())));
        let schedule = self.with_probe(|probe| Schedule::new(&self.hardware, &bundles, probe))?;
        let reads_sockets = !energy.is_empty() || methods.iter().flatten().any(Method::is_uncore);
        let machine = reads_sockets.then(|| self.hardware.machine()).flatten();
        let (is_virtual, misspellings) = (self.hardware.is_virtual, self.misspellings());
        Ok(EventPlan { methods, schedule, energy, machine, is_virtual, misspellings })
    }

    /// Warns of unused names in event tables, because a misspelt correction leaves the built-in
    /// formula in force.
    fn misspellings(&self) -> Vec<Warning> {
        let known = Vec::from_iter(QUANTITIES.iter().map(|quantity| quantity.name));
        let unused = self.hardware.kinds.iter().flat_map(|kind| {
            kind.table.unused_names(&known).into_iter().take(MAX_MISSPELLINGS).map(|name| {
                Warning::UnusedTableName {
                    table: kind.table.name.clone(),
                    name: name.into(),
                    suggestion: eaves_text::nearest(name, known.iter().copied()),
                }
            })
        });
        unused.collect()
    }
}

/// The cause for a quantity that only instrumentation could count, in a run that is not
/// instrumented.
pub(super) fn needs_source_exact(refusal: Option<&'static Problem>) -> &'static Problem {
    Problem::new(refusal.unwrap_or(&cause::NEEDS_EXACT).cause.clone(), "use --source exact")
        .intern()
}
