//! Checks that eaves would take each command that its help and its manual show.

use clap::{CommandFactory, Parser};

/// The words of each call of eaves in a line of shell.
fn calls(line: &str) -> Vec<Vec<String>> {
    let starts = line.match_indices("eaves ").map(|(at, _)| at);
    let starts = starts.filter(|&at| at == 0 || line[..at].ends_with([' ', '(']));
    let words = |at: usize| {
        let closing = if line[..at].ends_with('(') { ")" } else { "  " };
        // A remark in --help stands behind two blanks.
        let ends =
            [closing, " # ", " > ", " >", " | ", " && ", "; "].map(|end| line[at..].find(end));
        let call = &line[at..][..ends.into_iter().flatten().min().unwrap_or(line.len() - at)];
        shlex::split(call).unwrap_or_else(|| panic!("{line}"))
    };
    starts
        .filter(|&at| !line[..at].contains(['#', '-']) || line[..at].contains("run "))
        .map(words)
        .collect()
}

fn refusals(calls: &[Vec<String>]) -> impl Iterator<Item = String> {
    let error = |words: &Vec<String>| {
        crate::Cli::try_parse_from(words).err().filter(clap::Error::use_stderr)
    };
    calls.iter().filter_map(move |words| Some(format!("{}: {}", words.join(" "), error(words)?)))
}

fn check(command: &clap::Command, path: &[&str], faults: &mut Vec<String>) {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let lines = help.split_once("Example").map_or("", |(_, rest)| rest).lines();
    let examples: Vec<_> = lines.flat_map(calls).collect();
    if !examples.iter().any(|words| words.iter().take(path.len()).eq(path)) {
        faults.push(format!("{} has no example", path.join(" ")));
    }
    faults.extend(refusals(&examples));
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        check(inner, &[path, &[inner.get_name()]].concat(), faults);
    }
}

#[test]
fn every_command_has_an_example_that_parses() {
    let mut faults = Vec::new();
    check(&crate::Cli::command(), &["eaves"], &mut faults);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_command_in_the_manual_parses() {
    let pages = eaves_text::files_in(&["docs", "."].map(eaves_testkit::in_repository), "md")
        .collect::<Vec<_>>();
    let mut shown = Vec::new();
    for page in pages {
        let text = std::fs::read_to_string(page).unwrap().replace("\\\n", "");
        for block in text.split("```").skip(1).step_by(2) {
            let lines = block.lines().skip(1);
            match block.lines().next() {
                Some("sh") => shown.extend(lines.flat_map(calls)),
                Some("console") => {
                    shown.extend(lines.filter_map(|it| it.strip_prefix("$ ")).flat_map(calls))
                }
                _ => {}
            }
        }
    }
    let faults: Vec<String> = refusals(&shown).collect();
    assert!(shown.len() > 30 && faults.is_empty(), "{}", faults.join("\n"));
}
