//! Reads saved results, to show one again or to compare two.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::bail;
use eaves_count::{Library, QUANTITIES};
use eaves_launch::{Linkage, Program};
use eaves_machine::MachineFile;
use eaves_report::diff::{self, BuiltInFigures, BuiltInMetric, Diff, Gate};
use eaves_report::{Document, ParseError};
use eaves_result::{OmissionKind, Omissions, Problem};

const MAX_BYTES: u64 = 1 << 30;

/// Why a file gives no result.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot read {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Parse(#[from] ParseError),
}

/// Why two results were not compared.
#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The gate itself is mistaken.
    #[error(transparent)]
    Usage(Problem),
}

/// Reads a saved result as a report. A result of `eaves stat` gets its ceilings from `machine`. This
/// host's are never assumed, because the result may come from another.
pub fn open(path: &Path, machine: Option<&MachineFile>) -> anyhow::Result<Document> {
    let mut document = match load(path) {
        Ok(document) => document,
        Err(error) => return Err(mistaken_file(path).map_or(error.into(), Into::into)),
    };
    if document.has_counts_only() {
        eaves_report::complete_stat_result(&mut document, machine);
    } else if machine.is_some() {
        bail!(Problem::new(
            format!("{} has its ceilings already", path.display()),
            "leave --machine out, or run the program again with it",
        ));
    }
    Ok(document)
}

/// Compares two saved results of `eaves report` or `eaves stat`.
pub fn compare(old: &Path, new: &Path, gate: &Gate) -> Result<Diff, CompareError> {
    // Under a threshold, an unfinished timeline fails the comparison like any incomplete result.
    let load = |path| match load(path) {
        Err(LoadError::Parse(ParseError::Unfinished { .. })) if gate.threshold.is_some() => {
            Ok(Document {
                incomplete: Some(Omissions::from([OmissionKind::SavedEarly.into()])),
                ..Document::default()
            })
        }
        loaded => loaded,
    };
    let (old, new, built_in) = (load(old)?, load(new)?, built_in_figures());
    if let Some(figure) = gate.reversed_figure(&old, &built_in) {
        return Err(CompareError::Usage(Problem::new(
            format!(
                "--higher is for a metric of your own, but {figure} is built in, and a higher value of it is worse"
            ),
            format!("use --figure {figure}"),
        )));
    }
    Ok(diff::compare(&old, &new, gate, &built_in))
}

fn load(path: &Path) -> Result<Document, LoadError> {
    let bytes = eaves_text::read_bytes(path, MAX_BYTES)
        .map_err(|cause| LoadError::Unreadable { path: path.to_owned(), cause })?;
    Ok(Document::parse(&path.display().to_string(), &eaves_text::decode(&bytes))?)
}

/// Recognises a program or a source file that was given in place of a result.
fn mistaken_file(path: &Path) -> Option<Problem> {
    const SOURCE_EXTENSIONS: [&str; 9] = ["c", "cc", "cpp", "f", "f90", "jl", "py", "rs", "sh"];
    let name = path.display();
    if Program::find(&[path.into()]).is_ok_and(|program| program.linkage() != Linkage::Foreign) {
        let cause = format!("{name} is a program, not a saved result");
        return Some(Problem::new(cause, format!("eaves report -- {name}")));
    }
    let is_source = SOURCE_EXTENSIONS.into_iter().any(|it| eaves_text::has_extension(path, it));
    (path.is_file() && is_source).then(|| {
        Problem::new(
            format!("{name} is source code, not a saved result"),
            "put the command that runs it after --, as in `eaves report -- ./app`",
        )
    })
}

fn built_in_figures() -> BuiltInFigures {
    let library = Library::new(&[]);
    let groups = library.names().filter_map(|name| library.load(name).ok());
    let metrics = groups.flat_map(|group| group.metrics);
    BuiltInFigures {
        quantities: QUANTITIES.iter().map(|quantity| quantity.name).collect(),
        metrics: metrics.map(|it| BuiltInMetric { name: it.name, formula: it.text }).collect(),
    }
}
