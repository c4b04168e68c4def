//! Selects the nests that `--function` and `--line` ask for, and explains those that cannot be modelled.

use eaves_result::Problem;
use eaves_source::{FoundNest, Function, Nest, Source, UnsupportedLoop, UnsupportedReason};

use crate::error::ModelError;
use crate::program::{Program, SelectedNest, TRIAL_SIZE};
use crate::report::SkippedLoop;
use crate::settings::Settings;
use crate::team::{FALSE_SHARING, WorkSharing};

/// The most missing sizes that are listed for one loop.
const MAX_MISSING_SIZES: usize = 16;

/// The loops that were asked for.
pub struct Selection<'a> {
    pub nests: Vec<SelectedNest<'a>>,
    pub skipped: Vec<SkippedLoop>,
}

/// A loop of the file, which may or may not be fit for modelling.
struct Candidate<'a> {
    function: Function<'a>,
    position: usize,
    found: FoundNest,
}

/// Fails if the function or the line does not exist, or if there is no loop at all.
pub fn select<'a>(program: &'a Program) -> Result<Selection<'a>, ModelError> {
    let (source, input) = (&program.source, program.settings.input);
    let file = input.file.to_string_lossy().into_owned();
    let wanted = input.function.as_ref().map(|name| source.language.spelling(name));
    let functions: Vec<Function> = source
        .functions()
        .filter(|it| wanted.as_ref().is_none_or(|name| it.name == name))
        .collect();
    if let Some(name) = wanted.clone().filter(|_| functions.is_empty()) {
        let suggestion =
            eaves_text::nearest(&name, source.functions().map(|it| it.name)).to_string();
        return Err(ModelError::UnknownFunction { file, name, suggestion });
    }
    let of_function = |function: Function<'a>| {
        let found = source.nests(function, &source.given).into_iter().enumerate();
        found.map(move |(position, found)| Candidate { function, position, found })
    };
    let mut candidates: Vec<Candidate> = functions.into_iter().flat_map(of_function).collect();
    if let Some(line) = input.line {
        let starts: Vec<u32> = candidates.iter().map(|it| *it.found.inner_lines.start()).collect();
        keep_closest(&mut candidates, &file, line);
        if candidates.is_empty() && !starts.is_empty() {
            return Err(ModelError::LineOutsideLoops { file, line, starts });
        }
    }
    if candidates.is_empty() {
        let place = wanted.map_or(file.clone(), |name| format!("{name} in {file}"));
        return Err(ModelError::NoLoop { place, warnings: source.warnings().to_vec() });
    }
    let (mut nests, mut skipped) = (Vec::new(), Vec::new());
    for Candidate { function, position, found } in candidates {
        match found.nest {
            Ok(nest) => match false_sharing(program.settings, function, &nest) {
                Some(refused) => skipped.push(refused),
                None => nests.push(SelectedNest { function, position, nest }),
            },
            Err(unsupported) => {
                let lines = [*found.lines.start(), *found.inner_lines.start()];
                skipped.push(explain(source, function, position, lines, unsupported));
            }
        }
    }
    Ok(Selection { nests, skipped })
}

/// Keeps the innermost loop that contains the line, or else all the loops in the outer one that does.
fn keep_closest(candidates: &mut Vec<Candidate>, file: &str, line: u32) {
    let closeness = |Candidate { found, .. }: &Candidate| {
        let is_in_nest = found
            .nest
            .as_ref()
            .is_ok_and(|nest| (nest.loops[0].line..=nest.loops[0].last_line).contains(&line));
        [found.inner_lines.contains(&line), is_in_nest]
    };
    candidates.retain(|it| it.function.file == file && it.found.lines.contains(&line));
    let closest = candidates.iter().map(closeness).max();
    candidates.retain(|it| Some(closeness(it)) == closest);
}

/// Refuses a nest whose schedule causes false sharing, if several cores are to run it.
fn false_sharing(settings: &Settings, function: Function, nest: &Nest) -> Option<SkippedLoop> {
    let work_sharing = (settings.max_cores > 1).then(|| WorkSharing::of(nest))?;
    let min_chunk = work_sharing.false_sharing(settings.processor.line_bytes)?;
    Some(SkippedLoop {
        file: function.file.into(),
        function: function.name.into(),
        loop_line: nest.inner().line,
        outer_line: nest.loops[0].line,
        line: nest.loops[nest.schedule.depth].line,
        problem: Problem::new(
            FALSE_SHARING,
            format!("make them at least {min_chunk} iterations long"),
        ),
    })
}

/// Explains an unsupported loop. It finds all the missing sizes, and any reason that would remain
/// even with them.
fn explain(
    source: &Source,
    function: Function,
    position: usize,
    [outer_line, loop_line]: [u32; 2],
    first: UnsupportedLoop,
) -> SkippedLoop {
    let (mut sizes, mut missing, mut unsupported) =
        (source.given.clone(), Vec::new(), Some(first.clone()));
    while let Some(UnsupportedLoop { reason: UnsupportedReason::MissingSize(name), .. }) =
        &unsupported
        && missing.len() < MAX_MISSING_SIZES
        && sizes.insert(name.to_string(), TRIAL_SIZE).is_none()
    {
        missing.push(name.to_string());
        unsupported = source.nest(function, position, &sizes).and_then(|found| found.nest.err());
    }
    let is_about_sizes = |it: &UnsupportedLoop| {
        matches!(
            it.reason,
            UnsupportedReason::MissingSize(_)
                | UnsupportedReason::ZeroTrips
                | UnsupportedReason::TooLarge
        )
    };
    let unsupported = unsupported.filter(|it| !is_about_sizes(it)).unwrap_or(first);
    let problem = match &unsupported.reason {
        UnsupportedReason::MissingSize(_) if !missing.is_empty() => {
            let options: Vec<String> = missing.iter().map(|name| format!("-D {name}=…")).collect();
            Problem::new(
                format!("no value is known for {}", missing.join(", ")),
                format!("give {}", options.join(" ")),
            )
        }
        reason if is_about_sizes(&unsupported) => {
            Problem::new(reason.to_string(), "give other sizes with -D")
        }
        reason => Problem::new(
            reason.to_string(),
            "`eaves report --save FILE -- PROGRAM` measures it in a run, and --report FILE shows that here",
        ),
    };
    SkippedLoop {
        file: function.file.into(),
        function: function.name.into(),
        loop_line,
        outer_line,
        line: unsupported.line,
        problem,
    }
}
