//! `--separate`: runs the program once for each group to avoid multiplexing, and merges the runs.

use eaves_launch::{Program, RepeatedInput};
use eaves_result::{Figure, OmissionKind, Problem};

use crate::cause;
use crate::companion::Companion;
use crate::error::RunError;
use crate::measure::measure_with_input;
use crate::measurement::{Column, Domain, Measurement, Region};
use crate::plan::Plan;
use crate::replay::calls;
use crate::sinks::Sinks;
use crate::warning::{RegionNames, Warning};

/// Runs the program once for each plan. A figure that several plans have comes from the first of
/// them. Each metric uses the time of its own run.
pub fn measure_separately<C: Companion>(
    first: &Plan,
    others: &[Plan],
    program: &Program,
    companion: &mut C,
) -> Result<Measurement, C::Error> {
    let mut input = RepeatedInput::of_this_process();
    let with_input = input.give_to(program).map_err(RunError::from)?;
    let mut all = measure_with_input(first, with_input, &mut input, companion, Sinks::default())?;
    for plan in others {
        let next = match input.give_to(program) {
            _ if all.interruption.is_some() => Err(&cause::NOT_REPLAYED),
            Ok(program) => {
                Ok(measure_with_input(plan, program, &mut input, companion, Sinks::default())?)
            }
            Err(error) => {
                all.warnings.push(Warning::InputNotKept(error.to_string()).to_string());
                all.omissions.insert(OmissionKind::RunsDiffer.into());
                Err(&cause::INPUT_NOT_KEPT)
            }
        };
        add(&mut all, plan.columns(), next);
    }
    all.warnings =
        all.warnings.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect();
    Ok(all)
}

fn add(all: &mut Measurement, columns: Vec<Column>, next: Result<Measurement, &'static Problem>) {
    let mut new = Vec::new();
    for (index, column) in columns.into_iter().enumerate() {
        match all.columns.iter_mut().find(|known| known.name == column.name) {
            Some(known) => known.shown |= column.shown,
            None => {
                new.push(index);
                all.columns.push(column);
            }
        }
    }
    all.runs += next.as_ref().map_or(0, |next| next.runs);
    all.interruption = all.interruption.or(next.as_ref().ok().and_then(|next| next.interruption));
    all.was_interrupted = all.interruption.is_some();
    all.omissions.extend(all.interruption.map(|_| OmissionKind::Interrupted.into()));
    let next = match if all.was_interrupted { Err(&cause::NOT_REPLAYED) } else { next } {
        Ok(next) => next,
        Err(cause) => {
            return all.regions.iter_mut().for_each(|region| extend(region, Err(cause), &new));
        }
    };
    let is_same = |a: &Region, b: &Region| (a.scope, &a.name) == (b.scope, &b.name);
    let extra = next
        .regions
        .iter()
        .filter(|region| !all.regions.iter().any(|known| is_same(known, region)));
    let mut differing: Vec<_> = extra.map(|region| region.name.clone()).collect();
    for region in &mut all.regions {
        let same_calls = |other: &&Region| other.total[Plan::CALLS] == region.total[Plan::CALLS];
        let other = next.regions.iter().find(|other| is_same(region, other)).filter(same_calls);
        if other.is_none_or(|other| calls(other) != calls(region)) {
            differing.push(region.name.clone());
        }
        extend(region, other.ok_or(&cause::RUNS_DIFFER), &new);
    }
    let exits = (all.exit != next.exit)
        .then_some(Warning::ExitsDiffer { first: all.exit, later: next.exit });
    all.omissions.extend(next.omissions.into_iter().chain(crate::omission::omissions_of(&exits)));
    let warnings = exits.into_iter().chain(RegionNames(differing).warn(Warning::CallsDiffer));
    all.warnings
        .extend(next.warnings.into_iter().chain(warnings.map(|warning| warning.to_string())));
    all.same_work &= next.same_work;
    all.window_simulation = all.window_simulation.take().or(next.window_simulation);
    all.engine = all.engine.take().or(next.engine);
}

/// Appends these columns of the other run's region.
fn extend(region: &mut Region, other: Result<&Region, &'static Problem>, columns: &[usize]) {
    let append = |figures: &mut Vec<Figure>, from: Result<&Vec<Figure>, &'static Problem>| {
        figures.extend(
            columns
                .iter()
                .map(|&column| from.map_or_else(Figure::Unavailable, |from| from[column])),
        );
    };
    let width = region.total.len();
    append(&mut region.total, other.map(|other| &other.total));
    // Threads correspond by their order of creation.
    let alike = other.and_then(|other| {
        if calls(other) == calls(region) { Ok(other) } else { Err(&cause::RUNS_DIFFER) }
    });
    for (index, thread) in region.threads.iter_mut().enumerate() {
        append(&mut thread.figures, alike.map(|other| &other.threads[index].figures));
    }
    let domains = other.map_or(&[][..], |other| &other.domains);
    for domain in domains {
        if !region.domains.iter().any(|known| known.socket == domain.socket) {
            let mut figures = vec![Figure::Unavailable(&cause::OF_THREADS); width];
            figures[Plan::SECONDS] = domain.figures[Plan::SECONDS];
            region.domains.push(Domain { socket: domain.socket, figures });
        }
    }
    for domain in &mut region.domains {
        let theirs = domains.iter().find(|theirs| theirs.socket == domain.socket);
        append(
            &mut domain.figures,
            theirs.map(|theirs| &theirs.figures).ok_or(other.err().unwrap_or(&cause::OF_THREADS)),
        );
    }
}
