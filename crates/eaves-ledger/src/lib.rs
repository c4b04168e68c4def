//! The ledger: memory in which a program's threads keep their counts, and from which eaves reads
//! them however the program ended.
//!
//! The marker run-time and the instrumentation client write to it from inside the program, where
//! there is no standard library. The program may scribble on it, so readers check every offset.

#![cfg_attr(not(test), no_std)]

pub mod broker;
mod call_log;
pub mod clock;
mod counter;
pub mod events;
mod ledger;
pub mod os;
mod recipe;
mod records;
mod region;
pub mod segments;
mod slots;
pub mod sys;
mod word;

pub use call_log::CallLog;
pub use counter::{Boundary, Counter, CounterSet, Gap, Precision, Width};
pub use ledger::Ledger;
pub use recipe::{EventRecipe, MAX_TERMS, Reading, Recipe};
pub use records::{Header, MAX_NAME_BYTES, Place, Process, Thread, Trouble};
pub use region::{Region, RegionHead, Totals};
pub use slots::{MAX_SLOTS, Sample, SlotSet, Slots};
pub use word::{Word, store_text, text_of};
