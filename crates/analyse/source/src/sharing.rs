//! How threads divide a nest: as its OpenMP directives say, or else as its dependences allow.

use crate::{Loop, Nest};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sharing {
    /// The loop that is split.
    pub depth: usize,
    /// How many loops within that one are split along with it.
    pub collapsed: usize,
    /// The trips that a thread gets at a time. `None` for one equal part each.
    pub chunk: Option<i64>,
    /// Whether a thread that is done fetches more.
    pub is_dynamic: bool,
    /// The most threads that can take part, with the reason.
    pub most_threads: Option<(u32, String)>,
    /// What holds or had to be assumed for several threads, as sentences.
    pub notes: Vec<String>,
}

/// The clauses whose arguments matter.
pub(crate) const CLAUSES: [&str; 3] = ["num_threads", "schedule", "collapse"];

/// What stands in the parentheses after a word of a directive.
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

impl Sharing {
    pub(crate) fn of(nest: &Nest) -> Self {
        match nest.loops.iter().position(Loop::is_shared) {
            Some(depth) => Self::directed(nest, depth),
            None => Self::possible(nest),
        }
    }

    fn possible(nest: &Nest) -> Self {
        let Some(line) = nest.dependence(0) else {
            let note = format!(
                "No OpenMP directive shares this nest, so the cores are taken to split the loop over {}.",
                nest.loops[0].variable
            );
            return Self { notes: vec![note], ..Self::default() };
        };
        let cause = format!("line {line} may make the iterations depend on each other");
        match (1..nest.loops.len()).find(|&depth| nest.dependence(depth).is_none()) {
            Some(depth) => {
                let note = format!(
                    "No OpenMP directive shares this nest. The cores are taken to split the loop over {}, since further out {cause}.",
                    nest.loops[depth].variable
                );
                Self { depth, notes: vec![note], ..Self::default() }
            }
            None => {
                let cause = format!("{cause}, and no OpenMP directive says otherwise");
                Self { most_threads: Some((1, cause)), ..Self::default() }
            }
        }
    }

    fn directed(nest: &Nest, depth: usize) -> Self {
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
        let threads =
            clause(&directive, "num_threads").and_then(|it| number(it, "all cores take part"));
        let loops = clause(&directive, "collapse").and_then(|it| number(it, "one loop is split"));
        let schedule = clause(&directive, "schedule").unwrap_or("static");
        let (kind, chunk) = schedule.split_once(',').map_or((schedule, None), |(kind, chunk)| {
            (kind, number(chunk, "each thread gets one equal part"))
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
                "the cost of handing out {kind} chunks is not included, and each is taken to go to the same core in every run"
            ));
        } else if kind != "static" {
            assume(format!("the schedule is {kind}, and is taken to be static"));
        }
        if directive.split([' ', '(', ',']).any(|word| word == "ordered") {
            assume("the waiting that `ordered` causes is not included".into());
        }
        if let Some(condition) = clause(&directive, "if") {
            assume(format!("the condition {condition} is taken to hold"));
        }
        let asked = |threads| format!("the directive at line {} asks for {threads}", it.line);
        Self {
            depth,
            collapsed: (loops.unwrap_or(1) as usize).min(nest.loops.len() - depth) - 1,
            chunk: chunk.map(i64::from),
            is_dynamic,
            most_threads: threads.map(|threads| (threads, asked(threads))),
            notes,
        }
    }
}
