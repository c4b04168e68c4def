//! What results are made of: figures with their origins, the cause and remedy of a missing figure,
//! the names of hardware that documents share, and the documents' version and schemas.

pub mod audit;
mod ending;
pub mod figure;
mod hardware;
mod idset;
mod interval;
mod omission;
mod open_enum;
mod origin;
mod problem;
pub mod schema;
mod simulation;
pub mod stat;
pub mod statistics;

pub use ending::Ending;
pub use figure::Figure;
pub use hardware::{Architecture, Isa, Level, Precision, Width};
pub use idset::{IdSet, ListError};
pub use omission::{Omission, OmissionKind, Omissions};
pub use open_enum::{Named, OpenEnum};
pub use origin::Origin;
pub use problem::{MaybeProblem, Problem};
pub use schema::{SCHEMA, Versioned};
pub use simulation::{SimulatedCache, Simulation};
