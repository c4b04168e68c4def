//! Combines the in-core, traffic, ECM, Roofline and energy models into the prediction for one nest.

use std::collections::BTreeMap;

use eaves_ecm::{Ecm, Link, LinkTraffic, TrafficOrigin};
use eaves_result::{Architecture, Problem};

use crate::code::{CodeError, CompiledCode};
use crate::energy::Energy;
use crate::error::ModelError;
use crate::incore::{self, Analyser, AnalysisError, InCore};
use crate::program::{Program, SelectedNest};
use crate::report::{OptionalField, Prediction};
use crate::scaling::{ScalingPoint, TeamTraffic};
use crate::settings::{InCoreMethod, Settings};
use crate::team::{FALSE_SHARING, WorkSharing};
use crate::traffic::{self, AccessPattern};
use crate::work::Work;
use crate::{bottleneck, caveats, roofline, translation, versions};

/// A constant below this, such as a number of dimensions, is not reported as a size.
const MIN_REPORTED_SIZE: i64 = 8;
/// Scaling is predicted for every core count up to this.
const MAX_SCALED_CORES: u32 = 512;

/// How much of a prediction is needed.
#[derive(Clone, Copy)]
pub enum Detail<'a> {
    /// The speed, and also the layer conditions, scaling and energy.
    Full,
    /// Only the speed at one core count. The in-core time may be known already.
    SpeedOnly(Option<&'a InCore>),
}

/// Analyses the `timed` code, or else on the loop in the user's file, or else on a copy.
fn analyse(
    program: &Program,
    selected: &SelectedNest,
    work: &Work,
    timed: Option<&CompiledCode>,
) -> Result<InCore, AnalysisError> {
    let (settings, nest) = (program.settings, &selected.nest);
    let has_core = settings.in_core == InCoreMethod::Automatic
        && settings.processor.file.pipeline.is_some()
        && settings.toolchain.architecture == Architecture::X86_64;
    let analyser = match Analyser::find(&settings.toolchain) {
        Err(_) if has_core => None,
        found => Some(found?),
    };
    let with_loop = |code: CompiledCode| -> Result<_, CodeError> {
        let found = code.main_loop(nest, work)?;
        Ok((code, found))
    };
    let copy = || with_loop(CompiledCode::copy(nest, work, &settings.toolchain)?);
    let mut note = None;
    let (code, found) = match timed {
        Some(code) => with_loop(code.clone()),
        None if selected.function.name.is_empty() => copy(),
        None => versions::loop_in_file(program, selected, work).or_else(|why| {
            note = Some(format!("The nest was compiled by itself, since in its file {why}."));
            copy()
        }),
    }?;
    let with = |analyser| incore::analyse(analyser, nest, work, &settings.processor, &code, &found);
    // Figures that were measured on a processor are better than llvm-mca's for another one.
    let mut in_core = match analyser.as_ref() {
        Some(it) if has_core && !it.knows_processor() => with(None).or_else(|_| with(Some(it))),
        analyser => with(analyser),
    }?;
    in_core.notes.extend(note);
    Ok(in_core)
}

/// Tries the compiled loop, and falls back on operation counts.
fn analyse_or_estimate(
    program: &Program,
    selected: &SelectedNest,
    work: &Work,
    timed: Option<&CompiledCode>,
) -> Result<InCore, Problem> {
    let why = match analyse(program, selected, work, timed) {
        Ok(in_core) => return Ok(in_core),
        Err(AnalysisError::OpaqueCall(problem)) => return Err(problem),
        Err(why) => why,
    };
    let mut in_core = incore::estimate(&selected.nest, work, &program.settings.processor)
        .map_err(|also| Problem::new(format!("{why}, and {}", also.cause), also.remedy))?;
    in_core.notes.push(format!("The in-core time is from operation counts, since {why}. It is the time of ideal code, whatever the compiler generates."));
    Ok(in_core)
}

/// Predicts one nest on `cores` cores. If some code is `timed`, that same code is analysed.
pub fn predict(
    program: &Program,
    selected: &SelectedNest,
    cores: u32,
    detail: Detail,
    timed: Option<&CompiledCode>,
) -> Result<Prediction, ModelError> {
    let (settings, nest) = (program.settings, &selected.nest);
    let (processor, clock) = (&settings.processor, settings.clock_hertz);
    let (work, pattern) =
        (Work::of(nest, processor.line_bytes), AccessPattern::of(nest, processor.line_bytes));
    let estimate = || incore::estimate(nest, &work, processor);
    // A missing in-core time only leaves figures out, unless the user demanded llvm-mca.
    let in_core = match (detail, settings.in_core) {
        (Detail::SpeedOnly(Some(known)), _) => Ok(known.clone()),
        (_, InCoreMethod::Given { overlap, non_overlap }) => {
            Ok(InCore::given(overlap, non_overlap, estimate().map_or(1, |it| it.lanes)))
        }
        (_, InCoreMethod::Counts) => estimate(),
        (_, InCoreMethod::Automatic) => analyse_or_estimate(program, selected, &work, timed),
        (_, InCoreMethod::LlvmMca) => Ok(analyse(program, selected, &work, timed)
            .map_err(|cause| ModelError::Analysis { line: nest.inner().line, cause })?),
    };
    let work_sharing = WorkSharing::of(nest);
    let team = work_sharing.team(cores);
    let translation = translation::cycles(nest, processor, team.working, work.unit)
        .filter(|_| settings.has_small_pages);
    let in_core = in_core.map(|it| it.with_translation(translation.unwrap_or(0.0)));
    let lines = match settings.simulate {
        true => traffic::simulate(
            nest,
            processor,
            team.working,
            work.unit,
            in_core.as_ref().map_or(1, |it| it.lanes),
        )
        .map_err(|cause| ModelError::Simulation { machine: processor.file.name.clone(), cause })?,
        false => pattern.traffic(processor, team.working, work.unit),
    };
    let links = || Link::all(lines.len());
    let mut predicted = Prediction {
        file: selected.function.file.into(),
        function: selected.function.name.into(),
        line: nest.loops[0].line,
        inner_line: nest.inner().line,
        variables: nest.loops.iter().map(|it| it.variable.clone()).collect(),
        sizes: nest
            .sizes
            .iter()
            .filter(|size| {
                size.value >= MIN_REPORTED_SIZE || program.source.given.contains_key(&size.name)
            })
            .map(|size| (size.name.clone(), size.value))
            .collect(),
        iterations: nest.iterations(),
        repetitions: nest.repetitions,
        unit_iterations: work.unit,
        flops_per_iteration: work.flops(),
        cores,
        team,
        lines: links().zip(lines.iter().map(LinkTraffic::total)).collect(),
        traffic: links().zip(lines.iter().copied()).collect(),
        layer_conditions: Vec::new(),
        in_core: None,
        ecm: None,
        prediction: None,
        scaling: Vec::new(),
        scaling_limit: None,
        saturation_cores: None,
        roofline: roofline::roofs(processor, &work, &lines, team.working, clock),
        energy: None,
        bottleneck: None,
        validation: None,
        unavailable: BTreeMap::new(),
        notes: nest.notes.clone(),
        work,
    };
    if settings.simulate && lines.iter().any(|it| it.origin != TrafficOrigin::Simulated) {
        predicted.notes.push("The simulation could not fill every cache in time. For those caches, the traffic is from layer conditions.".into());
    }
    if cores > 1 {
        predicted
            .notes
            .extend(nest.schedule.notes.iter().cloned().chain(work_sharing.imbalance_note(cores)));
    }
    if matches!(detail, Detail::Full) {
        let sizes: Vec<_> = predicted.sizes.clone().into_iter().collect();
        let excerpt = program.source.excerpt(selected.function, selected.position, nest);
        let rebuild = |name: &str, value| excerpt.nest(name, value);
        predicted.layer_conditions = traffic::conditions(
            nest,
            processor,
            team.working,
            predicted.unit_iterations,
            &sizes,
            &rebuild,
        );
    }
    match in_core {
        Ok(in_core) => {
            predicted.notes.extend(in_core.notes.clone());
            match add_times(&mut predicted, settings, &in_core, &lines) {
                Ok(()) if matches!(detail, Detail::Full) => {
                    add_scaling(&mut predicted, settings, &in_core, &lines, &pattern, &work_sharing)
                }
                times => times,
            }
            .unwrap_or_else(|problem| {
                predicted.set_unavailable(OptionalField::Ecm, problem.on_one_line())
            });
            predicted.in_core = Some(in_core);
        }
        Err(problem) => {
            predicted.set_unavailable(OptionalField::InCore, problem.on_one_line());
            predicted.set_unavailable(OptionalField::Ecm, "there is no in-core time");
        }
    }
    predicted.notes.extend(caveats::of(nest, &predicted, processor));
    Ok(predicted)
}

/// Adds the ECM model, the speed and the bottleneck for the requested core count.
fn add_times(
    predicted: &mut Prediction,
    settings: &Settings,
    in_core: &InCore,
    lines: &[LinkTraffic],
) -> Result<(), Problem> {
    let (processor, clock, team) = (&settings.processor, settings.clock_hertz, predicted.team);
    let ecm = Ecm::new(processor, in_core.time(), lines, clock)?;
    let point = ScalingPoint::new(processor, in_core, lines, team, clock)?;
    predicted.prediction = Some(predicted.speed(point.cycles, clock));
    predicted.bottleneck = Some(bottleneck::describe(in_core, &ecm, &point, team));
    predicted.ecm = Some(ecm);
    Ok(())
}

/// Adds the speed for every core count of a socket, the saturation point and the energy.
fn add_scaling(
    predicted: &mut Prediction,
    settings: &Settings,
    in_core: &InCore,
    lines: &[LinkTraffic],
    pattern: &AccessPattern,
    work_sharing: &WorkSharing,
) -> Result<(), Problem> {
    let (processor, clock, team) = (&settings.processor, settings.clock_hertz, predicted.team);
    let with_cores = |count: u32| {
        let other_team = work_sharing.team(count);
        let mut other = pattern.traffic(processor, other_team.working, predicted.unit_iterations);
        // A simulated figure is used for every core count at which the analytic one is unchanged.
        let analytic = lines
            .iter()
            .any(|it| it.origin == TrafficOrigin::Simulated)
            .then(|| pattern.traffic(processor, team.working, predicted.unit_iterations));
        for (index, own) in analytic.into_iter().flatten().enumerate() {
            if other[index] == own {
                other[index] = lines[index];
            }
        }
        TeamTraffic { team: other_team, lines: other }
    };
    let false_sharing = work_sharing.false_sharing(processor.line_bytes);
    let most = if false_sharing.is_some() { 1 } else { processor.socket_cores().max(team.cores) };
    let by_cores: Vec<TeamTraffic> = (1..=most.min(MAX_SCALED_CORES)).map(with_cores).collect();
    predicted.scaling_limit = false_sharing
        .map(|_| format!("Several cores are not modelled: {FALSE_SHARING}."))
        .or(work_sharing.imbalance_note(most));
    predicted.scaling = by_cores
        .iter()
        .map(|it| ScalingPoint::new(processor, in_core, &it.lines, it.team, clock))
        .collect::<Result<_, _>>()?;
    predicted.saturation_cores =
        predicted.scaling.iter().find(|point| point.is_saturated).map(|point| point.cores);
    if predicted.saturation_cores.is_none() {
        let cause = match predicted.scaling.iter().any(|point| point.memory_lines > 0.0) {
            true if false_sharing.is_some() => "only one core is modelled".to_owned(),
            true => format!(
                "the memory bandwidth is not predicted to saturate within the {} cores of a NUMA node",
                processor.file.node_cores()
            ),
            false => "the data stays in the caches".into(),
        };
        predicted.set_unavailable(OptionalField::SaturationCores, cause);
    }
    match Energy::new(processor, in_core, &by_cores, predicted.units()) {
        Ok(energy) => predicted.energy = Some(energy),
        Err(problem) => predicted.set_unavailable(OptionalField::Energy, problem.on_one_line()),
    }
    Ok(())
}
