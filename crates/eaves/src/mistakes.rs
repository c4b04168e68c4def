//! Usage errors: their exit status, and better tips than clap's.

use std::ffi::OsString;

use clap::builder::StyledStr;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use eaves_machine::ReadError;
use eaves_result::Problem;
use eaves_text::{is_unprintable, printable};

/// A mistake in what the user typed that only a command can find, such as a bad CPU expression.
#[derive(Debug)]
pub struct UsageError(pub String);

impl std::fmt::Display for UsageError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for UsageError {}

impl From<Problem> for UsageError {
    fn from(problem: Problem) -> Self {
        Self(problem.to_string())
    }
}

/// Whether the error is a usage error. An unknown machine name is one, but an unreadable file is not.
pub fn is_usage(error: &anyhow::Error) -> bool {
    error.is::<UsageError>() || matches!(error.downcast_ref(), Some(ReadError::Unknown { .. }))
}

pub fn print(error: clap::Error, cli: &clap::Command, words: &[OsString]) {
    let mut error = with_better_tips(error, cli, words);
    if !words.iter().any(|word| word.to_string_lossy().contains(is_unprintable)) {
        let _ = error.print();
        return;
    }
    // clap repeats the user's words as they are, so its colours could not be told from theirs.
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        if let Some(ContextValue::String(word)) = error.get(kind) {
            error.insert(kind, ContextValue::String(printable(word)));
        }
    }
    eaves_output::print_error(&error.render().to_string());
}

/// clap advises `-- -g` for an unknown `-g`, which would run it as a program. And it has no advice
/// for a program without the `--` that it needs.
fn with_better_tips(
    mut error: clap::Error,
    cli: &clap::Command,
    words: &[OsString],
) -> clap::Error {
    let (
        ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand,
        Some(ContextValue::String(word)),
    ) = (
        error.kind(),
        error.get(ContextKind::InvalidArg).or(error.get(ContextKind::InvalidSubcommand)),
    )
    else {
        return error;
    };
    let (mut command, mut name) = (cli, cli.get_name().to_owned());
    while let Some(inner) =
        words.get(name.split(' ').count() - 1).and_then(|it| command.find_subcommand(it))
    {
        (command, name) = (inner, format!("{name} {}", inner.get_name()));
    }
    // In `eaves report ./app -n 5`, the program has been taken for a saved result.
    let mut before =
        words.iter().skip(name.split(' ').count() - 1).take_while(|it| *it != word.as_str());
    let follows_program =
        before.any(|it| eaves_launch::Program::find(std::slice::from_ref(it)).is_ok());
    let lacks_dashes = command.get_arguments().any(clap::Arg::is_last_set)
        && !words.iter().any(|it| it == "--")
        && (follows_program || !word.starts_with('-'));

    let mut tips = match error.remove(ContextKind::Suggested) {
        Some(ContextValue::StyledStrs(tips)) => tips,
        _ => Vec::new(),
    };
    tips.retain(|tip| !tip.to_string().contains("as a value"));
    tips.extend(
        lacks_dashes
            .then(|| StyledStr::from(format!("put -- before the program: {name} -- ./app"))),
    );
    if !tips.is_empty() {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(tips));
    }
    error
}
