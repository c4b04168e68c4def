//! Reads the PMUs in `/sys/bus/event_source/devices`: their types, CPUs, formats and event aliases.

use eaves_topo::{IdSet, Root};

use crate::spec::{Spec, number};

const DEVICES: &str = "sys/bus/event_source/devices";

/// The suffixes of the files that hold an alias's attributes.
const ALIAS_SUFFIXES: [&str; 4] = [".scale", ".unit", ".per-pkg", ".snapshot"];

#[derive(Debug, thiserror::Error)]
pub enum SysfsError {
    #[error("/{DEVICES}/{pmu}/{file} is missing or garbled")]
    Garbled { pmu: String, file: String },
    #[error("{pmu} has no term {term:?}, only: {}", known.join(", "))]
    UnknownTerm { pmu: String, term: String, known: Vec<String> },
    #[error("{term}={value:#x} does not fit its {bits} bits")]
    TooWide { term: String, value: u64, bits: usize },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pmu {
    pub name: String,
}

/// An event that the kernel names in a PMU's `events` directory.
pub struct Alias {
    pub terms: Vec<(String, u64)>,
    /// The factor that converts a count to the base unit.
    pub scale: f64,
    pub unit: String,
}

/// Lists the PMUs, or returns `None` if sysfs is not mounted.
pub fn pmus(root: &Root) -> Option<Vec<Pmu>> {
    Some(root.list(DEVICES, |_| true).ok()?.into_iter().map(|name| Pmu { name }).collect())
}

impl Pmu {
    /// The name without the instance number, such as `uncore_imc` for `uncore_imc_3`.
    pub fn family(&self) -> &str {
        match self.name.rsplit_once('_') {
            Some((family, instance)) if instance.parse::<u32>().is_ok() => family,
            _ => &self.name,
        }
    }

    pub fn text(&self, root: &Root, file: &str) -> Option<String> {
        root.text(&format!("{DEVICES}/{}/{file}", self.name)).ok()
    }

    fn list(&self, root: &Root, dir: &str, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        root.list(&format!("{DEVICES}/{}/{dir}", self.name), wanted).unwrap_or_default()
    }

    pub fn pmu_type(&self, root: &Root) -> Result<u32, SysfsError> {
        let parsed = self.text(root, "type").and_then(|text| text.parse().ok());
        parsed.ok_or_else(|| self.garbled("type"))
    }

    fn garbled(&self, file: &str) -> SysfsError {
        SysfsError::Garbled { pmu: self.name.clone(), file: file.into() }
    }

    /// Reads `cpus` of a core PMU, or `cpumask` of an uncore PMU, which lists one CPU per unit.
    pub fn cpus(&self, root: &Root, file: &str) -> Result<Option<IdSet>, SysfsError> {
        self.text(root, file).map(|text| text.parse().map_err(|_| self.garbled(file))).transpose()
    }

    pub fn aliases(&self, root: &Root) -> Vec<String> {
        self.list(root, "events", |name| !ALIAS_SUFFIXES.iter().any(|end| name.ends_with(end)))
    }

    pub fn alias(&self, root: &Root, name: &str) -> Result<Option<Alias>, SysfsError> {
        let known = self.aliases(root).into_iter().find(|known| known.eq_ignore_ascii_case(name));
        let Some(file) = known.map(|name| format!("events/{name}")) else { return Ok(None) };
        let text = self.text(root, &file).ok_or_else(|| self.garbled(&file))?;
        // A `?` stands for a value that the user must give.
        let given: Vec<_> = text.split(',').filter(|term| !term.ends_with("=?")).collect();
        let spec = Spec::parse(&given.join(",")).map_err(|_| self.garbled(&file))?;
        let flags = spec.name.iter().flat_map(|flags| flags.split(':'));
        let terms = flags.map(|flag| (flag.to_owned(), 1)).chain(spec.terms).collect();

        let scale_file = format!("{file}.scale");
        let scale = match self.text(root, &scale_file).map(|text| text.parse::<f64>()) {
            None => 1.0,
            Some(Ok(scale)) if scale > 0.0 && scale.is_finite() => scale,
            Some(_) => return Err(self.garbled(&scale_file)),
        };
        let unit = self.text(root, &format!("{file}.unit")).unwrap_or_default();
        let (factor, unit) = match unit.as_str() {
            "MiB" => (1_048_576.0, "B".into()),
            "Joules" => (1.0, "J".into()),
            _ => (1.0, unit),
        };
        Ok(Some(Alias { terms, scale: scale * factor, unit }))
    }

    /// Writes a term's value into the config bits that the PMU's format assigns to it.
    pub fn set(
        &self,
        root: &Root,
        config: &mut [u64; 3],
        term: &str,
        value: u64,
    ) -> Result<(), SysfsError> {
        if let Some(word) = config_index(term) {
            config[word] = value;
            return Ok(());
        }
        let known = self.list(root, "format", |_| true);
        // Uncore PMUs call the counter mask `thresh`.
        let is_meant = |known: &&String| *known == term || term == "cmask" && *known == "thresh";
        let Some(file) = known.iter().find(is_meant).map(|name| format!("format/{name}")) else {
            return Err(SysfsError::UnknownTerm {
                pmu: self.name.clone(),
                term: term.into(),
                known,
            });
        };
        let format = self.text(root, &file).and_then(|text| parse_format(&text));
        let (word, bits) = format.ok_or_else(|| self.garbled(&file))?;
        if value.checked_shr(bits.len() as u32).is_some_and(|rest| rest != 0) {
            return Err(SysfsError::TooWide { term: term.into(), value, bits: bits.len() });
        }
        for (place, bit) in bits.iter().enumerate() {
            config[word] = config[word] & !(1 << bit) | (value >> place & 1) << bit;
        }
        Ok(())
    }

    /// Whether an alias stands for exactly this event code. Returns `None` if the PMU has no
    /// aliases.
    pub fn has_alias_for(&self, root: &Root, event: u64) -> Option<bool> {
        let aliases = self.aliases(root);
        let is_it = |alias: &String| {
            let text = self.text(root, &format!("events/{alias}"));
            text.and_then(|text| number(text.strip_prefix("event=")?)) == Some(event)
        };
        (!aliases.is_empty()).then(|| aliases.iter().any(is_it))
    }
}

fn config_index(name: &str) -> Option<usize> {
    ["config", "config1", "config2"].iter().position(|&word| word == name)
}

/// Parses a format such as `config:0-7,32-35` into the index of the config word and its bits.
fn parse_format(text: &str) -> Option<(usize, IdSet)> {
    let (word, bits) = text.split_once(':')?;
    let bits: IdSet = bits.parse().ok()?;
    (!bits.is_empty() && bits.iter().all(|bit| bit < u64::BITS))
        .then_some((config_index(word)?, bits))
}
