//! Identifies a processor by vendor, family, model and stepping.

use std::fmt;

use eaves_topo::Root;

use crate::spec::number;

/// The identity that a processor reports. On Arm, the vendor is `arm`, the family is the
/// implementer, the model is the part number, and the stepping is 16 × variant + revision.
#[derive(Debug, Clone, PartialEq)]
pub struct Identity {
    pub vendor: String,
    pub family: u64,
    pub model: u64,
    pub stepping: u64,
    pub flags: Vec<String>,
}

const ARM: &str = "arm";

impl Identity {
    /// `cpu` matters on Arm, where the cores of one machine may differ.
    pub fn read(root: &Root, cpu: u32) -> Option<Self> {
        let path = format!("sys/devices/system/cpu/cpu{cpu}/regs/identification/midr_el1");
        if let Some(id) = root.text(&path).ok().and_then(|text| number(&text)) {
            return Some(Self {
                vendor: ARM.into(),
                family: id >> 24 & 0xff,
                model: id >> 4 & 0xfff,
                stepping: id >> 16 & 0xf0 | id & 0xf,
                flags: Vec::new(),
            });
        }
        const KEYS: [&str; 5] = ["vendor_id", "cpu family", "model", "stepping", "flags"];
        let is_wanted =
            |line: &str| line.split_once(':').is_some_and(|(key, _)| KEYS.contains(&key.trim()));
        let info = root.lines("proc/cpuinfo", is_wanted).ok()?;
        let [vendor, family, model, stepping, flags] = KEYS.map(|wanted| {
            let mut fields = info.lines().filter_map(|line| line.split_once(':'));
            fields.find(|(key, _)| key.trim() == wanted).map(|(_, value)| value.trim())
        });
        Some(Self {
            vendor: vendor?.into(),
            family: number(family?)?,
            model: number(model?)?,
            stepping: stepping.and_then(number).unwrap_or(0),
            flags: flags.unwrap_or_default().split_whitespace().map(Into::into).collect(),
        })
    }

    pub fn is_arm(&self) -> bool {
        self.vendor == ARM
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own == flag)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "vendor {}, family {:#x}, model {:#x}", self.vendor, self.family, self.model)
    }
}
