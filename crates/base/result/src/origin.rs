//! Where a figure came from. A formula inherits the weakest origin of its inputs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a figure came from, ordered from the strongest origin to the weakest.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Exact,
    Measured,
    Scaled,
    Simulated,
    Estimated,
    Perturbed,
    Unavailable,
}

impl Origin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Measured => "measured",
            Self::Scaled => "scaled",
            Self::Simulated => "simulated",
            Self::Estimated => "estimated",
            Self::Perturbed => "perturbed",
            Self::Unavailable => "unavailable",
        }
    }
}

impl crate::Named for Origin {
    const ALL: &'static [Self] = &[
        Self::Exact,
        Self::Measured,
        Self::Scaled,
        Self::Simulated,
        Self::Estimated,
        Self::Perturbed,
        Self::Unavailable,
    ];

    fn name(self) -> &'static str {
        Origin::name(self)
    }
}

#[cfg(test)]
mod tests {
    use super::Origin::*;

    #[test]
    fn origins_are_ordered_by_weakness_and_stored_by_name() {
        let all = [Exact, Measured, Scaled, Simulated, Estimated, Perturbed, Unavailable];
        assert!(all.is_sorted());
        all.iter().for_each(|origin| assert_eq!(serde_json::json!(origin), origin.name()));
    }
}
