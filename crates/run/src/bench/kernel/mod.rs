//! `eaves bench KERNEL`: the throughput of a kernel at some sizes and thread counts.
//!
//! [`load`] reads the kernel. [`Plan`] then measures it, or [`Listing`] only generates its code.

mod catalogue;
mod listing;
mod plan;
mod request;
mod result;

pub use catalogue::{KernelEntry, Kernels};
pub use listing::Listing;
pub use plan::Plan;
pub use request::{CodeRequest, Mode, Request, load};
pub use result::{KernelResult, Measurement, Saturation, Shape};
