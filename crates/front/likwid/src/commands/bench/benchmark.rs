//! Finds the kernel that `-t` names, which is built in or a user's `.ptt` file, and generates its
//! code.

use std::path::Path;
use std::sync::Arc;

use eaves_bench::Host;
use eaves_bench::steady::{Loop, SizedGroup};
use eaves_kernel::Kernel;
use eaves_output::Destination;
use eaves_result::Precision;

use super::built_in::{self, BuiltIn};
use super::properties::{Element, Instructions, Properties};
use super::ptt::{self, Ptt};

enum Source {
    BuiltIn(BuiltIn, Arc<Kernel>),
    File(Box<Ptt>),
}

pub struct Benchmark {
    pub properties: Properties,
    source: Source,
}

impl Benchmark {
    /// Finds a kernel by name or path. A user's kernel takes precedence over a built-in one.
    pub fn find(name: &str, host: &Host) -> anyhow::Result<Self> {
        let mut installed = ptt::installed();
        let typed = Path::new(name);
        if let Some(path) = installed.remove(name).or(ptt::is_ptt(typed).then(|| typed.into())) {
            let file = Box::new(Ptt::load(&path)?);
            return Ok(Self { properties: file.declared.clone(), source: Source::File(file) });
        }
        let all = built_in::all(host);
        match all.iter().find(|known| known.name().eq_ignore_ascii_case(name)) {
            Some(&found) => Self::built_in(found, host),
            None if name == "load_mem" => {
                anyhow::bail!(
                    "load_mem is not supported: eaves has no non-temporal loads; use load"
                )
            }
            None => {
                let names: Vec<_> =
                    all.iter().map(BuiltIn::name).chain(installed.into_keys()).collect();
                let hint = eaves_text::nearest(name, names.iter().map(String::as_str));
                anyhow::bail!("Unknown test case {name}{hint}\n  see: likwid-bench -a")
            }
        }
    }

    fn built_in(named: BuiltIn, host: &Host) -> anyhow::Result<Self> {
        let kernel = host.load_kernel(named.family(), named.precision)?;
        let (work, step) = (kernel.work(), kernel.arrays[0].stride() as u64);
        let line_bytes = host.line_bytes().max(named.vector_bytes(host));
        let properties = Properties {
            name: named.name(),
            description: named.description(),
            streams: kernel.arrays.len(),
            element: match named.precision {
                Precision::Double => Element::Double,
                Precision::Single => Element::Single,
            },
            stride: (line_bytes / named.precision.bytes()) as u64,
            flops: work.flops / step,
            bytes: work.bytes / step,
            loads: Some(work.loads),
            stores: Some(work.stores),
            instructions: Instructions::default(),
        };
        Ok(Self { properties, source: Source::BuiltIn(named, kernel) })
    }

    /// The index of the code's array that corresponds to one of LIKWID's streams.
    pub fn array_of(&self, stream: usize) -> usize {
        match &self.source {
            Source::BuiltIn(named, _) if named.has_source_first() => 1 - stream,
            _ => stream,
        }
    }

    /// The loop's trip count for this many elements. The `cl` kernels advance a whole cache line
    /// each time.
    pub fn iterations(&self, elements: u64) -> usize {
        match &self.source {
            Source::BuiltIn(_, kernel) => elements as usize / kernel.arrays[0].stride(),
            Source::File(_) => elements as usize,
        }
    }

    /// Builds the code. The assembly is saved to `output`, even if it then fails to compile.
    pub fn code(
        &self,
        host: &Host,
        build_in: Option<&Path>,
        SizedGroup { group, iterations }: &SizedGroup,
        output: Option<&Path>,
    ) -> anyhow::Result<Loop> {
        let save =
            |path, assembly: &str| Destination::file(path)?.write_or_drop(assembly.as_bytes());
        match &self.source {
            Source::BuiltIn(named, kernel) => {
                let unusable = build_in.filter(|directory| !directory.is_dir());
                anyhow::ensure!(unusable.is_none(), "-f names no directory");
                let code = Loop::Generated {
                    kernel: kernel.clone(),
                    target: host.target(kernel, Some(named.isa()))?,
                    non_temporal: named.non_temporal,
                    fused: named.fused,
                };
                if let Some(path) = output {
                    host.check_memory(group.bytes)?;
                    let lines =
                        code.routine(group, *iterations)?.map(|routine| routine.code.listing());
                    save(path, &(lines.unwrap_or_default().join("\n") + "\n"))?;
                }
                Ok(code)
            }
            Source::File(file) => {
                let assembly = super::assembly::text(file);
                output.map(|path| save(path, &assembly)).transpose()?;
                let foreign = super::assembly::build(file, &assembly, build_in)?;
                super::fault::explain_crashes();
                Ok(Loop::Foreign(foreign))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected numbers come from the disassembly of LIKWID's kernels.
    #[test]
    fn the_written_stream_has_likwids_number() {
        let host = Host::here().unwrap();
        for (name, written) in
            [("copy", 1), ("clcopy", 1), ("daxpy", 1), ("stream", 0), ("triad", 0)]
        {
            let test = Benchmark::find(name, &host).unwrap();
            let Source::BuiltIn(_, kernel) = &test.source else { panic!("~/.likwid has a {name}") };
            let streams = (0..test.properties.streams)
                .filter(|&n| kernel.arrays[test.array_of(n)].is_written);
            assert_eq!(streams.collect::<Vec<_>>(), [written], "{name}");
        }
    }
}
