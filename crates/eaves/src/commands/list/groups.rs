//! Renders `eaves list groups` and `eaves list quantities`.

use eaves_result::Problem;
use eaves_run::list::{GroupEntry, Groups, Quantities, QuantityEntry};

use crate::mistakes::UsageError;
use crate::output::Report;
use crate::render::{Align, Cell, NA, Table, TextStyle, Tone, printable};

/// The largest number of unavailable quantities that a group's row names one by one.
const MAX_MISSING_NAMED: usize = 3;

#[derive(serde::Serialize)]
pub struct GroupListing {
    #[serde(flatten)]
    found: Groups,
    /// Whether the text shows each group's formulas, and not one row per group.
    #[serde(skip)]
    in_full: bool,
}

impl GroupListing {
    /// Lists the named groups in full, or all groups briefly if there are no names.
    pub fn of(names: &[String]) -> Result<Self, UsageError> {
        let found =
            eaves_run::list::groups(names).map_err(|error| UsageError(error.to_string()))?;
        Ok(Self { found, in_full: !names.is_empty() })
    }
}

/// Summarises how well a group works on this machine, as in "exact; no cycles".
fn availability(group: &GroupEntry) -> String {
    let sources: Vec<_> = group.sources().map(|source| source.name()).collect();
    let sources = sources.join(", ");
    let missing: Vec<_> = group.unavailable().collect();
    match missing[..] {
        _ if sources.is_empty() => NA.into(),
        [] => sources,
        [first, ..] if missing.len() > MAX_MISSING_NAMED => {
            format!("{sources}; no {first} and {} more", missing.len() - 1)
        }
        _ => format!("{sources}; no {}", missing.join(", ")),
    }
}

fn describe_in_full(group: &GroupEntry, text_style: &TextStyle) -> String {
    let mut text = format!(
        "{}: {}\n",
        text_style.paint(Tone::Heading, &printable(&group.name)),
        printable(&group.summary)
    );
    for line in group.path.iter().map(String::as_str).chain(group.description.lines()) {
        text += &format!("  {}\n", printable(line));
    }
    text += &format!("\n{}", quantity_table(&group.quantities, text_style));
    for quantity in group.quantities.iter().filter(|quantity| !quantity.events.is_empty()) {
        let events = format!("{} from {}", quantity.name, quantity.events.join(", "));
        text += &text_style.paragraph(Tone::Faint, "  events: ", &events);
        text.extend(
            quantity
                .caveats
                .iter()
                .map(|it| text_style.paragraph(Tone::Warning, "    caveat: ", it)),
        );
    }
    for metric in &group.metrics {
        let unit =
            if metric.unit.is_empty() { String::new() } else { format!(" [{}]", metric.unit) };
        text += &format!(
            "\n{}",
            text_style.paragraph(
                Tone::Plain,
                "  ",
                &format!("{}{unit} = {}", metric.name, metric.formula)
            )
        );
        if !metric.help.is_empty() {
            text += &text_style.paragraph(Tone::Plain, "    ", &metric.help);
        }
    }
    text
}

fn quantity_table(quantities: &[QuantityEntry], text_style: &TextStyle) -> String {
    let mut table = Table::new([Align::Left; 4]);
    table.row(Tone::Faint, ["quantity", "unit", "here", "definition"]);
    for quantity in quantities {
        table.row(
            Tone::Plain,
            [
                quantity.name,
                &quantity.unit,
                quantity.source.map_or(NA, |source| source.name()),
                quantity.definition,
            ],
        );
    }
    let mut problems: Vec<_> = quantities.iter().filter_map(QuantityEntry::problem).collect();
    problems.sort_unstable_by_key(|&problem| (&problem.cause, &problem.remedy));
    problems.dedup();
    let note = |problem: &Problem| {
        text_style.paragraph(Tone::Warning, "  n/a: ", &problem.cause)
            + &text_style.remedy(2, &problem.remedy)
    };
    table.render(text_style) + &problems.into_iter().map(note).collect::<String>()
}

impl Report for GroupListing {
    fn text(&self, text_style: &TextStyle) -> String {
        let Groups { groups, warnings, directories } = &self.found;
        if self.in_full {
            let texts: Vec<_> =
                groups.iter().map(|group| describe_in_full(group, text_style)).collect();
            return texts.join("\n");
        }
        let mut table = Table::new([Align::Left; 3]);
        table.row(Tone::Faint, ["group", "what it counts", "source here"]);
        for group in groups {
            table.row(Tone::Plain, [&group.name, &group.summary, &availability(group)]);
        }
        let warnings: String = warnings
            .iter()
            .map(|warning| text_style.paragraph(Tone::Warning, "warning: ", warning))
            .collect();
        let own = directories
            .last()
            .map_or(String::new(), |directory| format!(" Your own groups go in {directory}."));
        format!(
            "{}\n{warnings}{}",
            table.render(text_style),
            text_style.paragraph(
                Tone::Plain,
                "",
                &format!("`eaves list groups NAME` shows one in full.{own}")
            )
        )
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |group: &GroupEntry| {
            [
                &group.name,
                &group.summary,
                &availability(group),
                &group.path.clone().unwrap_or_default(),
            ]
            .map(Cell::text)
            .to_vec()
        };
        [["group", "summary", "source", "path"].map(Cell::text).to_vec()]
            .into_iter()
            .chain(self.found.groups.iter().map(row))
            .collect()
    }
}

impl Report for Quantities {
    fn text(&self, text_style: &TextStyle) -> String {
        quantity_table(&self.quantities, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |entry: &QuantityEntry| -> [String; 5] {
            [
                entry.name,
                &entry.unit,
                entry.definition,
                entry.source.map_or("", |source| source.name()),
                entry.problem().map_or("", |problem| &problem.cause),
            ]
            .map(Into::into)
        };
        let rows = [["quantity", "unit", "definition", "source", "cause"].map(String::from)]
            .into_iter()
            .chain(self.quantities.iter().map(row));
        rows.map(|row| row.map(Cell::text).to_vec()).collect()
    }
}

#[test]
fn the_schemas_are_current() {
    crate::output::schema::check::<Groups>("list-groups", "eaves list groups");
    crate::output::schema::check::<Quantities>("list-quantities", "eaves list quantities");
}
