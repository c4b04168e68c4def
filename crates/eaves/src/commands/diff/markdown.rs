//! Renders a comparison as GitHub's Markdown.

use eaves_report::diff::Change;

use super::comparison::{Comparison, cells};
use crate::render::printable;

/// Quotes a user's text as code, in which nothing is markup, a link or a mention.
fn code(text: &str) -> String {
    let text = printable(text).replace('\n', " ");
    let fence = "`".repeat(1 + text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0));
    if text.is_empty() { text } else { format!("{fence} {text} {fence}") }
}

fn table(heading: &str, changes: Vec<&Change>) -> String {
    let row =
        |(change, [name, figure, old, new, percent, origin, remark]): (&Change, [String; 7])| {
            let remark = if change.fails { format!("**{remark}**") } else { remark };
            // A bar ends a cell even inside code.
            let [name, figure] = [name, figure].map(|it| code(&it).replace('|', "\\|"));
            format!("| {name} | {figure} | {old} | {new} | {percent} | {origin} | {remark} |\n")
        };
    let rows: String = cells(changes).into_iter().map(row).collect();
    let head = format!(
        "| {heading} | figure | old | new | change | origin | |\n| --- | --- | ---: | ---: | ---: | --- | --- |"
    );
    if rows.is_empty() { rows } else { format!("\n{head}\n{rows}") }
}

pub fn of(comparison: &Comparison) -> String {
    let mut text = format!("### eaves: {} to {}\n", code(&comparison.old), code(&comparison.new));
    let label = if comparison.diff.passes { "Passes" } else { "Fails" };
    text.extend(comparison.outcome().map(|outcome| format!("\n**{label}:** {outcome}.\n")));
    text.extend(comparison.notes().map(|(label, note)| format!("\n- {label}{}\n", code(note))));
    text + &table("region", comparison.shown_regions())
        + &table("function", comparison.most_changed_functions())
}

#[test]
fn a_name_cannot_leave_its_code() {
    assert_eq!(code("a``b <i>@c"), "``` a``b <i>@c ```");
    assert!(!code("a\n# b").contains('\n'));
}
