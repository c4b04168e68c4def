//! The server behind `liblikwid.so`. Each process that uses the library gets one, which answers
//! its calls and ends with it.

mod control;
mod counting;
mod energy;
pub mod marker_file;
mod markers;
mod perfmon;
mod start;
mod topology;
pub mod wire;

use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Instant;

use eaves_topo::{Machine, Root};

use energy::Energy;
pub use start::adopt;
use wire::{Answer, ErrnoError, Question, unknown_call};

struct Server<'a> {
    root: &'a Root,
    machine: Machine,
    perfmon: perfmon::Perfmon,
    markers: markers::Markers,
    /// The regions of the marker file that was read last.
    file: Vec<marker_file::Region>,
    energy: Option<Energy<'a>>,
}

/// Runs the hidden command of this name, if it is one of the server's.
pub fn run_hidden(name: &str) -> Option<anyhow::Result<u8>> {
    match name {
        start::START => Some(start::start().map(|()| 0).map_err(Into::into)),
        start::SERVE => Some(serve().map(|()| 0)),
        _ => None,
    }
}

fn serve() -> anyhow::Result<()> {
    let mut stream = BufReader::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    let (root, (perfmon, markers, file, energy)) = (&Root::live(), Default::default());
    let mut server = Server { root, machine: Machine::read(root)?, perfmon, markers, file, energy };
    loop {
        // Energy counters must be read before they wrap around, however rarely the program asks for
        // them.
        let pause = server.energy.as_mut().and_then(|energy| energy.meter.poll(Instant::now()));
        stream.get_ref().set_read_timeout(pause)?;
        match stream.fill_buf() {
            Ok([]) => return Ok(()),
            Ok(_) => stream.get_ref().set_read_timeout(None)?,
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                continue;
            }
            Err(error) => return Err(error.into()),
        }
        let mut question = Question::receive(&mut stream)?;
        wire::send(stream.get_mut(), server.answer(&mut question))?;
    }
}

impl Server<'_> {
    fn answer(&mut self, question: &mut Question) -> anyhow::Result<Answer> {
        let Self { root, machine, perfmon, markers, file, energy } = self;
        let done = Ok(Answer::default());
        match question.function.clone().as_str() {
            "topology_init" => {
                // With the program's affinity mask, the topology shows the CPUs that the program
                // may use.
                eaves_bench::set_thread_affinity(&question.list()?)?;
                *machine = Machine::read(root)?;
                Ok(topology::topology(machine))
            }
            "numa_init" => Ok(topology::nodes(machine)),
            "affinity_init" => Ok(topology::domains(machine)),
            "cpustr_to_cpulist" | "nodestr_to_nodelist" | "sockstr_to_socklist" => {
                topology::select(machine, question)
            }
            "numa_setInterleaved" | "numa_setMembind" => {
                Ok(Answer::default().list(topology::nodes_of(machine, question)?.iter()))
            }
            "HPMaddThread" => topology::cpu_of(machine, question).and(done),

            "init_configuration" => {
                let home = PathBuf::from(std::env::var_os("HOME").unwrap_or_default());
                Ok(Answer::of(
                    perfmon.directory.clone().unwrap_or(home.join(".likwid/groups")).display(),
                ))
            }
            "config_setGroupPath" => match PathBuf::from(question.text()?) {
                path if path.is_dir() => Ok(Answer::of(perfmon.directory.insert(path).display())),
                path => Err(ErrnoError::new(
                    libc::ENOTDIR,
                    format!("{} is not a directory", path.display()),
                )
                .into()),
            },
            "destroy_configuration" => {
                perfmon.directory = None;
                done
            }

            "describe_marked_run" | "marked_quantities" | "marked_events" => {
                markers::of_marked_run(perfmon, machine, question)
            }
            name if name.starts_with("likwid_marker") => markers.answer(perfmon, machine, question),
            "perfmon_readMarkerFile" => marker_file::read(file, question),
            "perfmon_getNumberOfRegions" => Ok(Answer::of(file.len())),
            "perfmon_destroyMarkerResults" => {
                file.clear();
                done
            }
            name if name.contains("OfRegion") => {
                marker_file::query(file, perfmon, machine, question)
            }
            name if name.starts_with("perfmon_") => perfmon.answer(machine, question),

            "power_finalize" => {
                *energy = None;
                done
            }
            name if name.starts_with("power_") => {
                let cpu = topology::cpu_of(machine, question)?;
                let energy = match energy {
                    Some(open) => open,
                    None => energy.insert(Energy::open(root)?),
                };
                match name {
                    "power_init" => Ok(energy.info(root, machine, cpu)),
                    "power_read" => {
                        energy.count(cpu, energy::domain_of_register(question.number()?)?)
                    }
                    _ => energy.count(cpu, question.number()?),
                }
            }
            "thermal_read" => control::temperature(machine, question),
            name if name.contains("UncoreFreq") => control::uncore_clock(question),
            name if name.starts_with("freq_") => control::core_clock(machine, question),
            name if name.starts_with("cpuFeatures_") => control::feature(machine, question),
            name if name.starts_with("memsweep_") => control::memsweep(machine, question),
            _ => Err(unknown_call()),
        }
    }
}
