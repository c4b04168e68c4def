//! The figure that is optimised.

use regex_lite::Regex;

#[derive(Debug, Clone)]
pub enum Aim {
    Time,
    /// The time of a marked region.
    Region(String),
    /// A number that the program prints: the pattern's first group, in its last match.
    Printed {
        pattern: Regex,
        is_higher_better: bool,
    },
    /// The energy of all packages and their memory.
    Energy,
}

impl Aim {
    pub fn name(&self) -> String {
        match self {
            Self::Time => "elapsed time".into(),
            Self::Region(name) => format!("the time of region {name}"),
            Self::Printed { pattern, .. } => format!("the figure in {pattern}"),
            Self::Energy => "energy".into(),
        }
    }

    /// Turns a value into a cost, of which less is better, and a cost back into a value.
    pub(super) fn value(&self, cost: f64) -> f64 {
        if let Self::Printed { is_higher_better: true, .. } = self { cost.recip() } else { cost }
    }
}

/// Fortran writes an exponent with a `D`.
pub(super) fn printed(pattern: &Regex, output: &str) -> Option<f64> {
    let found = output.lines().rev().find_map(|line| pattern.captures(line))?;
    found.get(1)?.as_str().trim().replace(['D', 'd'], "e").parse().ok()
}

#[test]
fn the_last_match_counts() {
    let pattern = Regex::new(r"FOM *= *(\S+)").unwrap();
    assert_eq!(printed(&pattern, "FOM = 1\r\nFOM = 2.5D+01 (z/s)\r\ndone"), Some(25.0));
    assert_eq!(["FOM = fast", ""].map(|it| printed(&pattern, it)), [None; 2]);
}
