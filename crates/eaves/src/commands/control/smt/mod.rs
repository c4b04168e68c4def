//! `eaves smt`: the sibling map, and the switch.

mod compare;

use eaves_control::{Gaps, Request, smt};
use eaves_text::counted;
use eaves_topo::{IdSet, Machine, Root};

use super::change::ChangeArgs;
use super::place::RootArgs;
use super::words::{self, gaps_text};
use crate::output::{OutputArgs, Report, Stream};
use crate::render::machine_words::{cpu_list, known};
use crate::render::{Cell, Look, Tone, header, optional};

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
    /// Find out whether a program gains from SMT, by placement alone
    Compare(compare::Args),
}

#[derive(serde::Serialize)]
struct Siblings {
    /// The kernel's word for the switch.
    control: Option<String>,
    /// Whether any core has two threads online.
    is_active: Option<bool>,
    cores: Vec<Core>,
    offline: IdSet,
    unavailable: Gaps,
}

#[derive(serde::Serialize)]
struct Core {
    id: Option<u32>,
    socket: Option<u32>,
    cpus: Vec<u32>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (on, change) = match args.action {
        Some(Action::Compare(args)) => return compare::run(args),
        Some(Action::On(change)) => (true, change),
        Some(Action::Off(change)) => (false, change),
        None => {
            let siblings = Siblings::read(&args.root.open()?.0)?;
            return words::write(
                args.output.open(Stream::Stdout)?,
                &siblings,
                &siblings.unavailable,
            )
            .map(|()| 0);
        }
    };
    let root = Root::live();
    let setting = smt::setting(&root, on)?;
    change.run(|link| Ok((link.order(&Request::Set(vec![setting]))?, Siblings::read(&root)?)))
}

impl Siblings {
    fn read(root: &Root) -> anyhow::Result<Self> {
        let (machine, mut unavailable) = (Machine::read(root)?, Gaps::default());
        let core = |cpus: Vec<u32>| {
            let first = machine.cpu(cpus[0]);
            Core {
                id: first.and_then(|cpu| cpu.core),
                socket: first.and_then(|cpu| cpu.socket),
                cpus,
            }
        };
        let cores: Vec<Core> =
            machine.cores_in(&machine.limits.online).into_iter().map(core).collect();
        unavailable.add_any("the switch", smt::lock(root));
        let is_active = cores
            .iter()
            .all(|core| core.id.is_some())
            .then(|| cores.iter().any(|core| core.cpus.len() > 1));
        Ok(Self {
            control: smt::control(root),
            is_active,
            cores,
            offline: machine.limits.offline,
            unavailable,
        })
    }
}

impl Report for Siblings {
    fn text(&self, look: &Look) -> String {
        let state =
            self.is_active.map_or("unknown", |active| if active { "in use" } else { "not in use" });
        let threads = counted(
            self.cores.iter().map(|core| core.cpus.len()).sum::<usize>(),
            "hardware thread",
        );
        let mut text = words::heading(
            look,
            &format!("SMT is {state}: {}, {threads}", counted(self.cores.len(), "core")),
        );
        for socket in self.cores.chunk_by(|a, b| a.socket == b.socket) {
            let core = |core: &Core| {
                format!("({})", core.cpus.iter().map(u32::to_string).collect::<Vec<_>>().join(","))
            };
            let label = format!("  socket {}  ", known(socket[0].socket));
            text += &look.paragraph(
                Tone::Faint,
                &label,
                &socket.iter().map(core).collect::<Vec<_>>().join(" "),
            );
        }
        if !self.offline.is_empty() {
            text += &look.paragraph(Tone::Faint, "  offline   ", &cpu_list(&self.offline));
        }
        text + &gaps_text(&self.unavailable, look)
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
