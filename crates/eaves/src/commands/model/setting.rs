//! The machine and the compiler that a prediction is for.

use anyhow::anyhow;
use eaves_bench::Host;
use eaves_machine::MachineFile;
use eaves_model::{Processor, Toolchain};
use eaves_result::Architecture;
use eaves_source::Language;

use super::args::{Args, shell_words};
use crate::UsageError;

/// Predictions often come in a series, which then agree with each other and take no time.
const TRUSTED_FOR: std::time::Duration = std::time::Duration::from_secs(60);

pub struct Setting<'a> {
    pub args: &'a Args,
    pub processor: Processor,
    pub clock_hertz: f64,
    /// Of any point that is asked for.
    pub most_cores: u32,
    pub toolchain: Toolchain,
    /// Where `eaves.h` is, so that a marked program compiles.
    pub own_headers: Option<std::path::PathBuf>,
    pub measures: bool,
    pub warnings: Vec<String>,
}

/// The words of an environment variable, or else the default.
pub fn command_from(variable: &str, default: &str) -> Vec<String> {
    let words = std::env::var(variable).ok().and_then(|text| shell_words(&text).ok());
    words.map(|words| words.0).filter(|words| !words.is_empty()).unwrap_or(vec![default.to_owned()])
}

impl<'a> Setting<'a> {
    pub fn new(args: &'a Args) -> anyhow::Result<Self> {
        let swept = args
            .sweep
            .iter()
            .filter(|sweep| sweep.names.is_empty())
            .flat_map(|sweep| sweep.values.last().copied());
        let cores = swept.fold(args.cores.into(), i64::max);
        let file = match &args.machine {
            Some(path) => MachineFile::load(path)?,
            None => crate::commands::machine::for_this_host(
                cores.try_into().unwrap_or(u32::MAX),
                TRUSTED_FOR,
            )?,
        };
        let name = file.name.clone();
        let processor = Processor::new(file)
            .map_err(|why| anyhow!("cannot model with the machine file of {name}: {why}"))?;
        let most = processor.file.topology.cores;
        if cores > most.into() {
            return Err(
                UsageError(format!("{cores} cores are more than the {most} of {name}")).into()
            );
        }

        let measures =
            args.validate || args.sweep.is_some() && args.machine.is_none() && !args.predict_only;
        let is_here = || {
            args.machine.is_none()
                || Host::here()
                    .is_ok_and(|host| host.machine.processor.model.as_ref() == Some(&name))
        };
        let (architecture, cpu) = match &processor.file.target {
            Some(target) if !measures => (target.architecture, Some(target.cpu.clone())),
            _ => (Architecture::HERE, (measures || is_here()).then(|| "native".to_owned())),
        };
        let mut warnings = Vec::new();
        if measures && !is_here() {
            warnings
                .push(format!("the prediction is for {name}, but the measurement is of this host"));
        }
        let toolchain = toolchain(args, architecture, cpu);
        Ok(Self {
            args,
            clock_hertz: args.clock.unwrap_or(processor.file.clock_hertz),
            most_cores: cores as u32,
            processor,
            toolchain,
            own_headers: eaves_marker::SDK.unpack().ok().map(|sdk| sdk.join("include")),
            measures,
            warnings,
        })
    }
}

fn toolchain(args: &Args, architecture: Architecture, cpu: Option<String>) -> Toolchain {
    let language = Language::of(&args.file);
    let (variable, own, gnu) =
        if language == Language::C { ("CC", "cc", "gcc") } else { ("FC", "gfortran", "gfortran") };
    let usual = || match architecture == Architecture::HERE {
        true => command_from(variable, own),
        false => vec![format!("{}-linux-gnu-{gnu}", architecture.to_string().replace('-', "_"))],
    };
    let compiler = args
        .cc
        .clone()
        .map(|words| words.0)
        .filter(|words| !words.is_empty())
        .unwrap_or_else(usual);
    let tuning = cpu.as_ref().map(|cpu| {
        format!("{}={cpu}", if architecture == Architecture::X86_64 { "-march" } else { "-mcpu" })
    });
    let flags = args.cflags.clone().map_or_else(
        || ["-O3".into(), "-fopenmp-simd".into()].into_iter().chain(tuning).collect(),
        |words| words.0,
    );
    Toolchain { language, compiler, flags, architecture, cpu, macros: Default::default() }
}
