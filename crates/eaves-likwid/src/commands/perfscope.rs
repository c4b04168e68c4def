//! `likwid-perfscope`.

use super::Command;

pub const COMMAND: Command = Command {
    name: "perfscope",
    about: "Not available yet.",
    flags: &[],
    takes_program: false,
    run: |_| anyhow::bail!("this command is not available yet"),
};
