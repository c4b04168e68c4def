//! `eaves report`: shows where a program's time goes, and its hot loops on the roofline, as text, a web page, JSON or CSV.

mod csv;
mod export;
mod format;
mod html;
mod output;
mod overview;
mod text;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::bail;
use eaves_count::Plan;
use eaves_launch::Program;
use eaves_result::Problem;
use eaves_run::report::{Hooks, Request, Subject};

pub use self::format::time_parts;
pub use self::output::ReportOutput;
use crate::commands::machine;
use crate::output::{Destination, OutputArgs, Stream, print_error, print_warning};
use crate::render::lossy;
use crate::same_file::{refuse_file_of, refuse_same_file};
use eaves_options::CacheArgs;
use eaves_options::{PlacementArgs, ReportArgs};

#[derive(clap::Args)]
#[command(
    override_usage = "eaves report [OPTIONS] -- <CMD>...\n       eaves report [OPTIONS] --pid <PID>\n       eaves report [OPTIONS] <RESULT>",
    after_help = "The program runs once. Its times are sampled, and its counts are estimated from short windows.\n\
        With -o FILE.html, the report is a web page, and a summary goes to the terminal.\n\n\
        Examples:\n  eaves report -o app.html -- ./app\n  eaves report --pid 1234 --duration 30s\n  eaves report -o app.html saved.json"
)]
pub struct Args {
    /// A saved JSON result of `eaves report` or `eaves stat`, to show in place of running a program
    #[arg(value_name = "RESULT", required_unless_present_any = ["command", "pid"], conflicts_with_all = ["command", "pid", "cpus", "all_sets", "replay", "times_only", "delay", "duration", "region"])]
    result: Option<PathBuf>,
    /// The program and its arguments
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
    /// Report on a process that is running already, until it ends, Ctrl-C or --duration; it runs on
    #[arg(short, long, conflicts_with_all = ["command", "cpus", "replay", "region"], value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()))]
    pid: Option<u32>,
    #[command(flatten)]
    method: ReportArgs,
    /// Also write the result as JSON, for `eaves diff` and for showing it again
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Also write the call stacks over time, for profiler.firefox.com
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Also write the call stacks in the folded format of flame-graph tools
    #[arg(long, value_name = "FILE")]
    folded: Option<PathBuf>,
    /// Keep the text of source files, and the assembly, out of the report
    #[arg(long)]
    no_source: bool,
    #[command(flatten)]
    placement: PlacementArgs,
    #[command(flatten)]
    caches: CacheArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    fn stream(&self) -> Stream {
        if self.command.is_empty() { Stream::Stdout } else { Stream::Stderr }
    }

    /// The path of a further output, with its placeholders filled in.
    fn path_of(&self, file: &Option<PathBuf>) -> anyhow::Result<Option<PathBuf>> {
        Ok(file
            .as_deref()
            .map(|it| OutputArgs::json_file(it).path(self.stream()))
            .transpose()?
            .flatten())
    }

    fn refuse_to_replace_inputs(&self) -> anyhow::Result<()> {
        let [saved, profile, folded] =
            [&self.save, &self.profile, &self.folded].map(|it| self.path_of(it));
        let outputs = [self.output.path(self.stream())?, saved?, profile?, folded?];
        let outputs = outputs.map(|path| path.filter(|path| path.as_os_str() != "-"));
        if self.result.is_none() {
            outputs.iter().try_for_each(|it| refuse_file_of(&self.command, it.clone()))?;
        }
        let [output, saved, profile, folded] = outputs;
        Ok(refuse_same_file([
            self.result.clone(),
            self.caches.machine_path(),
            output,
            saved,
            profile,
            folded,
        ])?)
    }

    fn open(&self, file: &Option<PathBuf>) -> anyhow::Result<Option<Destination>> {
        Ok(match self.path_of(file)? {
            Some(path) if path.as_os_str() == "-" => Some(Destination::stream(Stream::Stdout)?),
            Some(path) => Some(Destination::file(&path)?),
            None => None,
        })
    }
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    args.refuse_to_replace_inputs()?;
    match &args.result {
        Some(path) if crate::job::show_saved(path, &args.output)? => {
            return args.profile.or(args.folded).map_or(Ok(0), |_| Err(output::NO_STACKS.into()));
        }
        Some(path) if path.is_dir() => bail!(Problem::new(
            format!("{} is a directory", path.display()),
            format!(
                "for the results of a job's ranks, `eaves merge {} -o job.html`",
                path.display()
            ),
        )),
        _ => {}
    }
    let stream = args.stream();
    let page = args.output.html_path().and(args.output.path(stream)?);
    let page = page.map(|path| Destination::file(&path).map(|file| (path, file))).transpose()?;
    let output =
        if page.is_some() { OutputArgs::default().open(stream) } else { args.output.open(stream) }?;
    let saved =
        args.save.as_deref().map(|path| OutputArgs::json_file(path).open(stream)).transpose()?;
    let stacks = [args.open(&args.profile)?, args.open(&args.folded)?];

    let (mut document, status) = match &args.result {
        Some(path) => (eaves_run::report::open(path, args.caches.machine_file()?.as_ref())?, 0),
        None => {
            let outcome = run_program(&args)?;
            (outcome.document, outcome.status)
        }
    };
    if args.no_source {
        document.remove_source();
    }
    ReportOutput { output, page, saved, stacks }.write(document).map(|()| status)
}

fn run_program(args: &Args) -> anyhow::Result<eaves_run::report::Outcome> {
    if args.placement.is_audited() {
        bail!(Problem::new(
            "a report already shows the placement",
            "for the audit, use `eaves pin --audit`"
        ));
    }
    let subject = match args.pid {
        Some(pid) => Subject::Process(pid),
        None => Subject::Program {
            pinning: args.placement.plan(&print_warning)?,
            program: Program::find(&args.command)?,
            command: lossy(&args.command),
        },
    };
    let request = Request {
        subject,
        method: args.method.method(),
        caches: args.caches.settings()?.caches,
        machine: args.caches.machine_file()?,
        with_source: !args.no_source,
    };
    let hooks = Hooks {
        host_machine: &machine::roofs_of_this_host,
        raised_machine: &machine::after_rises,
        prepare: &|program: &mut Program, plan: &Plan| {
            eaves_likwid::library::adopt(program, std::slice::from_ref(plan))
        },
        progress: &|message| print_error(&format!("eaves: {message}\n")),
    };
    eaves_run::report::run(request, hooks)
}

#[test]
fn the_schema_is_current() {
    use crate::output::schema::{MaybeRanked, check};
    check::<MaybeRanked<eaves_report::Document>>("report", "eaves report");
}
