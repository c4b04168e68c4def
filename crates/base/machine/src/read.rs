//! From text to a machine file whose parts agree with each other.

use std::collections::HashSet;
use std::hash::Hash;
use std::io;
use std::path::{Path, PathBuf};

use eaves_text::toml::{Format, Spanned};
use eaves_text::{Mistake, units};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::file::SCHEMA;
use crate::{MachineFile, Power, bundled, fields, kerncraft};
use eaves_result::Level;

const FORMAT: Format = Format { name: "machine files", schema: SCHEMA, named_entries: &[] };

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read the machine file {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("there is no machine file or bundled machine {name}{}\n  bundled: {}",
        eaves_text::nearest(.name, bundled::bundled_names()), bundled::bundled_names().collect::<Vec<_>>().join(", "))]
    Unknown { name: String },
    #[error(transparent)]
    Invalid(#[from] Mistake),
}

type Rows = Vec<Spanned<IgnoredAny>>;

/// Where each row starts.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Places {
    caches: Rows,
    peaks: Rows,
    instructions: Rows,
    bandwidths: Rows,
    latencies: Rows,
    transfers: Rows,
    topology: Option<Spanned<IgnoredAny>>,
    power: Option<Spanned<IgnoredAny>>,
}

/// The offset of a row, and what is wrong with it.
type Flaw = (usize, String);

impl MachineFile {
    /// Reads a file of eaves or of Kerncraft. Where there is none, the path may name a bundled one.
    pub fn load(path: &Path) -> Result<Self, ReadError> {
        let name = path.display().to_string();
        if !path.exists() && !name.contains(['/', '.']) {
            let text =
                bundled::text(&name).ok_or_else(|| ReadError::Unknown { name: name.clone() })?;
            return Ok(Self::parse(&name, text)?);
        }
        let text = eaves_text::read(path)
            .map_err(|cause| ReadError::Unreadable { path: path.to_owned(), cause })?;
        Ok(Self::parse(&name, &text)?)
    }

    pub fn parse(file: &str, text: &str) -> Result<Self, Mistake> {
        let (machine, places) = match kerncraft::is_its_format(text) {
            true => (kerncraft::parse(file, text)?, Places::default()),
            false => {
                (Self { schema: None, ..FORMAT.parse(file, text)? }, FORMAT.parse(file, text)?)
            }
        };
        let flaw = machine.check(&places);
        flaw.map_err(|(offset, problem)| Mistake::new(file, text, offset, problem))?;
        Ok(machine)
    }

    fn check(&self, places: &Places) -> Result<(), Flaw> {
        let cores = |cores| {
            let most = self.topology.cores;
            (cores > most).then(|| format!("{cores} cores are more than the topology's {most}"))
        };
        // Of figures that are worked out from Kerncraft's.
        let beyond = |amount: f64, unit| {
            units::parse(&format!("{amount} {unit}"), unit).err().map(|error| error.to_string())
        };
        let level = |level| match level {
            Level::Cache(number) if number as usize > self.caches.len() => {
                Some(format!("there is no cache {level} in this file"))
            }
            _ => None,
        };
        if self.topology.sockets.max(self.topology.numa_nodes) > self.topology.cores {
            let offset = places.topology.as_ref().map_or(0, |place| place.span().start);
            return Err((offset, "there are more sockets or NUMA nodes than cores".into()));
        }
        let mut next_level = 0;
        check_rows(
            &self.caches,
            &places.caches,
            |row| row.level,
            |row| {
                next_level += 1;
                if row.level != next_level || row.level > 9 {
                    return Some(format!(
                        "caches go from level 1 to at most 9: expected {next_level}"
                    ));
                }
                let fits = row.line_bytes.is_power_of_two() && row.line_bytes <= row.bytes;
                (!fits)
                    .then(|| "the line must be a power of two, and no larger than the size".into())
            },
        )?;
        check_rows(
            &self.peaks,
            &places.peaks,
            |row| (&row.isa, row.precision, &row.mix, row.cores),
            |row| cores(row.cores).or(beyond(row.flops_per_second, "FLOP/s")),
        )?;
        check_rows(
            &self.instructions,
            &places.instructions,
            |row| (&row.operation, &row.isa, row.precision),
            |row| {
                (!fields::POSITIVE.contains(&row.per_cycle)).then(|| {
                    format!("no core does {:e} of {} in a cycle", row.per_cycle, row.operation)
                })
            },
        )?;
        check_rows(
            &self.bandwidths,
            &places.bandwidths,
            |row| (row.level, &row.kernel, row.cores),
            |row| {
                let is_short = row.traffic() < row.bytes_per_second;
                let short =
                    is_short.then(|| "the traffic includes the rate, so it cannot be lower".into());
                level(row.level).or(cores(row.cores)).or(short).or(beyond(row.traffic(), "B/s"))
            },
        )?;
        check_rows(
            &self.transfers,
            &places.transfers,
            |row| row.level,
            |row| level(row.level).or(row.flaw()),
        )?;
        if let Some((problem, place)) =
            self.power.as_ref().and_then(Power::flaw).zip(places.power.as_ref())
        {
            return Err((place.span().start, problem));
        }
        check_rows(
            &self.latencies,
            &places.latencies,
            |row| (row.level, row.cores),
            |row| level(row.level).or(cores(row.cores)),
        )
    }
}

fn check_rows<'a, Row, Key: Hash + Eq>(
    rows: &'a [Row],
    places: &Rows,
    key: impl Fn(&'a Row) -> Key,
    mut flaw: impl FnMut(&Row) -> Option<String>,
) -> Result<(), Flaw> {
    let mut seen = HashSet::new();
    for (index, row) in rows.iter().enumerate() {
        let repeated = (!seen.insert(key(row))).then(|| "an earlier row gives the same".into());
        if let Some(problem) = repeated.or_else(|| flaw(row)) {
            return Err((places.get(index).map_or(0, |place| place.span().start), problem));
        }
    }
    Ok(())
}
