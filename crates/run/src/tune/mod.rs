//! `eaves tune`: runs a program under the settings that are worth trying, and finds the best.

mod aim;
mod host;
mod request;
mod runner;
mod study;
mod survey;

use anyhow::bail;
use eaves_result::Problem;
use eaves_topo::{Machine, Root};
use eaves_tune::{
    Best, Document, Ending, Kind, Outcome, Plan, Run, ScalingPoint, Setting, Stage, Trial,
    TrialRow, candidates, search, thread_counts,
};

pub use self::aim::Aim;
pub use self::request::{Hooks, Progress, Request};
use self::runner::Runner;

/// The default budget, in runs of the program as given.
pub const DEFAULT_RUNS: f64 = 30.0;
/// Profiling alone would use up the budget of a very short program.
const MIN_DEFAULT_SECONDS: f64 = 2.0;
/// With a smaller budget, no setting could be both tried and confirmed.
const MIN_RUNS: f64 = 10.0;
/// A run is stopped if it takes this many times as long as the program as given, and these seconds more.
const PATIENCE: f64 = 4.0;
const PATIENCE_SECONDS: f64 = 1.0;

/// How `tune` ended.
pub enum Tuned {
    Done(Box<Document>),
    /// A signal ended it before the program had run as given. This is the status to exit with.
    Interrupted(u8),
}

pub fn run(request: &Request, hooks: &Hooks<'_>) -> anyhow::Result<Tuned> {
    let (root, is_study) =
        (Root::live(), request.kinds == [Kind::Threads] && request.variables.is_empty());
    let machine = Machine::read(&root)?;
    let mut runner = Runner::new(request, &root, machine.limits.allowed.len())?;
    if is_study && (request.ranks.is_some() || survey::is_launcher(&request.command)) {
        bail!(Problem::new(
            "a scaling study pins the threads of one process",
            "start the program without a launcher"
        ));
    }
    (hooks.progress)(Progress::Starting);
    let Some(profile) = runner.profile(&[], true)? else {
        return Ok(Tuned::Interrupted(runner.interruption.unwrap_or(1)));
    };
    let first = match runner.trial(&[], f64::INFINITY)? {
        Ending::Finished(run) => run,
        Ending::Failed { why, .. } => bail!(Problem::new(
            format!("as it was given, the program {why}"),
            "make it pass twice in a row without eaves"
        )),
        Ending::Interrupted => return Ok(Tuned::Interrupted(runner.interruption.unwrap_or(1))),
    };
    let settings = match is_study {
        true => thread_counts(&machine),
        false => {
            let evidence = survey::evidence(&profile, request, first.peak_bytes);
            candidates(
                &evidence,
                &host::describe(&machine, &root),
                &request.variables,
                &request.kinds,
            )
        }
    };
    let (budget_seconds, expected_seconds) =
        budget(request, first, is_study.then_some(&settings[..]))?;
    if !settings.is_empty() {
        (hooks.progress)(Progress::Planned {
            settings: settings.len(),
            run_seconds: first.seconds,
            seconds: expected_seconds,
        });
    }
    let one_thread = if is_study { runner.profile(&[&settings[0]], false)? } else { None };
    let plan = Plan {
        candidates: &settings,
        first,
        spent_seconds: runner.spent_seconds,
        budget_seconds,
        // The first run may have been a slow one.
        budget_runs: if budget_seconds == DEFAULT_RUNS * first.seconds {
            DEFAULT_RUNS
        } else {
            f64::INFINITY
        },
        keeps_all: is_study,
    };
    let mut run = |chosen: &[&Setting], stage: Stage, spent: f64| {
        (hooks.progress)(Progress::Running {
            stage,
            settings: chosen,
            share: spent / expected_seconds,
        });
        // Only elapsed time makes a slow run a loser.
        let is_limited = !is_study && !chosen.is_empty() && matches!(request.aim, Aim::Time);
        runner.trial(
            chosen,
            if is_limited { PATIENCE * first.seconds + PATIENCE_SECONDS } else { f64::INFINITY },
        )
    };
    let outcome = search(&plan, &mut run)?;
    let mut document = document(request, &runner, &settings, &outcome);
    if is_study {
        document.scaling = study::points(
            &settings,
            &outcome,
            [Some(&profile), one_thread.as_ref()],
            &machine,
            hooks,
            &mut document.warnings,
        );
        document.saturation_threads = ScalingPoint::saturation(&document.scaling);
    }
    Ok(Tuned::Done(document.into()))
}

/// The seconds that the search may take, and those that it is expected to. A study has no limit by default.
fn budget(request: &Request, first: Run, study: Option<&[Setting]>) -> Result<(f64, f64), Problem> {
    let given = request.budget.map(|it| it.as_secs_f64());
    if given.is_some_and(|it| it < MIN_RUNS * first.seconds) {
        return Err(Problem::new(
            format!(
                "a run takes {:.2} s, and trying and confirming a setting takes {MIN_RUNS} of them",
                first.seconds
            ),
            format!(
                "give --budget {:.0}s or more, or a smaller input",
                (1.2 * MIN_RUNS * first.seconds).ceil()
            ),
        ));
    }
    let Some(counts) = study else {
        return Ok(
            [given.unwrap_or((DEFAULT_RUNS * first.seconds).max(MIN_DEFAULT_SECONDS)); 2].into()
        );
    };
    let at_count =
        |it: &Setting| first.seconds.max(first.cpu_seconds / it.threads.unwrap_or(1) as f64);
    let expected =
        3.0 * counts.iter().map(at_count).sum::<f64>() + 15.0 * first.seconds + first.cpu_seconds;
    Ok((given.unwrap_or(f64::INFINITY), expected.min(given.unwrap_or(f64::INFINITY))))
}

fn document(
    request: &Request,
    runner: &Runner<'_>,
    settings: &[Setting],
    outcome: &Outcome,
) -> Document {
    let chosen = |trial: &Trial| Vec::from_iter(trial.settings.iter().map(|&it| &settings[it]));
    let row = |trial: &Trial| {
        let own = chosen(trial);
        TrialRow::new(trial, &own, runner.command_line.prefix(&own), |cost| request.aim.value(cost))
    };
    let untried = outcome.trials[..=settings.len()]
        .iter()
        .filter(|it| it.runs.is_empty() && it.failure.is_none())
        .count();
    let is_complete = !outcome.was_interrupted;
    let warnings = [
        (untried != 0 && is_complete).then(|| {
            format!(
                "the budget left {} untried; raise --budget",
                eaves_text::counted(untried, "setting")
            )
        }),
        (outcome.leader.is_some() && outcome.confirmation.is_none() && is_complete)
            .then(|| "the budget left no time to confirm the best setting; raise --budget".into()),
        outcome.trials[0]
            .failure
            .as_ref()
            .map(|why| format!("even as it was given, the program {why} once")),
    ];
    Document {
        command: crate::series::command_text(&request.command),
        aim: request.aim.name(),
        best: Best::of(outcome, |trial| (row(trial), runner.line(&chosen(trial)))),
        trials: outcome.trials.iter().map(row).collect(),
        confirmation: outcome.confirmation.iter().flatten().map(row).collect(),
        scaling: Vec::new(),
        saturation_threads: None,
        runs: runner.runs,
        seconds: runner.spent_seconds,
        interrupted: outcome.was_interrupted,
        warnings: warnings.into_iter().flatten().collect(),
    }
}
