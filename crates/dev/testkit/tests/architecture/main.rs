//! Holds the code to `ARCHITECTURE.md`: the layers, the direction of imports, and the conventions.

mod conventions;
mod imports;
mod layers;
mod page;
mod workspace;
