//! Fills in the machine and the compiler that a request leaves to their defaults.

use std::time::Duration;

use eaves_bench::{Host, PageSize};
use eaves_ecm::Processor;
use eaves_machine::MachineFile;
use eaves_model::error::ModelError;
use eaves_model::settings::{Settings, Sweep, SweepVariable};
use eaves_model::toolchain::Toolchain;
use eaves_result::Architecture;
use eaves_source::Language;

use super::request::{Hooks, Request};

/// This host's ceilings are not probed again within this time. So a series of predictions is fast,
/// and its members agree with each other.
const TRUSTED_FOR: Duration = Duration::from_secs(60);

/// The command that an environment variable holds, split into words, or else the default.
pub fn command_from(variable: &str, default: &str) -> Vec<String> {
    let words = std::env::var(variable).ok().and_then(|text| shlex::split(&text));
    words.filter(|words| !words.is_empty()).unwrap_or(vec![default.to_owned()])
}

/// Loads the machine file, or has this host measured, and chooses the compiler.
pub fn resolve<'a>(
    request: &'a Request,
    hooks: &Hooks,
    warnings: &mut Vec<String>,
) -> anyhow::Result<Settings<'a>> {
    let sweep = request.sweep.as_ref();
    let swept_cores =
        sweep.filter(|it| it.variable == SweepVariable::Cores).and_then(Sweep::largest);
    let cores = swept_cores.unwrap_or(0).max(request.cores.into());
    let file = match &request.machine {
        Some(path) => MachineFile::load(path)?,
        None => (hooks.host_machine)(cores.try_into().unwrap_or(u32::MAX), TRUSTED_FOR)?,
    };
    let name = file.name.clone();
    let processor = Processor::new(file)
        .map_err(|cause| ModelError::Machine { machine: name.clone(), cause })?;
    let available = processor.file.topology.cores;
    if cores > available.into() {
        return Err(ModelError::TooManyCores { cores, available, machine: name }.into());
    }

    let measures = request.measures();
    let is_here = || {
        request.machine.is_none()
            || Host::here().is_ok_and(|host| host.machine.processor.model.as_ref() == Some(&name))
    };
    let (architecture, cpu) = match &processor.file.target {
        Some(target) if !measures => (target.architecture, Some(target.cpu.clone())),
        _ => (Architecture::HERE, (measures || is_here()).then(|| "native".to_owned())),
    };
    if measures && !is_here() {
        warnings.push(format!("the prediction is for {name}, but the measurement is of this host"));
    }
    let has_small_pages = match measures {
        true => PageSize::Huge.is_small(),
        false => !is_here() || PageSize::Default.is_small(),
    };
    Ok(Settings {
        has_small_pages,
        input: &request.input,
        clock_hertz: request.clock_hertz.unwrap_or(processor.file.clock_hertz),
        processor,
        cores: request.cores,
        max_cores: cores as u32,
        toolchain: toolchain(request, architecture, cpu),
        own_headers: eaves_marker::SDK.unpack().ok().map(|sdk| sdk.join("include")),
        in_core: request.in_core,
        simulate: request.simulate,
        sweep,
    })
}

/// For another architecture, the default is the GNU cross-compiler.
fn toolchain(request: &Request, architecture: Architecture, cpu: Option<String>) -> Toolchain {
    let language = Language::of(&request.input.file);
    let (variable, native, gnu) =
        if language == Language::C { ("CC", "cc", "gcc") } else { ("FC", "gfortran", "gfortran") };
    let default = || match architecture == Architecture::HERE {
        true => command_from(variable, native),
        false => vec![format!("{}-linux-gnu-{gnu}", architecture.to_string().replace('-', "_"))],
    };
    let compiler =
        request.compiler.clone().filter(|words| !words.is_empty()).unwrap_or_else(default);
    let tuning = cpu.as_ref().map(|cpu| {
        format!("{}={cpu}", if architecture == Architecture::X86_64 { "-march" } else { "-mcpu" })
    });
    let flags = request.flags.clone().unwrap_or_else(|| {
        ["-O3".into(), "-fopenmp-simd".into()].into_iter().chain(tuning).collect()
    });
    Toolchain { language, compiler, flags, architecture, cpu, macros: Default::default() }
}
