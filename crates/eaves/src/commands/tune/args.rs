//! The command-line arguments of `eaves tune`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use eaves_launch::Program;
use eaves_run::tune::{Aim, Request};
use eaves_text::ValueError;
use eaves_tune::{Kind, Variable};
use regex_lite::Regex;

use crate::output::OutputArgs;

#[derive(clap::Args)]
#[command(
    after_help = "The program runs many times, so it must be safe to repeat. {threads} in its arguments becomes the thread count.

Examples:
  eaves tune -- ./app
  eaves tune --try threads --svg scaling.svg -- ./app
  eaves tune --set BLOCK=32,64,128 --check 'grep -q converged' -- ./app"
)]
pub struct Args {
    /// The most time for all runs, such as 10min [default: that of 30 runs]
    #[arg(long, value_name = "TIME", value_parser = eaves_options::time::<1>)]
    budget: Option<Duration>,
    /// Try only these: threads, placement, numa, huge-pages, allocator, wait-policy, schedule, blas, ranks or variables.
    /// threads alone is a scaling study
    #[arg(long = "try", value_name = "KIND,...", value_delimiter = ',')]
    kinds: Vec<Kind>,
    /// Also try these values of a variable; may be repeated
    #[arg(long = "set", value_name = "NAME=A,B,...")]
    variables: Vec<Variable>,
    /// A shell command that must succeed after each run; it reads the run's output
    #[arg(long, value_name = "COMMAND")]
    check: Option<OsString>,
    /// Start this many MPI ranks, and try fewer ranks with more threads
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    ranks: Option<u32>,
    /// Minimise the time of this marked region
    #[arg(long, value_name = "NAME", group = "aim")]
    region: Option<String>,
    /// Maximise a number that the program prints: the group of a regular expression, such as 'FOM = (\S+)'
    #[arg(long, value_name = "REGEX", group = "aim", value_parser = pattern)]
    higher: Option<Regex>,
    /// Minimise such a number
    #[arg(long, value_name = "REGEX", group = "aim", value_parser = pattern)]
    lower: Option<Regex>,
    /// Minimise the energy of the processors and their memory
    #[arg(long, group = "aim")]
    energy: bool,
    /// Also draw the speed-ups, or the scaling study, to FILE
    #[arg(long, value_name = "FILE")]
    pub svg: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    pub output: OutputArgs,
}

fn pattern(text: &str) -> Result<Regex, ValueError> {
    let pattern = Regex::new(text).map_err(|error| ValueError::new(error.to_string()))?;
    match pattern.captures_len() {
        1 => Err(ValueError::new(r"expected brackets around the number, as in 'FOM = (\S+)'")),
        _ => Ok(pattern),
    }
}

/// This eaves by its plain name if a shell finds it so, and otherwise by its path.
fn own_word() -> anyhow::Result<String> {
    let own = std::env::current_exe()?;
    let found = Program::find(&["eaves".into()]).ok().and_then(|it| it.path().canonicalize().ok());
    Ok(if found.as_ref() == Some(&own) { "eaves".into() } else { own.to_string_lossy().into() })
}

impl Args {
    pub(super) fn has_default_length(&self) -> bool {
        self.budget.is_none() && self.kinds != [Kind::Threads]
    }

    pub(super) fn request(&self) -> anyhow::Result<Request> {
        let printed = |pattern: &Option<Regex>, is_higher_better| {
            Some(Aim::Printed { pattern: pattern.clone()?, is_higher_better })
        };
        let aims = [
            self.region.clone().map(Aim::Region),
            printed(&self.higher, true),
            printed(&self.lower, false),
            self.energy.then_some(Aim::Energy),
        ];
        Ok(Request {
            command: self.command.clone(),
            eaves: own_word()?,
            budget: self.budget,
            kinds: self.kinds.clone(),
            variables: self.variables.clone(),
            check: self.check.clone(),
            aim: aims.into_iter().flatten().next().unwrap_or(Aim::Time),
            ranks: self.ranks.map(|it| it as usize),
        })
    }
}
