//! Combines the code and the measurement of a program into a profile.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use eaves_count::Measurement;
use eaves_profile::data::Array;
use eaves_profile::{Cpu, Profile, Role, Usage};
use eaves_topo::Machine;
use indexmap::IndexMap;

use crate::code_map::Binaries;
use crate::sampled_code::SampledCode;
use crate::source::SourceFiles;
use crate::{regions, source, trials};

/// What the program's runs left behind.
pub struct Runs<'a> {
    pub command: Vec<String>,
    /// A measurement of [`crate::group`].
    pub measurement: &'a Measurement,
    pub topology: Option<&'a Machine>,
}

/// A profile whose ELF files are still open, so that source locations can be added to it.
///
/// Reading DWARF is slow, so the caller asks only for the code and the functions that it will show.
pub struct ProfileBuilder {
    profile: Profile,
    binaries: Binaries,
    sources: SourceFiles,
}

impl ProfileBuilder {
    pub fn new(runs: Runs<'_>, code: SampledCode) -> Self {
        let (
            measurement,
            SampledCode { map, missing_counts, sampling, windows, snippets, data, .. },
        ) = (runs.measurement, code);
        let simulation = measurement.simulation();
        let cache_levels = simulation.as_ref().map_or(0, |simulation| simulation.caches.len());
        // A report always asks for markers, and most programs have none.
        let warnings = measurement.warnings_with_optional_markers();
        let profile = Profile {
            command: runs.command,
            runs: measurement.runs,
            windows,
            ranks_on_host: 1.0,
            exit: measurement.exit.into(),
            usage: Usage {
                user_seconds: measurement.usage.user.as_secs_f64(),
                kernel_seconds: measurement.usage.system.as_secs_f64(),
                minor_faults: measurement.usage.minor_faults,
                major_faults: measurement.usage.major_faults,
            },
            warnings: warnings.cloned().collect(),
            omissions: measurement.omissions.clone(),
            was_interrupted: measurement.was_interrupted,
            same_work: measurement.same_work,
            skips_waiting: eaves_exact::SIMULATES,
            simulation,
            missing_counts,
            sampling,
            modules: map.binaries.modules(),
            functions: map.functions,
            code: map.code,
            snippets,
            data,
            sources: Default::default(),
            regions: regions::of(measurement, cache_levels),
            cpus: runs.topology.iter().flat_map(|machine| &machine.cpus).map(cpu).collect(),
        };
        Self { profile, binaries: map.binaries, sources: SourceFiles::default() }
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// Looks up the source of some functions, and of all their code.
    pub fn locate(&mut self, functions: &BTreeSet<usize>) {
        let Self { profile, binaries, sources } = self;
        for &index in functions {
            let function = &mut profile.functions[index];
            let frames = binaries.files[function.module].image.frames(function.address);
            function.source = frames.into_iter().next().unwrap_or_default();
            if profile.modules[function.module].role() == Role::Program {
                function.producer = binaries.files[function.module]
                    .image
                    .unit(function.address)
                    .map(|it| it.producer.clone());
            }
        }
        // A loop comes after the loop around it, whose statement must contain its own.
        let mut inner: HashMap<usize, Vec<usize>> = HashMap::new();
        for index in (0..profile.code.len()).rev() {
            let code = &profile.code[index];
            let Some(function) = code.function.filter(|it| functions.contains(it)) else {
                continue;
            };
            let binary = &binaries.files[profile.functions[function].module];
            let inside = inner.remove(&index).unwrap_or_default();
            let inside: Vec<_> =
                inside.iter().filter_map(|&it| profile.code[it].source.as_ref()).collect();
            code.parent.into_iter().for_each(|parent| inner.entry(parent).or_default().push(index));
            profile.code[index].source =
                source::locate(binary, code, &binaries.addresses[index], &inside, sources);
        }
        for instruction in &mut profile.snippets.instructions {
            let function = profile.code[instruction.code].function;
            if let Some(function) = function.filter(|it| functions.contains(it)) {
                let image = &binaries.files[profile.functions[function].module].image;
                let own =
                    image.frames(instruction.address).into_iter().rfind(|it| !it.is_in_library());
                instruction.source = own.unwrap_or_default();
            }
        }
    }

    /// Gives the array with this index its name and its declaration, if it is a variable.
    pub fn name_variable(&mut self, index: usize) {
        if let Array::Variable { name, module, address, source, .. } =
            &mut self.profile.data.arrays[index]
        {
            let image = &self.binaries.files[*module].image;
            let is_own = self.profile.modules[*module].role() == Role::Program;
            *source =
                is_own.then(|| image.declaration(*address)).flatten().cloned().unwrap_or_default();
            // A block of Fortran's common variables begins with the first of them.
            let symbol = image.elf.variable_at(*address).unwrap_or_default();
            *name = source
                .function
                .take()
                .filter(|it| symbol.contains(&it[..]) && !symbol.ends_with('_'))
                .unwrap_or(symbol);
        }
    }

    /// Disassembles the code with this index.
    pub fn add_assembly(&mut self, index: usize) {
        let code = &mut self.profile.code[index];
        if let Some(function) = code.function {
            let binary = &self.binaries.files[self.profile.functions[function].module];
            code.assembly = source::assembly(binary, &self.binaries.addresses[index]);
        }
    }

    /// Asks the compiler about some located loops, the most important first.
    pub fn try_compiler(&mut self, loops: &[usize], deadline: Instant) {
        let mut jobs = IndexMap::new();
        let mut add = |index: usize| {
            let code = &self.profile.code[index];
            let function = &self.profile.functions[code.function?];
            let binary = &self.binaries.files[function.module];
            let unit =
                function.producer.as_ref().and_then(|_| binary.image.unit(function.address))?;
            let (source, built) =
                (code.source.as_ref()?, binary.path.metadata().ok()?.modified().ok()?);
            jobs.entry(unit)
                .or_insert(trials::Job {
                    unit,
                    built,
                    program: &binary.image.elf,
                    loops: Vec::new(),
                })
                .loops
                .push((index, function.address, source));
            Some(())
        };
        loops.iter().for_each(|&index| _ = add(index));
        for (index, trial) in trials::run(jobs.into_values().collect(), deadline) {
            self.profile.code[index].trial = Some(trial);
        }
    }

    /// Keeps the text of the located code's files and of these, so that a report can quote it.
    pub fn add_sources(&mut self, files: &BTreeSet<String>) {
        files.iter().for_each(|file| _ = self.sources.read(file));
        self.profile.sources = std::mem::take(&mut self.sources).into_quotable();
    }

    pub fn finish(self) -> Profile {
        self.profile
    }
}

fn cpu(cpu: &eaves_topo::Cpu) -> Cpu {
    let eaves_topo::Cpu { id, socket, numa, llc, core, allowed, .. } = *cpu;
    Cpu { id, socket, numa, llc, core, allowed }
}
