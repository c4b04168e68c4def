//! `eaves tune`: finds the settings with which a program runs best.

mod args;
mod text;

use std::cell::OnceCell;

use eaves_run::tune::{self, DEFAULT_RUNS, Hooks, Progress, Tuned};
use eaves_text::counted;
use eaves_tune::{Document, Stage, TrialRow};

pub use self::args::Args;
use crate::output::{Destination, Report, Stream, print_error, print_warnings};
use crate::render::{
    Cell, NumberStyle, TextStyle, chart, header, optional, printable, progress_bar,
};
use crate::same_file::{refuse_file_of, refuse_same_file};

const STEPS: usize = 100;
/// The status after Ctrl-C, as a shell gives it.
const INTERRUPTED: u8 = 130;

pub fn run(args: Args) -> anyhow::Result<u8> {
    let request = args.request()?;
    refuse_file_of(&request.command, args.svg.clone())?;
    refuse_same_file([args.svg.clone(), args.output.path(Stream::Stderr)?])?;
    let output = args.output.open_for(&request.command)?;
    let svg = args.svg.as_deref().map(Destination::file).transpose()?;
    // Messages would corrupt JSON on the same stream.
    let is_quiet = args.output.is_json_on_stream();
    let say = |text: String| (!is_quiet).then(|| print_error(&format!("eaves: {text}\n")));
    let (bar, time) = (OnceCell::new(), |seconds| NumberStyle::with_unit("s", seconds));
    let progress = |progress: Progress<'_>| match progress {
        Progress::Starting => {
            let length = if args.has_default_length() {
                format!(", for the time of {DEFAULT_RUNS} runs")
            } else {
                String::new()
            };
            say(format!(
                "the program will run many times{length}, so it must be safe to repeat; only its first output is shown"
            ));
        }
        Progress::Planned { settings, run_seconds, seconds } => {
            say(format!(
                "a run takes {}; trying {} takes up to about {}, and Ctrl-C gives the best so far",
                time(run_seconds),
                counted(settings, "setting"),
                time(seconds)
            ));
        }
        Progress::Running { stage, settings, share } => {
            let bar = bar.get_or_init(|| progress_bar("", STEPS));
            bar.set_message(match (stage, settings) {
                (Stage::Confirming, _) => "confirming".into(),
                (Stage::Combining, _) => "combining".into(),
                (Stage::Racing, [only]) => printable(&only.label),
                (Stage::Racing, _) => text::AS_GIVEN.to_owned(),
            });
            bar.set_position((share.min(1.0) * STEPS as f64) as u64);
        }
    };
    let hooks = Hooks { progress: &progress, host_machine: &super::machine::roofs_of_this_host };
    let tuned = tune::run(&request, &hooks);
    drop(bar);
    let document = match tuned? {
        Tuned::Done(document) => document,
        Tuned::Interrupted(status) => return Ok(status),
    };
    if !output.is_seen() || output.is_csv() {
        print_warnings(&document.warnings);
    }
    let written = output.write(&*document);
    svg.map(|it| it.write(chart::svg(&[text::chart(&document)]).as_bytes())).transpose()?;
    written.map(|()| if document.interrupted { INTERRUPTED } else { 0 })
}

impl Report for Document {
    fn text(&self, text_style: &TextStyle) -> String {
        text::summary(self, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |stage: &str, trial: &TrialRow| {
            let figures = [
                text::mean(&trial.seconds),
                trial.speedup,
                trial.interval.first().copied(),
                trial.interval.last().copied(),
                trial.cpu_seconds,
                trial.peak_bytes,
            ];
            let words = [
                Cell::text(stage),
                Cell::text(trial.settings.join(" + ")),
                Cell::text(eaves_text::command_line(&trial.prefix)),
                Cell::number(trial.seconds.len()),
            ];
            let is_best = !self.best.prefix.is_empty() && trial.prefix == self.best.prefix;
            let ending = [
                Cell::text(is_best.to_string()),
                trial.failure.as_ref().map_or(Cell::Empty, Cell::text),
            ];
            words.into_iter().chain(figures.map(optional)).chain(ending).collect()
        };
        let names = header(
            "stage settings prefix runs seconds speedup speedup_low speedup_high cpu_seconds peak_bytes best failure",
        );
        let trials = self.trials.iter().map(|it| row("trial", it));
        [names]
            .into_iter()
            .chain(trials)
            .chain(self.confirmation.iter().map(|it| row("confirmation", it)))
            .collect()
    }
}

#[test]
fn the_schema_is_current() {
    use crate::output::schema::{MaybeRanked, check};
    check::<MaybeRanked<Document>>("tune", "eaves tune");
}
