//! Takes the nests that the source cannot give from a saved report, which has modelled their machine code.

use std::path::Path;

use eaves_model::report::{MeasuredNest, SkippedLoop};
use eaves_model::settings::Input;
use eaves_report::{Document, Place, Row, Scope};
use eaves_result::Problem;

/// The report's nests in a file of this name, each with its place and its line.
fn nests_in<'a>(
    report: &'a Document,
    file: &'a Path,
) -> impl Iterator<Item = (&'a Row, &'a Place, u32)> {
    let loops = report.nests.iter().filter(|row| row.scope == Scope::Nest);
    loops.filter_map(|row| {
        let place = row.place.as_ref()?;
        (Path::new(place.file.as_ref()?).file_name() == file.file_name()).then_some((
            row,
            place,
            place.line?,
        ))
    })
}

fn measured(row: &Row, file: &Path, line: u32) -> MeasuredNest {
    let predicted = "predicted_seconds";
    let missing = Problem::new(
        "the report has no prediction for it",
        "make the report without --replay, on a run in which the nest has 1% of the time",
    );
    MeasuredNest {
        file: file.display().to_string(),
        function: row.name.clone(),
        line,
        seconds: row.value("seconds"),
        predicted_seconds: row.value(predicted),
        unavailable: (row.value(predicted).is_none())
            .then(|| row.reason_for(predicted).map_or(missing.on_one_line(), String::from)),
        ecm: row.ecm.clone(),
        verdicts: row.verdicts.iter().map(|it| format!("{}: {}", it.title, it.text)).collect(),
    }
}

/// For each refused loop, the innermost of the report's nests that starts within the loops around it.
pub fn for_skipped(report: &Document, skipped: &[SkippedLoop]) -> Vec<MeasuredNest> {
    let find = |refused: &SkippedLoop| {
        let file = Path::new(&refused.file);
        let around = nests_in(report, file)
            .filter(|(.., line)| (refused.outer_line..=refused.loop_line).contains(line));
        // Of several copies of one nest, the hottest is listed first.
        let (row, _, line) = around.min_by_key(|&(.., line)| refused.loop_line - line)?;
        Some(measured(row, file, line))
    };
    let mut nests = Vec::from_iter(skipped.iter().filter_map(find));
    nests.dedup_by(|a, b| (&a.file, a.line) == (&b.file, b.line));
    nests
}

/// The nests that are asked for in a file that cannot be read as source.
pub fn for_file(report: &Document, input: &Input) -> Vec<MeasuredNest> {
    let is_asked_for = |&(row, place, line): &(&Row, &Place, u32)| {
        let has = |wanted| {
            line == wanted || line < wanted && place.source.iter().any(|it| it.line == wanted)
        };
        input.line.is_none_or(has)
            && input.function.as_ref().is_none_or(|it| row.name.rsplit("::").next() == Some(it))
    };
    let nests = nests_in(report, &input.file).filter(is_asked_for);
    nests.map(|(row, _, line)| measured(row, &input.file, line)).collect()
}
