//! Man pages and shell completions, both made from the definition of the command line.

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::prefix::Prefix;

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/eaves"),
    (Shell::Zsh, "share/zsh/site-functions/_eaves"),
    (Shell::Fish, "share/fish/vendor_completions.d/eaves.fish"),
];

pub fn install(prefix: &Prefix) -> anyhow::Result<()> {
    let mut eaves = crate::Cli::command().disable_help_subcommand(true);
    for (shell, path) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut for_users(&eaves), "eaves", &mut script);
        prefix.write(path, &script)?;
    }
    eaves.build();
    pages(&eaves, prefix)
}

/// Completions would offer hidden commands too.
fn for_users(eaves: &clap::Command) -> clap::Command {
    let shown = eaves.get_subcommands().filter(|command| !command.is_hide_set());
    clap::Command::new("eaves").version(env!("CARGO_PKG_VERSION")).subcommands(shown.cloned())
}

fn pages(command: &clap::Command, prefix: &Prefix) -> anyhow::Result<()> {
    let source = concat!("eaves ", env!("CARGO_PKG_VERSION"));
    let bare = command.clone().after_help(None::<&str>);
    let (man, mut page) = (Man::new(bare).source(source), Vec::new());
    man.render(&mut page)?;
    if let Some(notes) = command.get_after_help() {
        // Unfilled, so that each example stays a line.
        let mut roff = Roff::new();
        roff.control("SH", ["EXAMPLES"]).control("nf", []);
        for line in notes.to_string().lines().filter(|line| !line.starts_with("Example")) {
            roff.text([roman(line)]);
        }
        page.extend(roff.control("fi", []).render().bytes());
    }
    prefix.write(format!("share/man/man1/{}", man.get_filename()), &page)?;
    let mut shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    shown.try_for_each(|command| pages(command, prefix))
}
