//! Man pages and shell completions, both made from the definition of the command line.

use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::prefix::Prefix;

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/eaves"),
    (Shell::Zsh, "share/zsh/site-functions/_eaves"),
    (Shell::Fish, "share/fish/vendor_completions.d/eaves.fish"),
];

pub fn install(prefix: &Prefix, cli: clap::Command) -> anyhow::Result<()> {
    let mut eaves = cli.disable_help_subcommand(true);
    for (shell, path) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut for_users(&eaves), "eaves", &mut script);
        prefix.write(path, &script)?;
    }
    eaves.build();
    pages(&eaves, prefix)
}

/// Removes the hidden commands, which completions would otherwise offer.
fn for_users(eaves: &clap::Command) -> clap::Command {
    let shown = eaves.get_subcommands().filter(|command| !command.is_hide_set());
    clap::Command::new("eaves").version(env!("CARGO_PKG_VERSION")).subcommands(shown.cloned())
}

fn pages(command: &clap::Command, prefix: &Prefix) -> anyhow::Result<()> {
    let source = concat!("eaves ", env!("CARGO_PKG_VERSION"));
    let (man, mut page) = (Man::new(command.clone()).source(source), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    // The library's synopsis lists every option without its value.
    let usage = command.clone().render_usage().to_string();
    page.extend(unfilled("SYNOPSIS", usage.trim_start_matches("Usage:").lines().map(str::trim)));
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }
    if let Some(notes) = command.get_after_help() {
        let notes = notes.to_string();
        let (remarks, examples) = notes.split_once("Example").unwrap_or((&notes, ""));
        for (heading, text, skipped) in [("NOTES", remarks.trim(), 0), ("EXAMPLES", examples, 1)] {
            if !text.is_empty() {
                page.extend(unfilled(heading, text.lines().skip(skipped)));
            }
        }
    }
    prefix.write(format!("share/man/man1/{}", man.get_filename()), &page)?;
    let mut shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    shown.try_for_each(|command| pages(command, prefix))
}

/// Formats a section of a man page so that its line breaks are kept.
fn unfilled<'a>(heading: &str, lines: impl Iterator<Item = &'a str>) -> Vec<u8> {
    let mut roff = Roff::new();
    roff.control("SH", [heading]).control("nf", []);
    lines.for_each(|line| _ = roff.text([roman(line)]));
    roff.control("fi", []).render().into_bytes()
}
