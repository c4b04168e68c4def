//! Combines the code and the measurement of a program into a profile.

use eaves_count::Measurement;
use eaves_profile::{Cpu, Profile, Usage};
use eaves_topo::Machine;

use crate::code_map::Binaries;
use crate::sampled_code::SampledCode;
use crate::{regions, source};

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
}

impl ProfileBuilder {
    pub fn new(runs: Runs<'_>, code: SampledCode) -> Self {
        let (measurement, SampledCode { map, missing_counts, sampling, windows }) =
            (runs.measurement, code);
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
            regions: regions::of(measurement, cache_levels),
            cpus: runs.topology.iter().flat_map(|machine| &machine.cpus).map(cpu).collect(),
        };
        Self { profile, binaries: map.binaries }
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// Looks up where the function with this index starts in the source.
    pub fn locate_function(&mut self, index: usize) {
        let function = &mut self.profile.functions[index];
        let frames = self.binaries.files[function.module].image.frames(function.address);
        function.source = frames.into_iter().next().unwrap_or_default();
    }

    /// Looks up the source of the code with this index. With `with_text`, it reads the source file too.
    pub fn locate_code(&mut self, index: usize, with_text: bool) {
        let Some(function) = self.profile.code[index].function else { return };
        self.locate_function(function);
        let image = &self.binaries.files[self.profile.functions[function].module].image;
        let code = &mut self.profile.code[index];
        code.source = source::locate(image, code, &self.binaries.addresses[index], with_text);
    }

    pub fn finish(self) -> Profile {
        self.profile
    }
}

fn cpu(cpu: &eaves_topo::Cpu) -> Cpu {
    let eaves_topo::Cpu { id, socket, numa, llc, core, allowed, .. } = *cpu;
    Cpu { id, socket, numa, llc, core, allowed }
}
