//! `eaves doctor`: its options, and its checks as text and CSV.

use eaves_run::doctor::{self, Check, Checks};

use crate::output::{OutputArgs, Report, Stream};
use crate::render::{Cell, TextStyle, Tone};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  eaves doctor")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let output = args.output.open(Stream::Stdout)?;
    output.write_or_drop(&doctor::run())?;
    Ok(0)
}

impl Report for Checks {
    fn text(&self, text_style: &TextStyle) -> String {
        let width = self.checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
        let lines = |check: &Check| {
            let (tone, verdict) =
                if check.works { (Tone::Good, "ok") } else { (Tone::Warning, "no") };
            let remedy = check.remedy.iter().map(|remedy| text_style.remedy(width + 6, remedy));
            text_style.paragraph(
                tone,
                &format!("{verdict}  {:width$}  ", check.name),
                &check.finding,
            ) + &remedy.collect::<String>()
        };
        self.checks.iter().map(lines).collect()
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |check: &Check| {
            [
                check.name,
                &check.works.to_string(),
                &check.finding,
                check.remedy.as_deref().unwrap_or(""),
            ]
            .map(Cell::text)
            .to_vec()
        };
        [["check", "works", "finding", "remedy"].map(Cell::text).to_vec()]
            .into_iter()
            .chain(self.checks.iter().map(row))
            .collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<Checks>("doctor", "eaves doctor");
}
