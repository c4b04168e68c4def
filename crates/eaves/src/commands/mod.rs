//! One module per command. Each has `Args` and `run`, which gives the exit status.

/// The commands that exit with the status of a user's program.
pub const RUN_A_PROGRAM: [&str; 2] = ["pin", "stat"];

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> anyhow::Result<u8> {
        match self {}
    }
}
