//! The figures of the whole run and of marked regions, and the names of those figures.

use eaves_result::stat::Scope;
use eaves_result::{Figure, Origin, Precision, Problem, Width};
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The whole run, or a region that the program marked.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Region {
    pub name: String,
    pub scope: Scope,
    /// The totals, by the name of the quantity. `l2_bytes`, `l3_bytes` and `mem_bytes` are always
    /// simulated. Where hardware counted them too, those figures have the prefix `measured_`.
    #[serde(serialize_with = "serialize_figures", deserialize_with = "deserialize_figures")]
    pub figures: IndexMap<String, Figure>,
    pub threads: Vec<RegionThread>,
}

/// One thread's part in a region.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct RegionThread {
    pub seconds: Option<f64>,
    /// The bytes that it loaded, which tell a working thread from a sleeping one.
    pub load_bytes: Option<f64>,
}

/// The name of the FLOPs of one precision, such as `flops_dp`.
pub fn flops_name(precision: Precision) -> String {
    format!("flops_{}", suffix(precision))
}

/// The name of the FLOPs of one precision and width, such as `flops_dp_256`.
pub fn width_flops_name(precision: Precision, width: Width) -> String {
    format!("flops_{}_{}", suffix(precision), width.name())
}

/// The name of the instructions of one precision and width, such as `instructions_dp_256`.
pub fn width_instructions_name(precision: Precision, width: Width) -> String {
    format!("instructions_{}_{}", suffix(precision), width.name())
}

/// The names of the FLOPs and instructions of every precision and width.
pub fn mix_names() -> impl Iterator<Item = String> {
    Precision::BOTH.into_iter().flat_map(|precision| {
        Width::ALL.into_iter().flat_map(move |width| {
            [width_flops_name(precision, width), width_instructions_name(precision, width)]
        })
    })
}

fn suffix(precision: Precision) -> &'static str {
    match precision {
        Precision::Double => "dp",
        Precision::Single => "sp",
    }
}

/// A [`Figure`] that owns its problem, so that it can be deserialised.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OwnedFigure {
    Known { value: f64, origin: Origin, share: f32, error: f32 },
    Unavailable(Problem),
}

fn serialize_figures<S: Serializer>(
    figures: &IndexMap<String, Figure>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let owned = |figure: Figure| match figure {
        Figure::Known { value, origin, share, error } => {
            OwnedFigure::Known { value, origin, share, error }
        }
        Figure::Unavailable(problem) => OwnedFigure::Unavailable(problem.clone()),
    };
    serializer.collect_map(figures.iter().map(|(name, &figure)| (name, owned(figure))))
}

fn deserialize_figures<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<IndexMap<String, Figure>, D::Error> {
    let interned = |figure: OwnedFigure| match figure {
        OwnedFigure::Known { value, origin, share, error } => {
            Figure::Known { value, origin, share, error }
        }
        OwnedFigure::Unavailable(problem) => Figure::Unavailable(problem.intern()),
    };
    let owned = IndexMap::<String, OwnedFigure>::deserialize(deserializer)?;
    Ok(owned.into_iter().map(|(name, figure)| (name, interned(figure))).collect())
}
