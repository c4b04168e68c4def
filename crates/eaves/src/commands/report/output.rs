//! Writes a report in the forms that were asked for.

use std::path::PathBuf;

use eaves_report::Document;
use eaves_result::Problem;

use super::{csv, export, format, html, text};
use crate::output::{Destination, Output, Report, print_warnings};
use crate::render::{Cell, TextStyle};

/// Where a report goes. With a web page, `output` is the stream that gets the summary.
pub struct ReportOutput {
    pub output: Output,
    pub page: Option<(PathBuf, Destination)>,
    /// The file of `--save`.
    pub saved: Option<Output>,
    /// The files of `--profile` and `--folded`.
    pub stacks: [Option<Destination>; 2],
}

pub const NO_STACKS: Problem = Problem::fixed(
    "the result has no call stacks for --profile or --folded",
    "take them with `eaves report -- COMMAND`, on a run of more than a few milliseconds",
);

#[derive(serde::Serialize)]
struct Rendered {
    #[serde(flatten)]
    document: Document,
    /// The file that the web page is written to.
    #[serde(skip)]
    page: Option<PathBuf>,
}

impl ReportOutput {
    pub fn write(self, document: Document) -> anyhow::Result<()> {
        let (page, page_file) = self.page.unzip();
        let rendered = Rendered { document, page };
        if !self.output.is_seen() {
            print_warnings(&rendered.document.warnings);
        }
        let _held = crate::output::hold_signals();
        let [profile, folded] = self.stacks;
        let (tree, command) = (
            || rendered.document.call_tree.as_ref().ok_or(NO_STACKS),
            format::command(&rendered.document),
        );
        // Every output is attempted, so that one failure does not lose the result of the run.
        let written = [
            self.saved.map_or(Ok(()), |file| file.write(&rendered)),
            page_file
                .map_or(Ok(()), |file| Ok(file.write(html::page(&rendered.document).as_bytes())?)),
            self.output.write(&rendered),
            profile.map_or(Ok(()), |file| Ok(file.write(&export::firefox(tree()?, &command)?)?)),
            folded.map_or(Ok(()), |file| Ok(file.write(export::folded(tree()?).as_bytes())?)),
        ];
        written.into_iter().collect()
    }
}

impl Report for Rendered {
    fn text(&self, text_style: &TextStyle) -> String {
        text::summary(&self.document, self.page.as_deref(), text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        csv::rows(&self.document)
    }
}
