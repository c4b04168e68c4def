//! Derives a nest's loop schedule from its OpenMP directives, or else from its dependences.

use crate::{Loop, LoopSchedule, Nest, ThreadLimit};

/// The OpenMP clauses whose arguments affect the model.
pub(crate) const CLAUSES: [&str; 3] = ["num_threads", "schedule", "collapse"];

/// The argument text of a directive's clause.
pub(crate) fn clause<'a>(directive: &'a str, name: &str) -> Option<&'a str> {
    directive.match_indices(name).find_map(|(at, _)| {
        let rest = directive[at + name.len()..].trim_start().strip_prefix('(')?;
        let mut depth = 1;
        let end = rest.find(|letter| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            depth == 0
        })?;
        directive[..at].ends_with([' ', ',', ')']).then(|| rest[..end].trim())
    })
}

impl LoopSchedule {
    pub(crate) fn of(nest: &Nest) -> Self {
        match nest.loops.iter().position(Loop::has_worksharing_directive) {
            Some(depth) => Self::from_directive(nest, depth),
            None => Self::from_dependences(nest),
        }
    }

    fn from_dependences(nest: &Nest) -> Self {
        let Some(line) = nest.dependence(0) else {
            let note = format!(
                "This nest has no OpenMP worksharing directive, so the loop over {} is assumed to run in parallel.",
                nest.loops[0].variable
            );
            return Self { notes: vec![note], ..Self::default() };
        };
        let cause = format!(
            "line {line} may make the iterations depend on each other (a loop-carried dependence)"
        );
        match (1..nest.loops.len()).find(|&depth| nest.dependence(depth).is_none()) {
            Some(depth) => {
                let note = format!(
                    "This nest has no OpenMP worksharing directive. The loop over {} is assumed to run in parallel, since in the outer loop {cause}.",
                    nest.loops[depth].variable
                );
                Self { depth, notes: vec![note], ..Self::default() }
            }
            None => {
                let cause = format!("{cause}, and no OpenMP directive declares them independent");
                Self { thread_limit: Some(ThreadLimit { threads: 1, cause }), ..Self::default() }
            }
        }
    }

    fn from_directive(nest: &Nest, depth: usize) -> Self {
        let (it, mut notes) = (&nest.loops[depth], Vec::new());
        let directive = it.pragmas.join(" ");
        let mut assume = |what: String| notes.push(format!("At line {}, {what}.", it.line));
        let mut number = |text: &str, otherwise: &str| {
            let value = text.trim().parse::<u32>().ok().filter(|&it| it > 0);
            if value.is_none() {
                assume(format!("the value of {} is not known, so {otherwise}", text.trim()));
            }
            value
        };
        let threads = clause(&directive, "num_threads")
            .and_then(|it| number(it, "all cores are assumed to be used"));
        let loops = clause(&directive, "collapse")
            .and_then(|it| number(it, "no loops are assumed to be collapsed"));
        let schedule = clause(&directive, "schedule").unwrap_or("static");
        let (kind, chunk) = schedule.split_once(',').map_or((schedule, None), |(kind, chunk)| {
            (kind, number(chunk, "each thread is assumed to get one equal part"))
        });
        let kind = kind.rsplit(':').next().unwrap_or(kind).trim();
        let chunk = match kind {
            "static" => chunk,
            "dynamic" => chunk.or((!schedule.contains(',')).then_some(1)),
            _ => None,
        };
        let is_dynamic = matches!(kind, "dynamic" | "guided");
        if is_dynamic {
            assume(format!(
                "the overhead of {kind} scheduling is not included, and each chunk is assumed to go to the same core in every run"
            ));
        } else if kind != "static" {
            assume(format!("the schedule is {kind}, and is assumed to be static"));
        }
        if directive.split([' ', '(', ',']).any(|word| word == "ordered") {
            assume("the synchronisation time of `ordered` is not included".into());
        }
        if let Some(condition) = clause(&directive, "if") {
            assume(format!("the condition {condition} of the `if` clause is assumed to be true"));
        }
        let asked = |threads| format!("the directive at line {} asks for {threads}", it.line);
        Self {
            depth,
            collapsed: (loops.unwrap_or(1) as usize).min(nest.loops.len() - depth) - 1,
            chunk: chunk.map(i64::from),
            is_dynamic,
            thread_limit: threads.map(|threads| ThreadLimit { threads, cause: asked(threads) }),
            notes,
        }
    }
}
