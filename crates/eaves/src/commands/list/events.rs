//! `eaves list events`.

use std::path::PathBuf;

use eaves_pmu::{Hardware, Listed, TableError, Tables};
use eaves_topo::Root;

use crate::UsageError;
use crate::output::{OutputArgs, Report, Stream};
use crate::render::{Cell, Look, Tone, printable};

#[derive(clap::Args)]
pub struct Args {
    /// Show only events that have all these words in their name or description
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// Those of another processor: a name from `eaves list cpus`
    #[arg(long, value_name = "TABLE")]
    cpu: Option<String>,
    /// Look at a directory that holds copies of sys/ and proc/
    #[arg(long, value_name = "DIR", conflicts_with = "cpu")]
    root: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(serde::Serialize)]
struct Entry {
    name: String,
    pmu: String,
    description: String,
    /// As `perf_event_attr` has them; the configs in hexadecimal. Not known with `--cpu`.
    r#type: Option<u32>,
    config: Option<String>,
    config1: Option<String>,
}

#[derive(serde::Serialize)]
struct Events {
    events: Vec<Entry>,
    warnings: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let output = args.output.open(Stream::Stdout)?;
    let tables = Tables::new(&Tables::directories())?;
    let (listed, hardware, warnings) = match &args.cpu {
        Some(name) => match tables.get(name) {
            Err(error @ TableError::Unknown { .. }) => {
                return Err(UsageError(error.to_string()).into());
            }
            table => (table?.list("cpu"), None, Vec::new()),
        },
        None => {
            let root = args.root.as_deref().map(Root::open).transpose()?;
            let hardware = Hardware::read(root.unwrap_or_else(Root::live), &tables)?;
            let mut warnings: Vec<_> =
                hardware.kinds.iter().filter_map(|kind| kind.unknown.clone()).collect();
            if hardware.kinds.is_empty() {
                warnings.push("this machine shows no hardware counters; --cpu lists a processor's events all the same".into());
            }
            (hardware.list(), Some(hardware), warnings)
        }
    };
    // As in an event's name, `.`, `:` and `_` are the same.
    let folded = |text: &str| text.to_lowercase().replace(['.', ':'], "_");
    let is_wanted = |event: &Listed| {
        let text = folded(&format!("{} {} {}", event.name, event.pmu, event.description));
        args.words.iter().all(|word| text.contains(&folded(word)))
    };
    let entry = |Listed { name, pmu, description }| {
        let code = hardware.as_ref().and_then(|hardware| {
            let own_kind =
                hardware.kinds.iter().any(|kind| kind.pmu() == pmu) && !name.contains('/');
            let method =
                hardware.event(&if own_kind { format!("{pmu}/{name}/") } else { name.clone() });
            method.ok()?.events().next().map(|event| event.code)
        });
        let config = |word: usize| code.map(|code| format!("{:#x}", code.config[word]));
        Entry {
            name,
            pmu,
            description,
            r#type: code.map(|code| code.pmu_type),
            config: config(0),
            config1: config(1),
        }
    };
    output.write_or_drop(&Events {
        events: listed.into_iter().filter(is_wanted).map(entry).collect(),
        warnings,
    })
}

impl Report for Events {
    fn text(&self, look: &Look) -> String {
        let event = |event: &Entry| {
            let code = event.config.as_ref().map_or(String::new(), |config| format!(", {config}"));
            let place = look.paint(Tone::Faint, &printable(&format!("({}{code})", event.pmu)));
            let name = look.paint(Tone::Heading, &printable(&event.name));
            format!("{name}  {place}\n{}", look.paragraph(Tone::Plain, "    ", &event.description))
        };
        let nothing = (self.events.is_empty() && self.warnings.is_empty())
            .then(|| "No event has those words.\n".to_owned());
        let warnings =
            self.warnings.iter().map(|it| look.paragraph(Tone::Warning, "warning: ", it));
        self.events.iter().map(event).chain(nothing).chain(warnings).collect()
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |event: &Entry| {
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
