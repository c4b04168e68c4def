//! Tells why a loop is scalar, from its snippets, its compiler's flags, and what that compiler says.

use eaves_profile::snippets::{Execution, Operation};
use eaves_profile::{Code, CompilerTrial, Flags};

use crate::names::brief_name;
use crate::place;
use crate::prediction::{Member, Prediction};

/// What happens less often than this for each iteration is outside the loop, or in a rare path.
const MIN_FREQUENCY: f64 = 0.3;
/// Compilers leave a loop scalar unless it fills this many vectors.
const MIN_VECTORS: f64 = 2.0;

#[derive(Default)]
pub struct Obstacle {
    /// One or two sentences, with the remedy.
    pub text: String,
    /// Whether the remedy is a flag or a directive, after which the loop should fill its vectors.
    pub is_removable: bool,
    /// Whether it lies in the calls or the data, so that even a vectorised loop would be far from full speed.
    is_inherent: bool,
    /// The flags with which the compiler has been seen to vectorise it.
    pub flags: Option<String>,
}

fn obstacle(text: String, is_removable: bool) -> Option<Obstacle> {
    Some(Obstacle { text, is_removable, ..Obstacle::default() })
}

struct Loop<'a> {
    prediction: &'a Prediction<'a>,
    flags: Option<Flags<'a>>,
    /// Whether it is known to be in a language that has OpenMP's directives.
    has_openmp: bool,
    /// The executions of its most frequent arithmetic in the whole run.
    iterations: f64,
}

fn executions(member: &Member<'_>) -> f64 {
    member.weight * member.events.executions
}

/// `code` is the row's hottest part, and `lanes` the elements in one of the machine's vectors.
pub fn find(prediction: Option<&Prediction<'_>>, code: &Code, lanes: f64) -> Obstacle {
    let Obstacle { text, is_removable, is_inherent, .. } =
        prediction.and_then(|it| in_trace(it, code, lanes)).unwrap_or_default();
    let sentences = |all: &[&str]| all.join(" ").trim().to_owned();
    let Some(CompilerTrial { remark: Some(remark), cure, .. }) = &code.trial else {
        let report = "The compiler's vectorisation report says why.";
        return Obstacle {
            text: if text.is_empty() { report.into() } else { text },
            is_removable,
            ..Obstacle::default()
        };
    };
    let remark = format!("GCC's own reason is \"{remark}\".");
    let Some(cure) = cure else {
        return Obstacle {
            text: sentences(&[&text, &remark]),
            is_removable,
            ..Obstacle::default()
        };
    };
    let (is_serial, is_fast) = (cure.contains(Flags::NO_OPENMP), cure.contains(Flags::FAST_MATH));
    let price = match (is_serial, is_fast) {
        (true, _) => "So -fopenmp itself is in the way, and can go if each process has one thread.",
        (_, true) => "That changes the rounding.",
        _ => "",
    };
    // What the trace advises in place of these two keeps the threads and the other loops' rounding.
    let own = if is_serial || is_fast || is_removable || is_inherent { &text } else { "" };
    let trial = format!("With {cure} it vectorises the loop.");
    Obstacle {
        text: sentences(&[own, &remark, &trial, price]),
        is_removable: is_removable || !is_serial && !is_inherent,
        is_inherent,
        flags: (!is_serial).then(|| cure.clone()),
    }
}

fn in_trace(prediction: &Prediction<'_>, code: &Code, lanes: f64) -> Option<Obstacle> {
    let profile = prediction.predictor.profile;
    let producer = profile.functions[code.function?].producer.as_deref();
    if producer.is_some_and(|it| it.starts_with("Go ")) {
        return obstacle(
            "Go's compiler vectorises no loop, so that takes assembly or a library.".into(),
            false,
        );
    }
    let arithmetic = prediction
        .members
        .iter()
        .filter(|it| matches!(it.instruction.execution, Execution::Arithmetic(..)));
    let own = Loop {
        prediction,
        flags: producer.and_then(Flags::of),
        has_openmp: producer.is_some_and(|it| !it.contains("rustc")),
        iterations: arithmetic.map(executions).reduce(f64::max)?,
    };
    let few_trips = || {
        let trips = code.entry.map(|it| it.trips).filter(|&it| it < MIN_VECTORS * lanes)?;
        obstacle(
            format!(
                "It makes only {trips:.0} trips at a time. Make a longer loop the innermost one, or work on several outer iterations at once."
            ),
            false,
        )
    };
    let may_flags_help = !code.trial.as_ref().is_some_and(|it| it.has_tried_all);
    let in_code = own
        .call()
        .or_else(|| own.recurrence().filter(|it| may_flags_help || !it.is_removable))
        .or_else(|| own.indirection())
        .or_else(few_trips)
        .or_else(|| own.stride());
    if in_code.as_ref().is_some_and(|it| !it.is_removable) {
        return in_code.map(|it| Obstacle { is_inherent: true, ..it });
    }
    let in_code = in_code
        .or_else(|| own.errno().filter(|_| may_flags_help))
        .or_else(|| own.branch(may_flags_help));
    match (own.switched_off().filter(|_| may_flags_help), in_code) {
        (Some(flags), Some(own)) => obstacle(format!("{flags} {}", own.text), own.is_removable),
        (Some(flags), None) => obstacle(flags, true),
        (None, found) => found
            .or_else(|| own.aliasing(code.trial.as_ref().is_some_and(|it| it.remark.is_some()))),
    }
}

impl Loop<'_> {
    /// The instructions of the loop's body, the most frequent last.
    fn body(&self, is_wanted: impl Fn(&Member<'_>) -> bool) -> Vec<Member<'_>> {
        let frequent = self
            .prediction
            .members
            .iter()
            .filter(|it| executions(it) >= MIN_FREQUENCY * self.iterations);
        let mut body = Vec::from_iter(frequent.copied().filter(|it| is_wanted(it)));
        body.sort_by(|a, b| executions(a).total_cmp(&executions(b)));
        body
    }

    fn location(&self, member: &Member<'_>) -> String {
        self.prediction.predictor.location(member.index)
    }

    fn directive(&self, clause: &str) -> String {
        self.flags
            .as_ref()
            .map_or(format!("OpenMP's directive `simd{clause}`"), |it| it.simd_directive(clause))
    }

    fn call(&self) -> Option<Obstacle> {
        let (call, profile) =
            (self.body(|it| it.events.callee.is_some()).pop()?, self.prediction.predictor.profile);
        let function = profile.code[call.events.callee?].function?;
        let module = place::module_of(profile, function);
        let (name, remedy) = match module.is_libm() {
            true => {
                ("a function of libm".into(), "Use a vector math library, such as libmvec or SLEEF")
            }
            false => (
                brief_name(&place::name_of(
                    profile,
                    function,
                    &place::function_place(profile, function),
                )),
                "Let the compiler inline it",
            ),
        };
        obstacle(format!("It calls {name} at {}. {remedy}.", self.location(&call)), false)
    }

    fn recurrence(&self) -> Option<Obstacle> {
        let recurrences = &self.prediction.predictor.simulation.recurrences;
        let is_arithmetic =
            |it: &Member<'_>| matches!(it.instruction.execution, Execution::Arithmetic(..));
        let chained = self.body(|it| is_arithmetic(it) && recurrences[it.index].is_some());
        if let Some(found) =
            chained.iter().rfind(|it| recurrences[it.index].is_some_and(|it| it.is_through_array))
        {
            let place = self.location(found);
            return obstacle(
                format!(
                    "The addresses show a real dependency: at {place} it computes from an element that an earlier iteration has stored. Only another order of the elements can change that."
                ),
                false,
            );
        }
        let is_sum = |it: &&Member<'_>| {
            matches!(
                it.instruction.execution,
                Execution::Arithmetic(Operation::Add | Operation::Fma, ..)
            )
        };
        if let Some(found) = chained.iter().rfind(|it| !is_sum(it)) {
            return obstacle(
                format!(
                    "Each iteration needs the previous one's result at {}, and that is no plain sum.",
                    self.location(found)
                ),
                false,
            );
        }
        let place = self.location(chained.last().filter(|_| self.indirection().is_none())?);
        (!self.flags.as_ref().is_some_and(Flags::reorders_sums)).then_some(())?;
        let remedy = match self.has_openmp {
            true => format!("Allow it with {}", self.directive(" reduction(…)")),
            false => "Use a partial result for each lane".into(),
        };
        obstacle(
            format!(
                "The reduction at {place} may not be reordered, as that rounds differently. {remedy}."
            ),
            self.has_openmp,
        )
    }

    fn indirection(&self) -> Option<Obstacle> {
        let is_frequent = |load: usize| !self.body(|it| it.index == load).is_empty();
        let indirect = self
            .body(|it| it.instruction.is_vector && it.events.index_load.is_some_and(is_frequent));
        let store = indirect.iter().rfind(|it| it.instruction.stores != 0);
        let text = match (store, indirect.last()?) {
            (Some(store), _) => format!(
                "It stores through a loaded index at {}, where two iterations may hit the same element. Move that into a loop of its own.",
                self.location(store)
            ),
            (None, load) => format!(
                "It loads through an index at {}, which needs a gather. Copy those data into contiguous arrays first, in a loop of its own.",
                self.location(load)
            ),
        };
        obstacle(text, false)
    }

    fn stride(&self) -> Option<Obstacle> {
        let found = self
            .body(|it| it.instruction.is_vector && 2.0 * it.events.far > it.events.executions)
            .pop()?;
        obstacle(
            format!(
                "Its iterations access different cache lines at {}. Interchange the loops, or use a structure of arrays.",
                self.location(&found)
            ),
            false,
        )
    }

    fn errno(&self) -> Option<Obstacle> {
        let root = self
            .body(|it| {
                matches!(it.instruction.execution, Execution::Arithmetic(Operation::Root, ..))
            })
            .pop()?;
        self.flags.as_ref().filter(|it| it.sets_errno())?;
        obstacle(
            format!(
                "The square root at {} must set errno for a negative number. Build with -fno-math-errno.",
                self.location(&root)
            ),
            true,
        )
    }

    /// The most frequent branch that is taken is the loop's own.
    fn branch(&self, may_flags_help: bool) -> Option<Obstacle> {
        let mut branches = self.body(|it| it.instruction.execution == Execution::Branch);
        branches
            .sort_by(|a, b| (a.weight * a.events.taken).total_cmp(&(b.weight * b.events.taken)));
        let own = &branches.pop()?.instruction.source;
        let found =
            branches.into_iter().rfind(|it| own.line.is_none() || it.instruction.source != *own)?;
        let flag = self.flags.as_ref().filter(|it| may_flags_help && !it.speculates_arithmetic());
        let remedy = if flag.is_some() { ", and build with -fno-trapping-math" } else { "" };
        obstacle(
            format!(
                "It branches at {}. Move an early exit or a check out of the loop; write any other branch as a selection between two values{remedy}.",
                self.location(&found)
            ),
            false,
        )
    }

    fn switched_off(&self) -> Option<String> {
        let flags = self.flags.as_ref().filter(|it| !it.vectorises())?;
        let target = if flags.is_for_any_processor() { " -march=native" } else { "" };
        Some(match flags.forbids_vectors() {
            true => "It was built with vectorisation switched off.".into(),
            false => format!(
                "It was built with {}, at which GCC vectorises few loops. Build with -O3{target}.",
                flags.level()
            ),
        })
    }

    fn aliasing(&self, has_remark: bool) -> Option<Obstacle> {
        let mut text = "The trace shows no dependency between its iterations, which the compiler may be unable to prove.".to_owned();
        if self.has_openmp {
            text += &format!(" If that holds for all inputs, say so with {}.", self.directive(""));
        }
        text.extend(
            self.flags
                .as_ref()
                .filter(|_| !has_remark)
                .map(|_| " -fopt-info-vec-missed gives GCC's own reason."),
        );
        obstacle(text, self.flags.is_some())
    }
}
