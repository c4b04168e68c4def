//! Writes the result of an MPI job as text, CSV, JSON or a web page, for `mpirun`, `merge` and `report`.

mod content;
mod csv;
mod html;
mod text;

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use eaves_job::Job;
use eaves_result::Problem;

use crate::output::{
    Destination, Output, OutputArgs, Report, Stream, hold_signals, print_warnings,
};
use crate::render::{Cell, TextStyle};

const MAX_JOB_GIB: u64 = 16;
/// With more rows than this, JSON is written without indentation.
const MAX_PRETTY_ROWS: usize = 20_000;

#[derive(clap::Args)]
pub struct JobOutputArgs {
    #[command(flatten)]
    output: OutputArgs,
    /// List every rank in text and CSV
    #[arg(long)]
    per_rank: bool,
    /// Leave threads out of JSON, where they take most of the space
    #[arg(long)]
    no_threads: bool,
}

/// The destination of a job's result, which was checked before the job started.
pub struct JobOutput {
    output: Output,
    /// With a web page, `output` is the stream that gets the text.
    page: Option<Destination>,
    path: Option<PathBuf>,
    per_rank: bool,
    no_threads: bool,
}

#[derive(serde::Serialize)]
struct JobReport {
    #[serde(flatten)]
    job: Job,
    #[serde(skip)]
    per_rank: bool,
}

impl JobOutputArgs {
    pub fn is_given(&self) -> bool {
        self.output.is_given() || self.per_rank
    }

    pub fn open(&self, stream: Stream) -> anyhow::Result<JobOutput> {
        Ok(JobOutput {
            per_rank: self.per_rank,
            no_threads: self.no_threads,
            ..JobOutput::open(&self.output, stream)?
        })
    }
}

impl JobOutput {
    fn open(args: &OutputArgs, stream: Stream) -> anyhow::Result<Self> {
        let path = args.path(stream)?;
        let page = args.html_path().and(path.as_deref()).map(Destination::file).transpose()?;
        let output =
            if page.is_some() { OutputArgs::default().open(stream) } else { args.open(stream) }?;
        Ok(Self { output: output.of_no_rank(), page, path, per_rank: false, no_threads: false })
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The file that the result replaces, or `None` for a stream, a device or a pipe.
    pub fn replaced_file(&self) -> Option<&Path> {
        self.page.as_ref().map_or(self.output.replaced_file(), Destination::replaced_file)
    }

    pub fn is_json(&self) -> bool {
        self.output.is_json()
    }

    /// Whether the output has a row for each thread.
    pub fn shows_threads(&self) -> bool {
        self.is_json() && !self.no_threads
    }

    /// The output for a report other than a job's result, such as a dry run.
    pub fn plain(self) -> anyhow::Result<Output> {
        anyhow::ensure!(
            self.page.is_none(),
            Problem::new("only a job's result can be a web page", "use text, JSON or CSV")
        );
        Ok(self.output)
    }

    /// The stream or file for the result, and the web page with its path.
    pub fn into_parts(self) -> (Output, Option<(PathBuf, Destination)>) {
        (self.output, self.path.zip(self.page))
    }

    pub fn write(self, job: Job) -> anyhow::Result<()> {
        if !self.output.is_seen() {
            print_warnings(&job.warnings);
        }
        let _held = hold_signals();
        let page =
            self.page.map_or(Ok(()), |file| anyhow::Ok(file.write(html::page(&job).as_bytes())?));
        let rows: usize = job
            .regions
            .iter()
            .map(|region| region.ranks.rows.len() + region.threads.rows.len())
            .sum();
        // The command ends next, and freeing millions of rows one by one would only delay that.
        let shown = ManuallyDrop::new(JobReport { job, per_rank: self.per_rank });
        page.and(if rows > MAX_PRETTY_ROWS {
            self.output.write_large(&*shown)
        } else {
            self.output.write(&*shown)
        })
    }
}

/// Shows a saved job. Returns false if the file is not a job's result.
pub fn show_saved(path: &Path, args: &OutputArgs) -> anyhow::Result<bool> {
    // A pipe could not be read a second time.
    let bytes = path.is_file().then(|| eaves_text::read_bytes(path, MAX_JOB_GIB << 30).ok());
    let bytes = bytes.flatten().unwrap_or_default();
    let text = eaves_text::decode(&bytes);
    let Some(job) = Job::read(&path.display().to_string(), &text)? else { return Ok(false) };
    let output = JobOutput::open(args, Stream::Stdout)?;
    anyhow::ensure!(
        !output.is_json() && !output.output.is_csv(),
        Problem::new(
            "a saved job is shown as text or as a web page",
            "the file is its JSON already; for CSV, give --csv to `eaves merge` or `eaves mpirun`"
        )
    );
    output.write(job).map(|()| true)
}

impl Report for JobReport {
    fn text(&self, text_style: &TextStyle) -> String {
        text::report(&self.job, self.per_rank, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        csv::rows(&self.job, self.per_rank)
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<Job>("job", "eaves mpirun, eaves merge");
}
