//! Puts the models together for one nest.

use std::collections::BTreeMap;

use anyhow::anyhow;
use eaves_model::code::Code;
use eaves_model::ecm::Ecm;
use eaves_model::energy::Energy;
use eaves_model::incore::assembly::Loop;
use eaves_model::incore::{self, Analyser, InCore};
use eaves_model::scaling::Point;
use eaves_model::team::{Division, Team};
use eaves_model::traffic::{self, Lines, Origin, Shape};
use eaves_model::{Work, roofline};

use super::args::InCoreChoice;
use super::program::{Chosen, Program};
use super::result::Predicted;
use super::{caveats, words};

/// A constant below this, such as a count of dimensions, is no size worth varying.
const LEAST_VARIED: i64 = 8;
/// Scaling is worked out for every count of cores up to this.
const MOST_SCALED: u32 = 512;

#[derive(Clone, Copy)]
pub enum Depth<'a> {
    Whole,
    /// Only the speed on one count of cores, perhaps with an in-core time that is known already.
    Speed(Option<&'a InCore>),
}

/// The code to analyse, with its loop and perhaps a note. `timed` is the code that will be measured.
fn compiled(
    program: &Program,
    chosen: &Chosen,
    work: &Work,
    timed: Option<&Code>,
) -> Result<(Code, Loop, Option<String>), String> {
    let nest = &chosen.nest;
    let with_loop = |code: Code, note| Ok((code.clone(), code.main_loop(nest, work)?, note));
    let copy = |note| with_loop(Code::copy(nest, work, &program.setting.toolchain)?, note);
    match timed {
        Some(code) => with_loop(code.clone(), None),
        None if chosen.function.name.is_empty() => copy(None),
        None => match program.compiled_loop(chosen, work) {
            Ok((code, found)) => Ok((code, found, None)),
            Err(why) => {
                copy(Some(format!("The nest was compiled by itself, since in its file {why}.")))
            }
        },
    }
}

/// The inner error is the cause of a missing figure. The outer one ends the command.
fn in_core(
    program: &Program,
    chosen: &Chosen,
    work: &Work,
    timed: Option<&Code>,
) -> anyhow::Result<Result<InCore, String>> {
    let (setting, nest) = (program.setting, &chosen.nest);
    let counted = || incore::estimate(nest, work, &setting.processor);
    let noted = |note: Option<String>| {
        move |mut it: InCore| {
            it.notes.extend(note);
            it
        }
    };
    match setting.args.incore {
        Some(InCoreChoice::Given(overlap, non_overlap)) => {
            return Ok(Ok(InCore::given(overlap, non_overlap, counted().map_or(1, |it| it.lanes))));
        }
        Some(InCoreChoice::Counts) => return Ok(counted()),
        _ => {}
    }
    let analysed = Analyser::find(&setting.toolchain).and_then(|analyser| {
        let (code, found, note) = compiled(program, chosen, work, timed)?;
        if let Some(callee) = &found.callee {
            return Ok(Err(format!(
                "the compiled loop calls {callee}, whose time is not known; build with flags that inline it, such as -ffast-math, or give --incore OL,NOL"
            )));
        }
        analyser.analyse(nest, work, &setting.processor, &code, &found).map(noted(note)).map(Ok)
    });
    match analysed {
        Err(why) | Ok(Err(why)) if setting.args.incore.is_some() => {
            Err(anyhow!("cannot analyse the loop at line {}: {why}", nest.inner().line))
        }
        Err(why) => Ok(counted()
            .map(noted(Some(format!("The in-core time is from operation counts, since {why}. It is that of ideal code, whatever the compiler makes of the loop."))))
            .map_err(|also| format!("{why}, and {also}"))),
        Ok(in_core) => Ok(in_core),
    }
}

/// `timed` is the code that will be measured, which is then the one that is analysed.
pub fn predict(
    program: &Program,
    chosen: &Chosen,
    cores: u32,
    depth: Depth,
    timed: Option<&Code>,
) -> anyhow::Result<Predicted> {
    let (setting, nest) = (program.setting, &chosen.nest);
    let (processor, clock) = (&setting.processor, setting.clock_hertz);
    let (work, shape) =
        (Work::of(nest, processor.line_bytes), Shape::of(nest, processor.line_bytes));
    let in_core = match depth {
        Depth::Speed(Some(known)) => Ok(known.clone()),
        _ => in_core(program, chosen, &work, timed)?,
    };
    let division = Division::of(nest);
    let team = division.team(cores);
    let lines = match setting.args.simulate {
        true => traffic::simulate(
            nest,
            processor,
            team.working,
            work.unit,
            in_core.as_ref().map_or(1, |it| it.lanes),
        )
        .map_err(|why| anyhow!("cannot simulate the caches of {}: {why}", processor.file.name))?,
        false => shape.traffic(processor, team.working, work.unit),
    };
    let links = || (0..lines.len()).map(|index| processor.link_name(index));
    let mut predicted = Predicted {
        file: chosen.function.file.into(),
        function: chosen.function.name.into(),
        line: nest.loops[0].line,
        inner_line: nest.inner().line,
        variables: nest.loops.iter().map(|it| it.variable.clone()).collect(),
        sizes: nest
            .sizes
            .iter()
            .filter(|(name, value)| {
                *value >= LEAST_VARIED || program.source.given.contains_key(name)
            })
            .cloned()
            .collect(),
        iterations: nest.iterations(),
        unit_iterations: work.unit,
        flops_per_iteration: work.flops(),
        cores,
        team,
        lines: links().zip(lines.iter().map(Lines::total)).collect(),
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
    if setting.args.simulate && lines.iter().any(|it| it.origin != Origin::Simulated) {
        predicted.notes.push(
            "A cache that the simulation could not fill in time keeps its analytic traffic.".into(),
        );
    }
    if cores > 1 {
        predicted.notes.extend(nest.sharing.notes.iter().cloned().chain(division.shortfall(cores)));
    }
    if matches!(depth, Depth::Whole) {
        let sizes: Vec<_> = predicted.sizes.clone().into_iter().collect();
        let excerpt = program.source.excerpt(chosen.function, chosen.position, nest);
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
            let scaled = matches!(depth, Depth::Whole).then_some((&shape, &division));
            if let Err(cause) = add_times(&mut predicted, program, &in_core, &lines, scaled) {
                predicted.unavailable.insert("ecm", cause);
            }
            predicted.in_core = Some(in_core);
        }
        Err(cause) => predicted
            .unavailable
            .extend([("in_core", cause), ("ecm", "there is no in-core time".into())]),
    }
    predicted.notes.extend(caveats::of(nest, &predicted, processor));
    Ok(predicted)
}

/// With a shape, also for other counts of cores.
fn add_times(
    predicted: &mut Predicted,
    program: &Program,
    in_core: &InCore,
    lines: &[Lines],
    shape: Option<(&Shape, &Division)>,
) -> Result<(), String> {
    let (processor, clock, team) =
        (&program.setting.processor, program.setting.clock_hertz, predicted.team);
    let (ecm, point) = (
        Ecm::new(processor, in_core, lines, clock)?,
        Point::new(processor, in_core, lines, team, clock)?,
    );
    predicted.prediction = Some(predicted.speed(point.cycles, clock));
    predicted.bottleneck = Some(words::bottleneck(processor, in_core, &ecm, &point, team));
    predicted.ecm = Some(ecm);
    let Some((shape, division)) = shape else { return Ok(()) };

    let with_cores = |count: u32| {
        let other_team = division.team(count);
        let mut other = shape.traffic(processor, other_team.working, predicted.unit_iterations);
        // A simulated level holds for every count at which the analysis finds no change.
        let analytic = lines
            .iter()
            .any(|it| it.origin == Origin::Simulated)
            .then(|| shape.traffic(processor, team.working, predicted.unit_iterations));
        for (index, own) in analytic.into_iter().flatten().enumerate() {
            if other[index] == own {
                other[index] = lines[index];
            }
        }
        (other_team, other)
    };
    let false_sharing = division.false_sharing(processor.line_bytes);
    let most = if false_sharing.is_some() { 1 } else { processor.socket_cores().max(team.cores) };
    let by_cores: Vec<(Team, _)> = (1..=most.min(MOST_SCALED)).map(with_cores).collect();
    predicted.scaling_limit = false_sharing
        .map(|_| format!("Several cores are not modelled: {}.", words::FALSE_SHARING))
        .or(division.shortfall(most));
    predicted.scaling = by_cores
        .iter()
        .map(|(team, lines)| Point::new(processor, in_core, lines, *team, clock))
        .collect::<Result<_, _>>()?;
    predicted.saturation_cores =
        predicted.scaling.iter().find(|point| point.is_saturated).map(|point| point.cores);
    if predicted.saturation_cores.is_none() {
        let cause = match predicted.scaling.iter().any(|point| point.memory_lines > 0.0) {
            true if false_sharing.is_some() => "only one core is modelled".into(),
            true => format!(
                "memory is not seen to saturate within the {} cores of a NUMA node",
                processor.file.node_cores()
            ),
            false => "the data stays in the caches".into(),
        };
        predicted.unavailable.insert("saturation_cores", cause);
    }
    match Energy::new(
        processor,
        in_core,
        &by_cores,
        predicted.iterations / f64::from(predicted.unit_iterations),
    ) {
        Ok(energy) => predicted.energy = Some(energy),
        Err(cause) => _ = predicted.unavailable.insert("energy", cause),
    }
    Ok(())
}
