//! The layout of the shared memory in which a program's threads keep their counts. eaves reads them
//! from there however the program ended.
//!
//! The marker run-time and the instrumentation client write to it from inside the program, where
//! there is no standard library. The program may overwrite it, so readers check every offset.

#![cfg_attr(not(test), no_std)]

pub mod broker;
mod call_log;
pub mod events;
mod exact_counter;
mod recipe;
mod records;
mod region;
pub mod segments;
mod shared_counts;
mod slots;
mod striped;
mod word;

pub use call_log::CallLog;
pub use exact_counter::{Boundary, Counter, CounterSet, Precision, UnclassifiedKind, Width};
pub use recipe::{EventRecipe, MAX_TERMS, Reading, Recipe};
pub use records::{Header, Incident, InstructionDescription, MAX_NAME_BYTES, Process, Thread};
pub use region::{Region, RegionHead, Totals};
pub use shared_counts::SharedCounts;
pub use slots::{MAX_SLOTS, Sample, SlotSet, Slots};
pub use striped::{STRIPES, StripedCounter};
pub use word::{Word, store_text, text_of};
