//! One module per command. Each has a `COMMAND`.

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

use crate::options::{COMMON, Flag, Options};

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

pub struct Command {
    /// What follows `likwid-`.
    pub name: &'static str,
    pub about: &'static str,
    /// Beside `-h`, `-v` and `-V`, which a flag of the same name replaces.
    pub flags: &'static [Flag],
    /// Whether words may follow the options.
    pub takes_program: bool,
    /// Gives the exit status.
    pub run: fn(&Options) -> anyhow::Result<u8>,
}

impl Command {
    pub fn version(&self) -> String {
        let (name, own) = (self.name, env!("CARGO_PKG_VERSION"));
        format!("likwid-{name} -- Version {} (eaves {own})\n", crate::VERSION)
    }

    pub fn help(&self) -> String {
        let is_replaced = |common: &Flag| self.flags.iter().any(|own| own.is(common.names[0]));
        let flags = COMMON.iter().filter(|common| !is_replaced(common)).chain(self.flags);
        let lines: String = flags.map(Flag::help_line).collect();
        format!("{}{}\n\nOptions:\n{lines}", self.version(), self.about)
    }
}
