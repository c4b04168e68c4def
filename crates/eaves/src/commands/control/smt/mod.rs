//! `eaves smt`: its arguments, and the report of which CPUs share a core.

mod compare;

use eaves_run::control::smt::{self, Core, Siblings};
use eaves_text::counted;

use super::change::ChangeArgs;
use super::selection::RootArgs;
use super::text::{self, unavailable_text};
use crate::output::{OutputArgs, Report, Stream};
use crate::render::machine::{cpu_list, known};
use crate::render::{Cell, TextStyle, Tone, header, optional};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
#[command(after_help = "Examples:
  eaves smt
  eaves smt compare -- ./app
  eaves smt off -- ./app")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    root: RootArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Bring every core's siblings online
    #[command(after_help = "Example:\n  eaves smt on -- ./app")]
    On(ChangeArgs),
    /// Take all but one thread of each core offline
    #[command(after_help = "Example:\n  eaves smt off -- ./app")]
    Off(ChangeArgs),
    /// Find out whether a program gains from SMT, by pinning it, without switching SMT
    Compare(compare::Args),
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    match args.action {
        Some(Action::Compare(args)) => compare::run(args),
        Some(Action::On(change)) => change.run(smt::switch(true)?),
        Some(Action::Off(change)) => change.run(smt::switch(false)?),
        None => {
            let siblings = Siblings::read(&args.root.open()?)?;
            text::write(args.output.open(Stream::Stdout)?, &siblings, &siblings.unavailable)
                .map(|()| 0)
        }
    }
}

impl Report for Siblings {
    fn text(&self, text_style: &TextStyle) -> String {
        let state =
            self.is_active.map_or("unknown", |active| if active { "in use" } else { "not in use" });
        let threads = counted(
            self.cores.iter().map(|core| core.cpus.len()).sum::<usize>(),
            "hardware thread",
        );
        let mut text = text::heading(
            text_style,
            &format!("SMT is {state}: {}, {threads}", counted(self.cores.len(), "core")),
        );
        for socket in self.cores.chunk_by(|a, b| a.socket == b.socket) {
            let core = |core: &Core| {
                format!("({})", core.cpus.iter().map(u32::to_string).collect::<Vec<_>>().join(","))
            };
            let label = format!("  socket {}  ", known(socket[0].socket));
            text += &text_style.paragraph(
                Tone::Faint,
                &label,
                &socket.iter().map(core).collect::<Vec<_>>().join(" "),
            );
        }
        if !self.offline.is_empty() {
            text += &text_style.paragraph(Tone::Faint, "  offline   ", &cpu_list(&self.offline));
        }
        text + &unavailable_text(&self.unavailable, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let rows = self.cores.iter().flat_map(|core| {
            core.cpus
                .iter()
                .map(|cpu| vec![Cell::number(cpu), optional(core.id), optional(core.socket)])
        });
        [header("cpu core socket")].into_iter().chain(rows).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<crate::output::schema::MaybeRanked<Siblings>>(
        "smt",
        "eaves smt, eaves smt on, eaves smt off",
    );
}
