//! LIKWID's commands. Each has a module of its own, which defines a `COMMAND`.

pub mod bench;
mod features;
mod gen_topo_cfg;
mod memsweeper;
mod mpirun;
mod perfctr;
mod perfscope;
mod pin;
mod powermeter;
mod set_frequencies;
mod topology;

use crate::command::Command;

pub const ALL: [&Command; 11] = [
    &topology::COMMAND,
    &pin::COMMAND,
    &perfctr::COMMAND,
    &bench::COMMAND,
    &mpirun::COMMAND,
    &powermeter::COMMAND,
    &set_frequencies::COMMAND,
    &features::COMMAND,
    &memsweeper::COMMAND,
    &perfscope::COMMAND,
    &gen_topo_cfg::COMMAND,
];
