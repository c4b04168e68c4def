//! `eaves report`: a program's hot loops on this machine's roofline.

mod csv;
mod html;
mod run;
mod text;
mod words;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use eaves_launch::Linkage;
use eaves_report::{Ceilings, Document};

use crate::output::{Destination, OutputArgs, Report, Stream, print_warnings};
use crate::render::{Cell, Look};
use crate::same_file::{refuse_file_of, refuse_same_file};
use eaves_options::CacheArgs;
use eaves_options::PlacementArgs;

#[derive(clap::Args)]
#[command(
    override_usage = "eaves report [OPTIONS] -- <CMD>...\n       eaves report [OPTIONS] <RESULT>",
    after_help = "The program runs twice: natively for times, and instrumented for counts.\n\
        With -o FILE.html, the report is a web page, and a summary goes to the terminal.\n\n\
        Examples:\n  eaves report -o app.html -- ./app\n  eaves report -o app.html saved.json"
)]
pub struct Args {
    /// A saved JSON result of `eaves report` or `eaves stat`, to show in place of running a program
    #[arg(value_name = "RESULT", required_unless_present = "command", conflicts_with_all = ["command", "cpus", "all_sets"])]
    result: Option<PathBuf>,
    /// The program and its arguments
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
    /// Also write the result as JSON, for `eaves diff` and for showing it again
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Keep the text of source files out of the report
    #[arg(long)]
    no_source: bool,
    #[command(flatten)]
    placement: PlacementArgs,
    #[command(flatten)]
    caches: CacheArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(serde::Serialize)]
struct Shown {
    #[serde(flatten)]
    document: Document,
    /// Where the web page went.
    #[serde(skip)]
    page: Option<PathBuf>,
}

impl Args {
    fn stream(&self) -> Stream {
        if self.result.is_some() { Stream::Stdout } else { Stream::Stderr }
    }

    fn refuse_to_replace_inputs(&self) -> anyhow::Result<()> {
        let saved = self.save.as_deref().map(|it| OutputArgs::json_file(it).path(self.stream()));
        let outputs = [self.output.path(self.stream())?, saved.transpose()?.flatten()];
        let [output, saved] = outputs.map(|path| path.filter(|path| path.as_os_str() != "-"));
        if self.result.is_none() {
            [&output, &saved]
                .into_iter()
                .try_for_each(|it| refuse_file_of(&self.command, it.clone()))?;
        }
        Ok(refuse_same_file([self.result.clone(), self.caches.machine_path(), output, saved])?)
    }
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    args.refuse_to_replace_inputs()?;
    match &args.result {
        Some(path) if crate::job::show_saved(path, &args.output)? => return Ok(0),
        Some(path) if path.is_dir() => anyhow::bail!(
            "{0} is a directory\n  fix: for the results of a job's ranks, `eaves merge {0} -o job.html`",
            path.display()
        ),
        Some(_) => {}
        None => eaves_run::rank::refuse_second_run("a report")?,
    }
    let stream = args.stream();
    let page = args.output.html_path().map(Path::to_owned);
    let page_file = page.as_deref().map(Destination::file).transpose()?;
    let output =
        if page.is_some() { OutputArgs::default().open(stream) } else { args.output.open(stream) }?;
    let saved =
        args.save.as_deref().map(|path| OutputArgs::json_file(path).open(stream)).transpose()?;

    let (mut document, status) = match &args.result {
        Some(path) => (load(path, &args.caches)?, 0),
        None => run::twice(&args)?,
    };
    if args.no_source {
        document
            .loops
            .iter_mut()
            .filter_map(|row| row.place.as_mut())
            .for_each(|it| it.source.clear());
    }
    let shown = Shown { document, page };
    if !output.is_seen() {
        print_warnings(&shown.document.warnings);
    }
    let _held = crate::output::hold_signals();
    // Each is tried, so that one failure does not lose the runs.
    let written = [
        saved.map_or(Ok(()), |file| file.write(&shown)),
        page_file.map_or(Ok(()), |file| Ok(file.write(html::page(&shown.document).as_bytes())?)),
        output.write(&shown),
    ];
    written.into_iter().collect::<anyhow::Result<()>>().map(|()| status)
}

/// This host's ceilings are never assumed, since the result may be another's.
fn load(path: &Path, caches: &CacheArgs) -> anyhow::Result<Document> {
    let machine = caches.machine_file()?;
    let mut document = Document::load(path).map_err(|error| {
        let program = eaves_launch::Program::find(&[path.into()]);
        match program.is_ok_and(|program| program.linkage() != Linkage::Foreign) {
            true => anyhow::anyhow!(
                "{0} is a program, and not a saved result\n  fix: eaves report -- {0}",
                path.display()
            ),
            false if is_source(path) => anyhow::anyhow!(
                "{} is source code, and not a saved result\n  fix: put the command that runs it after --, as in `eaves report -- ./app`",
                path.display()
            ),
            false => error.into(),
        }
    })?;
    if document.has_counts_only() {
        let ceilings = machine.map(|machine| Ceilings::new(machine, document.simulation.as_ref()));
        document.complete_regions(ceilings.as_ref());
    } else if machine.is_some() {
        anyhow::bail!(
            "{} has its ceilings already\n  fix: leave --machine out, or run the program again with it",
            path.display()
        );
    }
    Ok(document)
}

fn is_source(path: &Path) -> bool {
    let extensions = ["c", "cc", "cpp", "f", "f90", "jl", "py", "rs", "sh"];
    path.is_file() && extensions.into_iter().any(|it| eaves_text::has_extension(path, it))
}

impl Report for Shown {
    fn text(&self, look: &Look) -> String {
        text::summary(&self.document, self.page.as_deref(), look)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        csv::rows(&self.document)
    }
}
