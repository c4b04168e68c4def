//! The arguments and the rendering of `eaves list events`.

use std::path::PathBuf;

use eaves_pmu::TableError;
use eaves_run::list::{EventEntry, EventSource, Events};

use crate::mistakes::UsageError;
use crate::output::{OutputArgs, Report, Stream};
use crate::render::{Cell, TextStyle, Tone, printable};

#[derive(clap::Args)]
pub struct Args {
    /// Show only events that have all these words in their name or description
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// List the events of another processor, given by a name from `eaves list cpus`
    #[arg(long, value_name = "TABLE")]
    cpu: Option<String>,
    /// List the events of the machine whose sys/ and proc/ were copied to this directory
    #[arg(long, value_name = "DIR", conflicts_with = "cpu")]
    root: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let output = args.output.open(Stream::Stdout)?;
    let source = match (&args.cpu, &args.root) {
        (Some(name), _) => EventSource::Table(name),
        (None, Some(root)) => EventSource::Root(root),
        (None, None) => EventSource::ThisMachine,
    };
    let events = eaves_run::list::events(source, &args.words).map_err(|error| {
        match error.downcast_ref() {
            Some(TableError::Unknown { .. }) => UsageError(error.to_string()).into(),
            _ => error,
        }
    })?;
    output.write_or_drop(&events)
}

impl Report for Events {
    fn text(&self, text_style: &TextStyle) -> String {
        let event = |event: &EventEntry| {
            let code = event.config.as_ref().map_or(String::new(), |config| format!(", {config}"));
            let place =
                text_style.paint(Tone::Faint, &printable(&format!("({}{code})", event.pmu)));
            let name = text_style.paint(Tone::Heading, &printable(&event.name));
            format!(
                "{name}  {place}\n{}",
                text_style.paragraph(Tone::Plain, "    ", &event.description)
            )
        };
        let nothing = (self.events.is_empty() && self.warnings.is_empty())
            .then(|| "No event matches those words.\n".to_owned());
        let warnings =
            self.warnings.iter().map(|it| text_style.paragraph(Tone::Warning, "warning: ", it));
        self.events.iter().map(event).chain(nothing).chain(warnings).collect()
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |event: &EventEntry| {
            let texts = [&event.name, &event.pmu, &event.description].map(Cell::text);
            let configs = [&event.config, &event.config1]
                .map(|it| it.as_ref().map_or(Cell::Empty, Cell::text));
            texts
                .into_iter()
                .chain([event.r#type.map_or(Cell::Empty, Cell::number)])
                .chain(configs)
                .collect()
        };
        let header =
            ["event", "pmu", "description", "type", "config", "config1"].map(Cell::text).to_vec();
        [header].into_iter().chain(self.events.iter().map(row)).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<Events>("list-events", "eaves list events");
}
