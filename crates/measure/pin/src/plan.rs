//! Checks a request for placement against the machine, and prepares a program to run under it.

use eaves_launch::{CacheError, Linkage, Program};
use eaves_preload::protocol::*;
use eaves_topo::{IdSet, Limits, Machine, NoCpus, Root, SelectError, select};

use crate::environment::Environment;
use crate::journal::Journal;
use crate::memory::KernelPolicy;
use crate::warning::Warning;
use crate::{MemoryError, MemoryPolicy, PlacementMonitor, SkipMask, image};

/// The placement that the user asks for.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// The CPU expression that gives the threads' CPUs, in order.
    pub cpus: String,
    /// A CPU expression for helper threads, which otherwise may run on any of `cpus`.
    pub helpers: Option<String>,
    pub skip: SkipMask,
    pub memory: Option<MemoryPolicy>,
    /// Whether the main thread keeps the whole list as its mask.
    pub float_main: bool,
    pub audit: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Select(#[from] SelectError),
    #[error(transparent)]
    NoCpus(#[from] NoCpus),
    #[error(transparent)]
    Memory(#[from] MemoryError),
    #[error(transparent)]
    Cache(#[from] CacheError),
}

/// A request that has been resolved to CPUs and NUMA nodes.
pub struct Plan {
    request: Request,
    cpus: Vec<u32>,
    helpers: Option<Vec<u32>>,
    memory: Option<KernelPolicy>,
    warnings: Vec<Warning>,
}

impl Plan {
    /// Checks the request against this machine.
    pub fn new(request: Request) -> Result<Self, PlanError> {
        let root = Root::live();
        let selection = select(&request.cpus, &root)?;
        let cpus = selection.cpus;
        let mut warnings: Vec<_> =
            selection.warnings.into_iter().map(Warning::Expression).collect();
        let helpers = request.helpers.as_ref().map(|helpers| select(helpers, &root)).transpose()?;
        let memory = match &request.memory {
            Some(policy) => Some(policy.resolve(&cpus, &Machine::read(&root)?)?),
            None => None,
        };
        let distinct = cpus.iter().copied().collect::<IdSet>().len();
        if distinct > 1
            && let Some(quota) = Limits::cpu_quota(&root).filter(|&quota| quota < distinct as f64)
        {
            warnings.push(Warning::Quota { quota, cpus: distinct });
        }
        Ok(Self { request, cpus, helpers: helpers.map(|helpers| helpers.cpus), memory, warnings })
    }

    /// The CPUs in order, including repeats.
    pub fn cpus(&self) -> &[u32] {
        &self.cpus
    }

    /// Sets the program's affinity, memory policy, variables and preload. Call it before anything
    /// else preloads a library or puts a loader in front of the program.
    pub fn apply(&self, program: &mut Program) -> Result<PlacementMonitor, PlanError> {
        let (image, linkage) = (program.image(), program.linkage());
        let list: IdSet = self.cpus.iter().copied().collect();
        let mut warnings = self.warnings.clone();
        program.restrict_to(&self.cpus);
        if let Some(KernelPolicy { mode, nodes }) = &self.memory {
            program.set_memory_policy(*mode, &nodes.iter().collect::<Vec<_>>());
        }
        // A static program gets the preload too, as it may start dynamic ones. The loader of a
        // foreign program would complain about it.
        if linkage != Linkage::Foreign {
            eaves_preload::add(program, eaves_preload::Part::Placement)?;
        }
        let mut skip = self.request.skip.digits();
        let mut preload_warning = None;
        if linkage != Linkage::Dynamic && list.len() > 1 {
            if !image::holds_openmp_runtime(&image) {
                preload_warning =
                    Some(Warning::NotPreloadable { is_static: linkage == Linkage::Static });
            } else if skip.take().is_some() {
                warnings.push(Warning::SkipMaskIgnored);
            }
        }

        let mut environment = Environment::of(program);
        environment.size_pools(self.cpus.len());
        match skip {
            Some(digits) => {
                environment.set(ENV_SKIP, digits);
                environment.disable_openmp_binding();
            }
            None => environment.give_openmp_places(&self.cpus, || {
                linkage == Linkage::Dynamic && image::enables_nesting(&image)
            }),
        }
        let journal = Journal::new(self.request.audit).inspect_err(|cause| {
            warnings.push(Warning::NoJournal(cause.to_string()));
        });
        self.instruct_preload(&mut environment, journal.as_ref().ok());
        warnings.append(&mut environment.warnings);

        let permitted = self.cpus.iter().chain(self.helpers.iter().flatten()).copied().collect();
        Ok(PlacementMonitor::new(
            self.cpus.clone(),
            permitted,
            journal.ok(),
            self.request.audit,
            warnings,
            preload_warning,
        ))
    }

    fn instruct_preload(&self, environment: &mut Environment, journal: Option<&Journal>) {
        let joined = |cpus: &[u32]| cpus.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        environment.set(ENV_CPUS, joined(&self.cpus));
        environment.set(ENV_PARENT, std::process::id().to_string());
        if let Some(helpers) = &self.helpers {
            environment.set(ENV_HELPERS, joined(helpers));
        }
        if self.request.float_main {
            environment.set(ENV_FLOAT_MAIN, "1");
        }
        if let Some(journal) = journal {
            environment.set(ENV_JOURNAL, journal.path());
            environment.set(ENV_RUN, journal.run().to_string());
        }
    }
}
