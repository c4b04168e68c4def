//! From what the user asked for to a program that is ready to start.

use eaves_launch::{Bundle, CacheError, Embedded, Linkage, Program};
use eaves_topo::{IdSet, Limits, Machine, NoCpus, Root, SelectError, select};

use crate::environment::Environment;
use crate::journal::Journal;
use crate::protocol::*;
use crate::warning::Warning;
use crate::{MemoryError, MemoryPolicy, SkipMask, Watch, image};

const LIBRARY: &str = "libeaves-pin.so";
const PRELOAD: Bundle = Bundle {
    name: "pin",
    files: &[Embedded {
        path: LIBRARY,
        contents: include_bytes!(concat!(env!("OUT_DIR"), "/libeaves-pin.so")),
    }],
};

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// A CPU expression.
    pub cpus: String,
    /// A CPU expression for helper threads, which otherwise may run on any of `cpus`.
    pub helpers: Option<String>,
    pub skip: SkipMask,
    pub memory: Option<MemoryPolicy>,
    /// Leave the main thread's mask at the whole list.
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

pub struct Plan {
    request: Request,
    cpus: Vec<u32>,
    helpers: Option<Vec<u32>>,
    memory: Option<(i32, IdSet)>,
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

    /// In order, with repeats.
    pub fn cpus(&self) -> &[u32] {
        &self.cpus
    }

    /// Call it before anything else preloads a library or puts a loader in front of the program.
    pub fn apply(&self, program: &mut Program) -> Result<Watch, PlanError> {
        let (image, linkage) = (program.image(), program.linkage());
        let list: IdSet = self.cpus.iter().copied().collect();
        let mut warnings = self.warnings.clone();
        program.restrict_to(&self.cpus);
        if let Some((mode, nodes)) = &self.memory {
            program.set_memory_policy(*mode, &nodes.iter().collect::<Vec<_>>());
        }
        // Also for a static program, which may start others. The loader of a foreign one would complain.
        if linkage != Linkage::Foreign {
            program.preload(&PRELOAD.unpack()?.join(LIBRARY));
        }
        let mut skip = self.request.skip.digits();
        let mut caveat = None;
        if linkage != Linkage::Dynamic && list.len() > 1 {
            if !image::holds_openmp_runtime(&image) {
                caveat = Some(Warning::OutOfReach { is_static: linkage == Linkage::Static });
            } else if skip.take().is_some() {
                warnings.push(Warning::SkipOutOfReach);
            }
        }

        let mut environment = Environment::of(program);
        environment.size_pools(self.cpus.len());
        match skip {
            Some(digits) => {
                environment.set(ENV_SKIP, digits);
                environment.silence_openmp();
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
        Ok(Watch::new(
            self.cpus.clone(),
            permitted,
            journal.ok(),
            self.request.audit,
            warnings,
            caveat,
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
