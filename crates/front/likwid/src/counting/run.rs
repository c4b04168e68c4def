//! Turns the flags of `likwid-perfctr` or `-perfscope` into a request for [`eaves_run::stat`], and
//! runs it.

use std::ffi::OsString;
use std::path::Path;

use anyhow::bail;
use eaves_count::{Estimating, Group};
use eaves_options::StatArgs;
use eaves_pmu::{Hardware, KernelProbe, Probe};
use eaves_run::stat::{self, Interval, Sinks};

use super::columns::Coverage;
use super::results::{Region, Results};
use super::setup::Host;
use super::stat_options::StatOptions;
use crate::command::Renderers;
use crate::layout::joined;
use crate::messages::{note, warn_of_run};
use crate::options::Options;
use crate::{cpus, library, placement};

/// A measurement on the CPUs of `-c` or `-C`.
pub struct Run {
    pub stat_options: StatOptions,
    /// The variables that the program gets in addition to those of this process.
    pub variables: Vec<(String, OsString)>,
    pub cpus: Vec<u32>,
    pub coverage: Coverage,
    program: Vec<OsString>,
    is_verbose: bool,
}

/// The outcome of a measurement.
pub struct Finished {
    /// The program's exit status.
    pub status: u8,
    pub results: Results,
    /// The first interval of a timeline. It shows which figures the intervals lack.
    pub first_interval: Option<Region>,
}

impl Run {
    pub fn new(host: &Host, options: &Options) -> anyhow::Result<Self> {
        let has_program = !options.program.is_empty();
        let is_pinned = options.has("C") && has_program;
        let expression = match (options.value("C"), options.value("c")) {
            (Some(_), Some(_)) => bail!("-c and -C exclude each other"),
            (pinned, unpinned) => pinned.or(unpinned).unwrap_or("N"),
        };
        if !is_pinned {
            options.refuse(&["s"], "unless -C pins a program")?;
        }
        let cpus = cpus::select(&host.machine, expression)?;
        let list = cpus::eaves_expression(&host.machine, &cpus);
        let mut stat_options = StatOptions::from_environment()?;
        let needs_threads = stat_options.has_variable
            || ["m", "replay", "source"].iter().any(|flag| options.has(flag));
        let mut variables = vec![("LIKWID_HWTHREADS".into(), joined(&cpus, ",").into())];
        if !has_program {
            stat_options.add(["--per-cpu", "-C", &list]);
        } else if is_pinned {
            stat_options.add(["-C", &list]);
            variables = placement::variables(&cpus);
        } else if !needs_threads && may_count_whole_cpus()? {
            stat_options.add(["--per-cpu"]);
        } else {
            note("only the program is counted, and each thread is listed under its last CPU");
        }
        stat_options.add(placement::skip_option(options)?);
        let coverage = if options.has("m") {
            Coverage::MarkedRegions
        } else {
            Coverage::WholeRun { is_pinned }
        };
        let (program, is_verbose) = (options.program.clone(), options.is_verbose());
        Ok(Self { stat_options, variables, cpus, coverage, program, is_verbose })
    }

    /// Returns the parsed options, and the request to count these groups with them.
    pub fn request(&self, groups: Vec<Group>) -> anyhow::Result<(StatArgs, stat::Request)> {
        if self.is_verbose {
            let words = self.stat_options.words.join(" ");
            note(format_args!("counting with the options of `eaves stat {words}`"));
        }
        let args = self.stat_options.parse()?;
        let mut request = args.request(self.program.clone())?;
        // LIKWID's scripts need true rates more than exact counts.
        request.estimate = Estimating::Always;
        request.groups.extend(groups);
        let variables = self.variables.iter().cloned();
        request.environment.extend(variables.map(|(name, value)| (name, Some(value))));
        Ok((args, request))
    }

    pub fn count(&self, groups: Vec<Group>) -> anyhow::Result<Finished> {
        let (_, request) = self.request(groups)?;
        finish(request, Sinks::default())
    }

    /// Counts, and passes each interval to `on_interval` as it ends. If that fails, the program
    /// still runs to its end.
    pub fn count_intervals(
        &self,
        groups: Vec<Group>,
        renderers: &Renderers,
        mut on_interval: impl FnMut(&Region) -> anyhow::Result<()> + Send,
    ) -> anyhow::Result<Finished> {
        let (args, request) = self.request(groups)?;
        let open = |path: &Path| (renderers.prometheus)(path, &self.program);
        let mut prometheus = args.prometheus.as_deref().map(open).transpose()?;
        let (mut first_interval, mut delivery) = (None, Ok(()));
        let mut sink = |interval: Interval<'_>| {
            let region = Region::from(interval.document());
            delivery = on_interval(&region)
                .and(prometheus.as_mut().map_or(Ok(()), |update| update(interval)));
            first_interval.get_or_insert(region);
            delivery.is_ok()
        };
        let sinks = Sinks { interval: Some(&mut sink), interim: None };
        let finished = finish(request, sinks)?;
        delivery.map(|()| Finished { first_interval, ..finished })
    }
}

fn finish(request: stat::Request, sinks: Sinks<'_>) -> anyhow::Result<Finished> {
    let result = stat::prepare(request, &library::adopt, &warn_of_run)?.run(sinks)?;
    let document = result.document();
    document.warnings.iter().for_each(|warning| warn_of_run(warning));
    Ok(Finished { status: result.status(), results: document.into(), first_interval: None })
}

fn may_count_whole_cpus() -> anyhow::Result<bool> {
    let hardware = Hardware::live()?;
    let kernel = KernelProbe { hardware: &hardware, machine_wide: true };
    let method = hardware.event("instructions");
    Ok(method.is_ok_and(|method| method.events().all(|event| kernel.refusal(event).is_none())))
}
