//! The JSON form of `eaves stat`. It is written straight from the measurement, which may be large.

use eaves_count::{Column, Measurement, Region, Scope, Watched};
use eaves_result::Ending;
use eaves_result::Figure;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

use super::Counted;
use crate::simulation::EngineUse;

impl Serialize for Counted {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let measurement = &self.measurement;
        let exit = measurement.running_for.is_none().then(|| Ending::from(measurement.exit));
        let columns = measurement.columns.iter().enumerate();
        let figures: serde_json::Map<_, _> = columns
            .map(|(index, column)| (column.name.clone(), describe(measurement, index)))
            .collect();
        let regions: Vec<_> = measurement
            .regions
            .iter()
            .map(|region| RegionJson(&measurement.columns, region))
            .collect();

        let mut document = serializer.serialize_map(None)?;
        document.serialize_entry("command", &self.command)?;
        let watched = self.watched.as_ref().map(|watched| match watched {
            Watched::Cpus => json!({"kind": "cpus"}),
            Watched::Cgroup(path) => json!({"kind": "cgroup", "path": path.to_string_lossy()}),
            Watched::Process(pid) => json!({"kind": "process", "pid": pid}),
        });
        document.serialize_entry("watched", &watched)?;
        document.serialize_entry("groups", &self.groups)?;
        document.serialize_entry("cpus", &self.cpus)?;
        document.serialize_entry("runs", &measurement.runs)?;
        document.serialize_entry("exit", &exit.unwrap_or_default())?;
        document.serialize_entry("warnings", &measurement.warnings)?;
        document.serialize_entry("incomplete", &measurement.omissions)?;
        let engine = EngineUse::of(measurement);
        document.serialize_entry("skips_waiting", &engine.skips_waiting)?;
        document.serialize_entry("simulation", &engine.simulation)?;
        document.serialize_entry("figures", &figures)?;
        document.serialize_entry("regions", &regions)?;
        if let Some(audit) = &self.audit {
            document.serialize_entry("audit", audit)?;
        }
        document.end()
    }
}

fn describe(measurement: &Measurement, index: usize) -> serde_json::Value {
    let (column, causes) = (&measurement.columns[index], measurement.causes(index));
    json!({
        "unit": column.unit,
        "source": column.source.map(|source| source.name()),
        "formula": column.formula,
        "shown": column.shown,
        "events": column.events,
        "caveats": column.caveats,
        "averaged": eaves_count::Quantity::named(&column.name).is_some_and(|it| it.is_averaged),
        "share": measurement.share(index),
        "cause": causes.first().map(|cause| &cause.cause),
        "remedy": causes.first().map(|cause| &cause.remedy),
    })
}

/// `null` if unavailable, and with no fraction if it is whole.
pub fn number(figure: Figure) -> Option<serde_json::Number> {
    match figure.value()? {
        whole if whole.fract() == 0.0 && whole.abs() < 2f64.powi(63) => Some((whole as i64).into()),
        value => serde_json::Number::from_f64(value),
    }
}

struct Values<'a>(&'a [Column], &'a [Figure]);

impl Serialize for Values<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(
            self.0.iter().zip(self.1).map(|(column, &figure)| (&column.name, number(figure))),
        )
    }
}

#[derive(serde::Serialize)]
struct Counts<'a> {
    calls: Option<serde_json::Number>,
    seconds: Option<f64>,
    values: Values<'a>,
}

#[derive(serde::Serialize)]
struct ThreadJson<'a> {
    thread: usize,
    pid: Option<u32>,
    tid: Option<u32>,
    cpu: Option<u32>,
    #[serde(flatten)]
    counts: Counts<'a>,
}

struct RegionJson<'a>(&'a [Column], &'a Region);

impl<'a> Serialize for RegionJson<'a> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let &Self(columns, region) = self;
        let counts = |figures: &'a [Figure]| Counts {
            calls: number(figures[0]),
            seconds: figures[1].value(),
            values: Values(columns, figures),
        };
        let threads: Vec<_> = (region.threads.iter())
            .map(|thread| ThreadJson {
                thread: thread.number,
                pid: Some(thread.pid).filter(|_| region.scope != Scope::Cpus),
                tid: Some(thread.tid).filter(|_| region.scope != Scope::Cpus),
                cpu: thread.cpu,
                counts: counts(&thread.figures),
            })
            .collect();
        let origins = columns
            .iter()
            .enumerate()
            .map(|(index, column)| (column.name.clone(), region.origin(index).name().into()));

        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("name", &region.name)?;
        object.serialize_entry("scope", region.scope.name())?;
        object.serialize_entry("threads", &threads)?;
        let domains = region.domains.iter().map(|domain| {
            let own = columns
                .iter()
                .zip(&domain.figures)
                .filter(|(_, it)| !it.cause().is_some_and(|it| it.is_elsewhere()));
            let values: serde_json::Map<_, _> =
                own.map(|(column, &it)| (column.name.clone(), json!(number(it)))).collect();
            json!({"kind": "socket", "id": domain.socket, "values": values})
        });
        object.serialize_entry("domains", &domains.collect::<Vec<_>>())?;
        object.serialize_entry("total", &counts(&region.total))?;
        object.serialize_entry("origin", &origins.collect::<serde_json::Map<_, _>>())?;
        // Only a merge of ranks has a use for it.
        if let Some(presence) = &region.presence
            && eaves_run::rank::among_several().is_some()
        {
            object.serialize_entry("presence", &presence.sample_text())?;
        }
        object.end()
    }
}

/// One line of a timeline: a region, with the time at which it ended.
pub struct Interval<'a> {
    pub time: f64,
    pub columns: &'a [Column],
    pub interval: &'a Region,
}

impl Serialize for Interval<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(serde::Serialize)]
        struct Line<'a> {
            time: f64,
            #[serde(flatten)]
            region: RegionJson<'a>,
            causes: serde_json::Map<String, serde_json::Value>,
        }
        let cause = |(column, figure): (&Column, &Figure)| {
            Some((column.name.clone(), json!(figure.cause()?.cause)))
        };
        let causes = self.columns.iter().zip(&self.interval.total).filter_map(cause).collect();
        Line { time: self.time, region: RegionJson(self.columns, self.interval), causes }
            .serialize(serializer)
    }
}
