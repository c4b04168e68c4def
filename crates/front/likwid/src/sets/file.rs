//! Parses LIKWID's group files, which have the sections `SHORT`, `EVENTSET`, `METRICS` and `LONG`.

use eaves_formula::{Formula, FormulaError};
use eaves_text::Mistake;

use super::{EventSet, Input, Metric};

const MAX_METRICS: usize = 1024;
const CONSTANTS: [(&str, Input); 4] = [
    ("time", Input::Time),
    ("inverseClock", Input::InverseClock),
    ("num_sockets", Input::Sockets),
    ("num_numadomains", Input::NumaDomains),
];

#[derive(PartialEq)]
enum Section {
    Head,
    Events,
    Metrics,
}

impl EventSet {
    /// Parses the text of a group file. `file` names it in messages.
    pub fn of_file(name: &str, file: &str, text: &str) -> Result<Self, Mistake> {
        let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
        let mistake = |part: &str, problem: &str| Mistake::new(file, text, offset(part), problem);
        let mut set = Self { name: name.into(), ..Self::default() };
        let (mut section, mut metric_lines) = (Section::Head, Vec::new());
        for line in text.lines().map(str::trim) {
            let (first, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            let rest = without_comment(rest);
            // A metric's name may begin with "Long" or "Short".
            let is_text = section == Section::Metrics && first.contains(char::is_lowercase);
            match (first.to_uppercase().as_str(), rest, &section) {
                ("", ..) => {}
                _ if first.starts_with('#') => {}
                ("EVENTSET", "", _) => section = Section::Events,
                ("METRICS", "", _) => section = Section::Metrics,
                ("REQUIRE_NOHT", "", _) => set.forbids_smt = true,
                ("SHORT", ..) if !is_text => set.short = line[first.len()..].trim().into(),
                ("LONG", ..) if rest.is_empty() || !is_text => {
                    set.long = text[offset(first) + first.len()..].trim().into();
                    break;
                }
                (_, _, Section::Head) => return Err(mistake(line, "expected SHORT or EVENTSET")),
                (_, _, Section::Events) => {
                    set.add_counter(rest, first)
                        .map_err(|problem| mistake(line, &problem.to_string()))?;
                }
                _ if metric_lines.len() == MAX_METRICS => {
                    let problem = format!("a group may have {MAX_METRICS} metrics at most");
                    return Err(mistake(line, &problem));
                }
                _ => metric_lines.push(without_comment(line)),
            }
        }
        if set.counters.is_empty() {
            return Err(mistake(text, "expected EVENTSET, and then a counter and an event a line"));
        }
        for line in metric_lines {
            let (name, formula) = line.split_at(set.formula_start(line));
            if name.is_empty() {
                return Err(mistake(line, "expected a metric's name, and then its formula"));
            }
            let undefined = set.add_metric(name.trim(), formula).map_err(|error| {
                let problem =
                    format!("{error}; formulas have + - * /, and no functions but min and max");
                mistake(&formula[formula.floor_char_boundary(error.offset)..], &problem)
            })?;
            set.undefined.extend(undefined.map(|word| {
                let problem = format!("{word} is not in the EVENTSET, so this metric has no value");
                mistake(&formula[formula.find(&word).unwrap_or(0)..], &problem)
            }));
        }
        Ok(set)
    }

    /// Adds a metric. It returns the first name in the formula that the set does not define, if
    /// any.
    pub fn add_metric(&mut self, name: &str, text: &str) -> Result<Option<String>, FormulaError> {
        let mut undefined = None;
        let formula = Formula::parse(text, |word| {
            Ok::<_, std::convert::Infallible>(self.input(word).unwrap_or_else(|| {
                undefined.get_or_insert_with(|| word.to_owned());
                Input::Undefined
            }))
        })?;
        self.metrics.push(Metric { name: name.into(), text: text.into(), formula });
        Ok(undefined)
    }

    fn input(&self, word: &str) -> Option<Input> {
        let is_it = |name: &str| name.eq_ignore_ascii_case(word);
        let counter =
            self.counters.iter().position(|it| is_it(&it.counter) || is_it(it.register()));
        let constant = || CONSTANTS.iter().find(|(name, _)| is_it(name)).map(|&(_, input)| input);
        counter.map(Input::Counter).or_else(constant)
    }

    /// Finds where the formula of a metric's line starts. Both the name and the formula may contain
    /// spaces. The formula is the last word, with any earlier words that an operator or a bracket
    /// joins to it.
    fn formula_start(&self, line: &str) -> usize {
        let (mut start, mut unopened) = (line.len(), 0);
        for word in line.split_whitespace().rev() {
            let formula = &line[start..];
            let last_name = word.rsplit(['+', '-', '*', '/', '(']).next().unwrap_or_default();
            let is_operand = word.ends_with(')')
                || last_name.parse::<f64>().is_ok()
                || self.input(last_name).is_some();
            let is_joined = formula.is_empty()
                || unopened > 0
                || word.ends_with(['+', '-', '*', '/', '(', '^'])
                || formula.starts_with(['+', '*', '/', '^'])
                || formula.starts_with('-') && is_operand;
            if !is_joined {
                break;
            }
            start = word.as_ptr().addr() - line.as_ptr().addr();
            unopened += word.matches(')').count() as isize - word.matches('(').count() as isize;
        }
        start
    }
}

/// Removes a trailing comment. A `#` within a name, as in `Loads [#]` or `# of loads`, does not
/// start one.
fn without_comment(text: &str) -> &str {
    let starts_comment = |&at: &usize| {
        text[..at].chars().next_back().is_none_or(char::is_whitespace)
            && !text[at + 1..].trim_start().starts_with("of ")
    };
    let comment = text.match_indices('#').map(|(at, _)| at).find(starts_comment);
    text[..comment.unwrap_or(text.len())].trim()
}
